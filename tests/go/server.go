// Command server is a small service under a load of its own, for the tests of a running target.
// It prints the URL of its pprof handlers, and ends when its time is up or its stdin is closed.
package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"flag"
	"fmt"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	_ "net/http/pprof"
	"net/url"
	"os"
	"runtime/trace"
	"strings"
	"sync"
	"time"
)

var prices sync.Mutex

//go:noinline
func reload(d time.Duration) {
	prices.Lock()
	time.Sleep(d)
	prices.Unlock()
}

//go:noinline
func quote() {
	_, task := trace.NewTask(context.Background(), "quote")
	defer task.End()
	prices.Lock()
	prices.Unlock()
	time.Sleep(time.Millisecond)
}

// logged prints the length of each trace that is asked for.
func logged(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/debug/pprof/trace" {
			fmt.Println("asked", r.FormValue("seconds"))
		}
		next.ServeHTTP(w, r)
	})
}

// deaf never hears of a hang-up, and sends nothing until the handler has ended, as fasthttp does.
func deaf(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		buffer := httptest.NewRecorder()
		next.ServeHTTP(buffer, r.WithContext(context.Background()))
		w.WriteHeader(buffer.Code)
		w.Write(buffer.Body.Bytes())
	})
}

// inFront puts something of this kind between the clients and the handlers.
func inFront(kind string, next http.Handler) http.Handler {
	switch kind {
	case "proxy", "buffering-proxy":
		backend, _ := url.Parse(httptest.NewServer(next).URL)
		proxy := httputil.NewSingleHostReverseProxy(backend)
		proxy.ErrorLog = log.New(io.Discard, "", 0)
		if kind == "proxy" {
			return proxy
		}
		return deaf(proxy)
	case "timeout-handler":
		return http.TimeoutHandler(next, 2*time.Second, "too slow")
	case "context-timeout":
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
			defer cancel()
			next.ServeHTTP(w, r.WithContext(ctx))
		})
	}
	return next
}

// askForCertificate writes a new certificate and its key to a file, and lets in only clients that show it.
func askForCertificate(file string) *tls.Config {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour)}
	signed, _ := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(text)
	text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := os.WriteFile(file, text, 0o600); err != nil {
		log.Fatal(err)
	}
	return &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: trusted}
}

// job is a task that no server's code is around.
func job(length time.Duration) {
	_, task := trace.NewTask(context.Background(), "job")
	defer task.End()
	time.Sleep(length)
}

func forgotten(never chan int) { <-never }

func main() {
	address := flag.String("address", "127.0.0.1:0", "where to listen")
	life := flag.Duration("life", time.Minute, "when to end")
	timeout := flag.Duration("write-timeout", 0, "the server's WriteTimeout")
	certificate := flag.String("tls", "", "serve HTTPS, and write the certificate to this file")
	front := flag.String("front", "", "proxy, buffering-proxy, timeout-handler or context-timeout")
	client := flag.String("client", "", "ask for a client's certificate, and write that to this file")
	flag.Parse()

	http.HandleFunc("/stall", func(_ http.ResponseWriter, r *http.Request) {
		length, err := time.ParseDuration(r.FormValue("for"))
		if err != nil {
			length = 400 * time.Millisecond
		}
		go reload(length)
	})
	http.HandleFunc("/hang", func(http.ResponseWriter, *http.Request) { prices.Lock() })
	http.HandleFunc("/tracing", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, trace.IsEnabled()) })
	http.HandleFunc("/job", func(_ http.ResponseWriter, r *http.Request) {
		length, _ := time.ParseDuration(r.FormValue("for"))
		if r.FormValue("wait") != "" {
			job(length)
			return
		}
		time.AfterFunc(10*time.Millisecond, func() { job(length) })
	})
	http.HandleFunc("/leak", func(http.ResponseWriter, *http.Request) { go forgotten(make(chan int)) })
	network := "tcp"
	if strings.HasSuffix(*address, ".sock") {
		network = "unix"
	}
	listener, err := net.Listen(network, *address)
	if err != nil {
		log.Fatal(err)
	}
	handler := inFront(*front, logged(http.DefaultServeMux))
	server := httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, WriteTimeout: *timeout}}
	http.HandleFunc("/shutdown", func(http.ResponseWriter, *http.Request) {
		go func() {
			ctx, cancel := context.WithTimeout(context.Background(), 12*time.Second)
			defer cancel()
			fmt.Println("shut down, with error", server.Config.Shutdown(ctx))
		}()
	})
	if *certificate == "" {
		server.Start()
	} else {
		if *client != "" {
			server.TLS = askForCertificate(*client)
		}
		server.StartTLS()
		text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
		if err := os.WriteFile(*certificate, text, 0o600); err != nil {
			log.Fatal(err)
		}
	}
	for i := 0; i < 4; i++ {
		go func() {
			for ; ; time.Sleep(10 * time.Millisecond) {
				quote()
			}
		}()
	}
	fmt.Println(server.URL)
	time.AfterFunc(*life, func() { os.Exit(0) })
	io.Copy(io.Discard, os.Stdin)
}
