// Package allowed has a goroutine that its file of patterns lets stay.
package allowed

import (
	"sync"
	"testing"
	"time"
)

type cache struct{}

func (*cache) sweep() {
	for {
		time.Sleep(10 * time.Millisecond)
	}
}

var shared = sync.OnceValue(func() *cache {
	c := &cache{}
	go c.sweep()
	return c
})

func TestCache(t *testing.T) {
	shared()
}
