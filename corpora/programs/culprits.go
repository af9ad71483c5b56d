package main

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

func init() {
	scenarios["convoy"] = func() { queue(new(sync.Mutex), nil, refreshCache) }
	scenarios["rwmutex"] = func() {
		var mu sync.RWMutex
		queue(&mu, mu.RLocker(), refreshCache)
	}
	scenarios["semaphore"] = func() { queue(make(semaphore, 1), nil, refreshCache) }
	scenarios["split"] = func() { queue(new(sync.Mutex), nil, refreshCache, refreshCache, compact, refreshCache) }
	scenarios["pool"] = func() { pool(false) }
	scenarios["pool-leak"] = func() { pool(true) }
}

type semaphore chan struct{}

func (s semaphore) Lock()   { s <- struct{}{} }
func (s semaphore) Unlock() { <-s }

//go:noinline
func refreshCache(l sync.Locker) { l.Lock(); time.Sleep(50 * time.Millisecond); l.Unlock() }

//go:noinline
func compact(l sync.Locker) { l.Lock(); time.Sleep(50 * time.Millisecond); l.Unlock() }

// lookup has three call sites, since victims that differ are what defeats a naive rule.
//
//go:noinline
func lookup(l sync.Locker, site int) {
	switch site % 3 {
	case 0:
		l.Lock()
		l.Unlock()
	case 1:
		l.Lock()
		l.Unlock()
	default:
		l.Lock()
		l.Unlock()
	}
}

// queue lets slow holders take turns at delaying 30 quick readers.
func queue(writer, reader sync.Locker, holders ...func(sync.Locker)) {
	if reader == nil {
		reader = writer
	}
	defer record()()
	var waited meter
	var stop int32
	var group sync.WaitGroup
	for i := 0; i < 30; i++ {
		group.Add(1)
		go func(site int) {
			defer group.Done()
			for atomic.LoadInt32(&stop) == 0 {
				start := time.Now()
				lookup(reader, site)
				waited.since(start)
				time.Sleep(10 * time.Millisecond)
			}
		}(i)
	}
	for i := 0; i < 12; i++ {
		time.Sleep(45 * time.Millisecond)
		holders[i%len(holders)](writer)
	}
	atomic.StoreInt32(&stop, 1)
	group.Wait()
	truth("waited", waited.read())
}

type memory struct{}

func (memory) Open(string) (driver.Conn, error)    { return memory{}, nil }
func (memory) Prepare(string) (driver.Stmt, error) { return nil, errors.New("unused") }
func (memory) Begin() (driver.Tx, error)           { return nil, errors.New("unused") }
func (memory) Close() error                        { return nil }

// pool lets report hog all four connections, or keep them for good, while 40 users starve.
func pool(leak bool) {
	sql.Register("memory", memory{})
	db, err := sql.Open("memory", "")
	check(err)
	db.SetMaxOpenConns(4)
	stop := record()
	for i := 0; i < 4; i++ {
		go report(db, leak)
	}
	asked := make([]int64, 40)
	for i := range asked {
		go getUser(db, &asked[i])
	}
	time.Sleep(2 * time.Second)
	var starved time.Duration
	for i := range asked {
		starved += time.Since(time.Unix(0, atomic.LoadInt64(&asked[i])))
	}
	stop()
	if leak {
		truth("starved", starved)
	}
}

func report(db *sql.DB, leak bool) {
	for time.Sleep(200 * time.Millisecond); ; time.Sleep(50 * time.Millisecond) {
		conn, err := db.Conn(context.Background())
		check(err)
		if leak {
			return
		}
		time.Sleep(200 * time.Millisecond)
		conn.Close()
	}
}

func getUser(db *sql.DB, asked *int64) {
	for ; ; time.Sleep(10 * time.Millisecond) {
		atomic.StoreInt64(asked, time.Now().UnixNano())
		conn, err := db.Conn(context.Background())
		check(err)
		conn.Close()
	}
}
