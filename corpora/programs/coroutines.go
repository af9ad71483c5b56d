//go:build go1.23
// +build go1.23

package main

import (
	"iter"
	"time"
)

func init() { scenarios["coroutines"] = coroutines }

// coroutines pulls from iterators that block between values, and leaves some unfinished.
func coroutines() {
	defer record()()
	slow := func(yield func(int) bool) {
		for i := 0; i < 20 && yield(i); i++ {
			query(100 * time.Microsecond)
		}
	}
	for round := 0; round < 10; round++ {
		next, stop := iter.Pull(slow)
		for i := 0; i < 3*round; i++ {
			next()
		}
		if round%3 != 0 {
			stop()
		}
	}
}
