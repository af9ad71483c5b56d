// Package leaks leaks in a different way in each test.
package leaks

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"
)

func fetch(results chan<- int) { results <- 1 }

func TestSend(t *testing.T) {
	go fetch(make(chan int))
}

func work(jobs <-chan int) {
	for range jobs {
	}
}

func startPool() {
	go func() {
		// By then the trace is in a later generation than the test's start.
		time.Sleep(1200 * time.Millisecond)
		go work(make(chan int))
	}()
}

func TestPool(t *testing.T) {
	t.Run("inner", func(*testing.T) { startPool() })
	time.Sleep(1300 * time.Millisecond)
}

func tick() {
	for range time.NewTicker(20 * time.Millisecond).C {
	}
}

func TestTicker(t *testing.T) {
	go tick()
}

func TestServer(t *testing.T) {
	httptest.NewServer(http.NotFoundHandler())
}

func TestHarmless(t *testing.T) {
	for i := 0; i < 2000; i++ {
		os.Stat(fmt.Sprint("no-such-file-", i))
	}
}
