// Command corpora records one scenario's execution trace, and prints what the scenario
// knows to be true of it as lines of "name nanoseconds".
//
//	corpora convoy convoy.trace
package main

import (
	"fmt"
	"log"
	"os"
	"runtime/trace"
	"sync/atomic"
	"time"
)

var scenarios = map[string]func(){}

func main() {
	if len(os.Args) != 3 || scenarios[os.Args[1]] == nil {
		log.Fatal("usage: corpora SCENARIO FILE")
	}
	scenarios[os.Args[1]]()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func output() *os.File {
	file, err := os.Create(os.Args[2])
	check(err)
	return file
}

// record starts the trace, and returns the function that ends it.
func record() func() {
	file := output()
	check(trace.Start(file))
	return func() {
		trace.Stop()
		check(file.Close())
	}
}

func truth(name string, d time.Duration) { fmt.Println(name, d.Nanoseconds()) }

// A meter adds up time across goroutines.
type meter struct{ total int64 }

func (m *meter) since(start time.Time) { atomic.AddInt64(&m.total, int64(time.Since(start))) }
func (m *meter) read() time.Duration   { return time.Duration(atomic.LoadInt64(&m.total)) }
