//go:build go1.21
// +build go1.21

package main

import (
	"context"
	"crypto/sha256"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"runtime/trace"
	"sync"
	"syscall"
	"time"
)

// Each scenario has one fault for the diagnosis to name, amid goroutines that only idle.
func init() {
	for name, plant := range map[string]func(){
		"calm":       calm,
		"slow-peer":  slowPeer,
		"slow-disk":  slowDisk,
		"throttle":   func() { visitors(4, time.Millisecond, throttled(time.Tick(25*time.Millisecond))) },
		"hog":        hog,
		"freeze":     freeze,
		"open-body":  openBody,
		"abandoned":  abandoned,
		"send-lock":  sendLock,
		"slow-queue": slowQueue,
	} {
		plant := plant
		scenarios[name] = func() {
			idlers()
			defer record()()
			plant()
		}
	}
}

const length = 2500 * time.Millisecond

// idlers starts a pool with little to do, and watchers that nothing wakes.
func idlers() {
	jobs, never := make(chan int), make(chan int)
	for i := 0; i < 8; i++ {
		go func() { <-never }()
		go func() {
			for range jobs {
			}
		}()
	}
	go func() {
		for range time.Tick(100 * time.Millisecond) {
			jobs <- 1
		}
	}()
}

// visitors makes requests, each a task, until the scenario's time is up.
func visitors(count int, pause time.Duration, visit func()) {
	for i := 0; i < count; i++ {
		go func() {
			for ; ; time.Sleep(pause) {
				_, task := trace.NewTask(context.Background(), "/visit")
				visit()
				task.End()
			}
		}()
	}
	time.Sleep(length)
}

func peer(delay time.Duration) *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(delay)
		io.WriteString(w, "ok")
	}))
}

// calm keeps a new connection alive five times a second.
func calm() {
	server := peer(0)
	visitors(1, 200*time.Millisecond, func() {
		client := http.Client{Transport: new(http.Transport)}
		response, err := client.Get(server.URL)
		check(err)
		io.Copy(io.Discard, response.Body)
		response.Body.Close()
	})
}

//go:noinline
func askRates(line io.Reader) { line.Read(make([]byte, 1)) }

func slowPeer() {
	client, server := connected()
	go func() {
		for range time.Tick(90 * time.Millisecond) {
			server.Write([]byte{1})
		}
	}()
	visitors(1, time.Millisecond, func() { askRates(client) })
}

//go:noinline
func flushJournal() { syscall.Select(0, nil, nil, nil, &syscall.Timeval{Usec: 40000}) }

func slowDisk() { visitors(2, 5*time.Millisecond, flushJournal) }

//go:noinline
func awaitToken(tokens <-chan time.Time) { <-tokens }

func throttled(tokens <-chan time.Time) func() { return func() { awaitToken(tokens) } }

//go:noinline
func compress() {
	for block := make([]byte, 1<<16); ; {
		sha256.Sum256(block)
	}
}

func hog() {
	runtime.GOMAXPROCS(1)
	for i := 0; i < 4; i++ {
		go compress()
	}
	visitors(2, 5*time.Millisecond, func() { time.Sleep(time.Millisecond) })
}

//go:noinline
func dumpAll(buffer []byte) { runtime.Stack(buffer, true) }

func burrow(depth int) {
	if depth == 0 {
		select {}
	}
	burrow(depth - 1)
}

func freeze() {
	for i := 0; i < 1000; i++ {
		go burrow(90)
	}
	go func() {
		buffer := make([]byte, 16<<20)
		for range time.Tick(300 * time.Millisecond) {
			dumpAll(buffer)
		}
	}()
	visitors(1, 20*time.Millisecond, func() { time.Sleep(time.Millisecond) })
}

//go:noinline
func checkHealth(url string) {
	_, err := http.Get(url)
	check(err)
}

func openBody() {
	server := peer(0)
	visitors(1, 100*time.Millisecond, func() { checkHealth(server.URL) })
}

//go:noinline
func search(results chan int) { time.Sleep(5 * time.Millisecond); results <- 1 }

func abandoned() {
	visitors(1, 100*time.Millisecond, func() { go search(make(chan int)) })
}

type broker struct {
	sync.Mutex
	events chan int
}

//go:noinline
func (b *broker) publish() { b.Lock(); b.events <- 1; b.Unlock() }

//go:noinline
func (b *broker) size() { b.Lock(); b.Unlock() }

// sendLock fills a channel under a lock, half a second in.
func sendLock() {
	b := &broker{events: make(chan int, 10)}
	go func() {
		for range time.Tick(50 * time.Millisecond) {
			b.publish()
		}
	}()
	visitors(12, 40*time.Millisecond, b.size)
}

//go:noinline
func resize(jobs chan int) {
	for range jobs {
		time.Sleep(60 * time.Millisecond)
	}
}

// slowQueue makes each request wait for over a second, in a queue that moves.
func slowQueue() {
	jobs := make(chan int)
	go resize(jobs)
	visitors(20, time.Millisecond, func() { jobs <- 1 })
}
