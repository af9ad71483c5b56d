//go:build go1.25
// +build go1.25

package main

import (
	"runtime/trace"
	"time"
)

func init() {
	scenarios["flight-during"] = func() { flight(false) }
	scenarios["flight-after"] = func() { flight(true) }
}

func request() { a.Lock(); a.Unlock() }

// flight takes a snapshot while 30 requests queue on a lock, or just after they get it.
func flight(after bool) {
	recorder := trace.NewFlightRecorder(trace.FlightRecorderConfig{MinAge: time.Second})
	check(recorder.Start())
	time.Sleep(300 * time.Millisecond)
	a.Lock()
	for i := 0; i < 30; i++ {
		go request()
	}
	start := time.Now()
	time.Sleep(500 * time.Millisecond)
	if after {
		time.Sleep(3 * time.Second)
		a.Unlock()
		start = time.Now()
		time.Sleep(20 * time.Millisecond)
		truth("since-release", time.Since(start))
	} else {
		truth("stalled", 30*time.Since(start))
	}
	_, err := recorder.WriteTo(output())
	check(err)
}
