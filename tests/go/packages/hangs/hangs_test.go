// Package hangs has a deadlock, after a test that leaks.
package hangs

import (
	"sync"
	"testing"
	"time"
)

func abandon() { make(chan int) <- 1 }

func TestEarlier(t *testing.T) {
	go abandon()
	time.Sleep(100 * time.Millisecond)
}

func transfer(from, to *sync.Mutex, done *sync.WaitGroup) {
	defer done.Done()
	from.Lock()
	time.Sleep(20 * time.Millisecond)
	to.Lock()
}

func TestTransfer(t *testing.T) {
	var a, b sync.Mutex
	var done sync.WaitGroup
	done.Add(2)
	go transfer(&a, &b, &done)
	go transfer(&b, &a, &done)
	done.Wait()
}
