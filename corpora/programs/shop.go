//go:build go1.21
// +build go1.21

package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"runtime/metrics"
	"runtime/pprof"
	"strings"
	"sync"
	"time"
)

func init() {
	scenarios["shop"] = func() { shop(false) }
	scenarios["shop-h2"] = func() { shop(true) }
	scenarios["collector"] = collector
}

var (
	catalogue sync.RWMutex
	printJobs = make(chan chan int)
	// How long handlers waited for the lock, and for the printer.
	locked, printed meter
)

// reprice holds the lock over an HTTP call.
func reprice(backend *httptest.Server) {
	catalogue.Lock()
	defer catalogue.Unlock()
	fetch(backend, "/", "")
}

func printer() {
	for done := range printJobs {
		time.Sleep(8 * time.Millisecond)
		done <- 1
	}
}

func price(w http.ResponseWriter, _ *http.Request) {
	start := time.Now()
	catalogue.RLock()
	locked.since(start)
	catalogue.RUnlock()
	time.Sleep(time.Millisecond)
}

func receipt(w http.ResponseWriter, r *http.Request) {
	io.Copy(io.Discard, r.Body)
	defer printed.since(time.Now())
	done := make(chan int)
	printJobs <- done
	<-done
}

func digest(w http.ResponseWriter, _ *http.Request) {
	var sum [32]byte
	for start := time.Now(); time.Since(start) < 15*time.Millisecond; {
		sum = sha256.Sum256(sum[:])
	}
	time.Sleep(time.Millisecond)
}

// counted calls its handler directly, and logged through ServeHTTP.
//
//go:noinline
func counted(handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { handle(w, r) }
}

//go:noinline
func logged(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r)
		time.Sleep(100 * time.Microsecond)
	})
}

func fetch(server *httptest.Server, path, body string) {
	response, err := server.Client().Post(server.URL+path, "text/plain", strings.NewReader(body))
	check(err)
	io.Copy(io.Discard, response.Body)
	response.Body.Close()
}

func slowly(http.ResponseWriter, *http.Request) { time.Sleep(30 * time.Millisecond) }

// shop serves three endpoints to its own clients, and also writes a CPU profile of that time.
func shop(overHTTP2 bool) {
	mux := http.NewServeMux()
	mux.Handle("/price", counted(price))
	mux.Handle("/receipt", counted(receipt))
	mux.Handle("/digest", counted(digest))
	server, backend := httptest.NewUnstartedServer(logged(mux)), httptest.NewServer(http.HandlerFunc(slowly))
	if server.EnableHTTP2 = overHTTP2; overHTTP2 {
		server.StartTLS()
	} else {
		server.Start()
	}
	go printer()

	stop := record()
	profile, err := os.Create(strings.TrimSuffix(os.Args[2], "trace") + "cpu.pb.gz")
	check(err)
	check(pprof.StartCPUProfile(profile))
	var clients sync.WaitGroup
	repeat := func(name string, count int, pause time.Duration, call func()) {
		fmt.Println(name, count)
		clients.Add(1)
		go func() {
			defer clients.Done()
			for i := 0; i < count; i++ {
				call()
				time.Sleep(pause)
			}
		}()
	}
	repeat("main.slowly", 12, 70*time.Millisecond, func() { reprice(backend) })
	repeat("main.price", 150, 5*time.Millisecond, func() { fetch(server, "/price", "") })
	repeat("main.receipt", 60, 10*time.Millisecond, func() { fetch(server, "/receipt", "order") })
	repeat("main.digest", 4, 200*time.Millisecond, func() { fetch(server, "/digest", "") })
	clients.Wait()
	pprof.StopCPUProfile()
	stop()
	truth("locked", locked.read())
	truth("printed", printed.read())
}

var hoarded [][]*int

func assists() time.Duration {
	sample := []metrics.Sample{{Name: "/cpu/classes/gc/mark/assist:cpu-seconds"}}
	metrics.Read(sample)
	return time.Duration(sample[0].Value.Float64() * float64(time.Second))
}

//go:noinline
func hoard() {
	for i := 0; i < 4000; i++ {
		block := make([]*int, 4096)
		for j := range block {
			block[j] = new(int)
		}
		hoarded[i%len(hoarded)] = block
	}
}

//go:noinline
func inspect() { runtime.ReadMemStats(new(runtime.MemStats)) }

// collector is a batch job that outruns the collector, and then stops the world three times.
func collector() {
	runtime.GOMAXPROCS(1)
	hoarded = make([][]*int, 400)
	stop, start := record(), time.Now()
	hoard()
	runtime.GC()
	inspect()
	inspect()
	inspect()
	truth("lived", time.Since(start))
	stop()
	truth("assists", assists())
}
