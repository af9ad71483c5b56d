// Package ends has tests that end in every way but the usual one.
package ends

import (
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"testing"
)

func TestFails(t *testing.T) { t.Error("wrong") }

func TestPanics(t *testing.T) { panic("boom") }

func TestExits(t *testing.T) { os.Exit(7) }

func TestPrintsItsArguments(t *testing.T) { fmt.Printf("%q\n", flag.Args()) }

func TestAwaitsASignal(t *testing.T) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP)
	fmt.Println("waiting")
	fmt.Println("got", <-signals)
	<-signals
}
