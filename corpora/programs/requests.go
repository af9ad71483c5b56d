package main

import (
	"context"
	"io/ioutil"
	"runtime"
	"runtime/trace"
	"sync"
	"syscall"
	"time"
)

func init() {
	scenarios["tasks"] = tasks
	scenarios["p99"] = p99
	scenarios["sched"] = sched
	scenarios["sleep"] = func() { defer record()(); backoff() }
	scenarios["region"] = region
	scenarios["deep"] = func() { defer record()(); descend(200) }
	scenarios["killed-early"] = func() { killed(100 * time.Millisecond) }
	scenarios["killed"] = func() { killed(2500 * time.Millisecond) }
}

func query(d time.Duration) { <-time.After(d) }

// tasks serves two endpoints from one stack. Only their task and region names differ.
func tasks() {
	defer record()()
	took := map[string]time.Duration{}
	for i := 0; i < 100; i++ {
		name, d := "/browse", time.Millisecond
		if i%20 == 0 {
			name, d = "/checkout", 80*time.Millisecond
		}
		took[name] += serve(name, d)
	}
	truth("/browse", took["/browse"])
	truth("/checkout", took["/checkout"])
}

func serve(name string, d time.Duration) time.Duration {
	ctx, task := trace.NewTask(context.Background(), name)
	defer task.End()
	start := time.Now()
	trace.WithRegion(ctx, "db"+name, func() { query(d) })
	done := make(chan int)
	go func() { query(d); done <- 1 }()
	<-done
	return time.Since(start)
}

func hold(mu *sync.Mutex, d time.Duration) *sync.Mutex {
	mu.Lock()
	go func() { pause(d); mu.Unlock() }()
	return mu
}

//go:noinline
func steady(mu *sync.Mutex) { mu.Lock() }

//go:noinline
func rare(mu *sync.Mutex) { mu.Lock() }

// p99 hides one stall of 300 ms among steady waits that add up to more, and 50 idle workers.
func p99() {
	defer record()()
	jobs, done := make(chan int), make(chan int)
	for i := 0; i < 50; i++ {
		go func() {
			for job := range jobs {
				steady(hold(new(sync.Mutex), 2*time.Millisecond))
				d := 100 * time.Microsecond
				if job == 170 {
					d = 300 * time.Millisecond
				}
				start := time.Now()
				rare(hold(new(sync.Mutex), d))
				if job == 170 {
					truth("stall", time.Since(start))
				}
				done <- job
			}
		}()
	}
	for job := 0; job < 300; job++ {
		jobs <- job
		<-done
	}
	close(jobs)
	time.Sleep(10 * time.Millisecond)
}

func sleeper(sent chan time.Time, waited *meter) {
	for at := range sent {
		waited.since(at)
	}
}

// sched keeps sleeper off the only CPU each time it is woken.
func sched() {
	runtime.GOMAXPROCS(1)
	defer record()()
	var waited meter
	sent := make(chan time.Time)
	go sleeper(sent, &waited)
	for i := 0; i < 30; i++ {
		time.Sleep(2 * time.Millisecond)
		sent <- time.Now()
		for start := time.Now(); time.Since(start) < 3*time.Millisecond; {
		}
	}
	time.Sleep(2 * time.Millisecond)
	truth("waited", waited.read())
}

//go:noinline
func backoff() {
	start := time.Now()
	time.Sleep(500 * time.Millisecond)
	truth("slept", time.Since(start))
}

// region ends a region that began under an earlier trace.
func region() {
	check(trace.Start(ioutil.Discard))
	old := trace.StartRegion(context.Background(), "old")
	trace.Stop()
	defer record()()
	query(10 * time.Millisecond)
	old.End()
	query(10 * time.Millisecond)
}

//go:noinline
func descend(depth int) {
	if depth > 0 {
		descend(depth - 1)
	} else {
		query(20 * time.Millisecond)
	}
}

// killed dies with no trace.Stop, so its last generation is never written.
func killed(after time.Duration) {
	record()
	for start := time.Now(); time.Since(start) < after; {
		query(10 * time.Millisecond)
	}
	syscall.Kill(syscall.Getpid(), syscall.SIGKILL)
}
