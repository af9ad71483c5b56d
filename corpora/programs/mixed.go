package main

import (
	"context"
	"io/ioutil"
	"net"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"sync"
	"syscall"
	"time"
)

func init() { scenarios["mixed"] = mixed }

var garbage []byte

// mixed makes every kind of wait, over three generations, with CPU samples and collections.
func mixed() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	go echo(listener)
	conn, err := net.Dial("tcp", listener.Addr().String())
	check(err)
	jobs := make(chan int)
	var mu sync.Mutex
	ready := sync.NewCond(&mu)
	for i := 0; i < 4; i++ {
		go consume(jobs, &mu, ready)
	}
	go func() {
		for mu.Lock(); ; {
			ready.Wait()
		}
	}()
	check(pprof.StartCPUProfile(ioutil.Discard))

	defer record()()
	for start := time.Now(); time.Since(start) < 2300*time.Millisecond; {
		ctx, task := trace.NewTask(context.Background(), "round")
		var group sync.WaitGroup
		for i := 0; i < 3; i++ {
			group.Add(1)
			go func(i int) {
				defer group.Done()
				trace.WithRegion(ctx, "submit", func() { jobs <- i })
				runtime.Gosched()
			}(i)
		}
		trace.WithRegion(ctx, "ping", func() { ping(conn) })
		trace.Log(ctx, "round", "done")
		group.Wait()
		task.End()
		for spin := time.Now(); time.Since(spin) < time.Millisecond; {
			garbage = make([]byte, 32<<10)
		}
		select {
		case <-time.After(25 * time.Millisecond):
		case <-ctx.Done():
		}
	}
}

func consume(jobs chan int, mu *sync.Mutex, ready *sync.Cond) {
	for range jobs {
		mu.Lock()
		pause(300 * time.Microsecond)
		ready.Signal()
		mu.Unlock()
	}
}

// pause sleeps in a syscall.
func pause(d time.Duration) {
	span := syscall.NsecToTimeval(int64(d))
	for {
		if _, err := syscall.Select(0, nil, nil, nil, &span); err != syscall.EINTR {
			return
		}
	}
}

func echo(listener net.Listener) {
	conn, err := listener.Accept()
	check(err)
	for buffer := make([]byte, 1); ; {
		conn.Read(buffer)
		time.Sleep(time.Millisecond)
		conn.Write(buffer)
	}
}

func ping(conn net.Conn) {
	conn.Write([]byte{1})
	conn.Read(make([]byte, 1))
}
