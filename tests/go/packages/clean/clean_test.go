// Package clean leaves only goroutines that are about to end, and idle connections.
package clean

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"
)

var server *httptest.Server

func TestMain(m *testing.M) {
	server = httptest.NewServer(http.NotFoundHandler())
	code := m.Run()
	server.Close()
	os.Exit(code)
}

func TestKeepsAConnection(t *testing.T) {
	response, err := http.Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	io.Copy(io.Discard, response.Body)
	response.Body.Close()
}

// Each look at a file is logged, so this fills the binary's log many times over.
func TestLooksAtManyFiles(t *testing.T) {
	for i := 0; i < 20000; i++ {
		os.Stat(fmt.Sprint("no-such-file-", i))
	}
}

func TestLeavesAHandOverUnderWay(t *testing.T) {
	results := make(chan int)
	go func() { results <- 1 }()
	go func() {
		time.Sleep(100 * time.Millisecond)
		<-results
	}()
}

func BenchmarkHandOver(b *testing.B) {
	items := make(chan int)
	go func() {
		for range items {
		}
	}()
	for i := 0; i < b.N; i++ {
		items <- i
	}
	close(items)
}
