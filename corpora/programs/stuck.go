package main

import (
	"net"
	"sync"
	"syscall"
	"time"
)

func init() {
	scenarios["leak"] = func() { leak(false) }
	scenarios["leak-before"] = func() { leak(true) }
	scenarios["prestart"] = func() { prestart(1500 * time.Millisecond) }
	scenarios["prestart500"] = func() { prestart(500 * time.Millisecond) }
	scenarios["twins"] = twins
}

var a, b sync.Mutex

func transferAB()  { a.Lock(); time.Sleep(time.Millisecond); b.Lock() }
func transferBA()  { b.Lock(); time.Sleep(time.Millisecond); a.Lock() }
func victim()      { time.Sleep(5 * time.Millisecond); a.Lock() }
func leakySender() { make(chan int) <- 1 }

// leak plants a deadlock with 20 victims, and 100 senders that nobody receives from.
func leak(before bool) {
	plant := func() {
		go transferAB()
		go transferBA()
		for i := 0; i < 20; i++ {
			go victim()
		}
		for i := 0; i < 100; i++ {
			go leakySender()
		}
	}
	if before {
		plant()
		time.Sleep(100 * time.Millisecond)
	}
	defer record()()
	if !before {
		plant()
	}
	start := time.Now()
	time.Sleep(2500 * time.Millisecond)
	truth("stuck", 122*time.Since(start))
}

func connected() (net.Conn, net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	client, err := net.Dial("tcp", listener.Addr().String())
	check(err)
	server, err := listener.Accept()
	check(err)
	return client, server
}

func oldWaiter()           { a.Lock(); a.Unlock() }
func oldReader(c net.Conn) { c.Read(make([]byte, 1)) }
func oldSyscall(fd int)    { syscall.Read(fd, make([]byte, 1)) }

// prestart begins three waits before the trace, and ends them some way into it.
func prestart(length time.Duration) {
	client, server := connected()
	pipe := make([]int, 2)
	check(syscall.Pipe(pipe))
	a.Lock()
	go oldWaiter()
	go oldReader(server)
	go oldSyscall(pipe[0])
	time.Sleep(50 * time.Millisecond)

	defer record()()
	start := time.Now()
	time.Sleep(length)
	truth("each", time.Since(start))
	a.Unlock()
	client.Write([]byte{1})
	syscall.Write(pipe[1], []byte{1})
	time.Sleep(20 * time.Millisecond)
}

// twins blocks two goroutines at each kind of place: one before the trace, one inside it.
func twins() {
	var rw, held sync.RWMutex
	var group sync.WaitGroup
	cond := sync.NewCond(new(sync.Mutex))
	never := make(chan int)
	a.Lock()
	rw.Lock()
	group.Add(1)
	places := []func(){
		func() { a.Lock() },
		func() { rw.RLock() },
		func() { writer := new(sync.RWMutex); writer.RLock(); writer.Lock() },
		func() { held.RLock(); group.Wait() },
		func() { cond.L.Lock(); cond.Wait() },
		func() { <-never },
		func() { make(chan int) <- 1 },
		func() { <-(chan int)(nil) },
		func() {
			select {
			case <-never:
			case <-time.After(time.Hour):
			}
		},
		func() { client, server := connected(); oldReader(server); client.Close() },
		func() { pipe := make([]int, 2); check(syscall.Pipe(pipe)); oldSyscall(pipe[0]) },
		func() { time.Sleep(time.Hour) },
		func() { select {} },
	}
	plant := func() {
		for _, place := range places {
			go twin(place)
		}
		time.Sleep(50 * time.Millisecond)
	}
	plant()
	defer record()()
	plant()
}

//go:noinline
func twin(place func()) { place() }
