//go:build cgo
// +build cgo

package main

// void callFromNewThread(void);
import "C"

import "time"

func init() { scenarios["callbacks"] = callbacks }

//export callback
func callback() { query(20 * time.Millisecond) }

// callbacks calls into Go from one short-lived C thread after another. They share a goroutine
// ID, and some of them cross a generation's edge.
func callbacks() {
	defer record()()
	for i := 0; i < 20; i++ {
		C.callFromNewThread()
	}
}
