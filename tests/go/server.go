// Command server is a small service under a load of its own, for the tests of a running target.
// It prints the URL of its pprof handlers, and ends when its time is up or its stdin is closed.
package main

import (
	"context"
	"encoding/pem"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	_ "net/http/pprof"
	"os"
	"runtime/trace"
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

func main() {
	address := flag.String("address", "127.0.0.1:0", "where to listen")
	life := flag.Duration("life", time.Minute, "when to end")
	timeout := flag.Duration("write-timeout", 0, "the server's WriteTimeout")
	certificate := flag.String("tls", "", "serve HTTPS, and write the certificate to this file")
	flag.Parse()

	http.HandleFunc("/stall", func(http.ResponseWriter, *http.Request) { go reload(400 * time.Millisecond) })
	http.HandleFunc("/hang", func(http.ResponseWriter, *http.Request) { prices.Lock() })
	http.HandleFunc("/tracing", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, trace.IsEnabled()) })
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.Server{Listener: listener, Config: &http.Server{WriteTimeout: *timeout}}
	if *certificate == "" {
		server.Start()
	} else {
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
