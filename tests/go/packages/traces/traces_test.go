// Package traces starts a trace of its own.
package traces

import (
	"io"
	"runtime/trace"
	"testing"
)

func TestOwnTrace(t *testing.T) {
	if err := trace.Start(io.Discard); err != nil {
		t.Fatal(err)
	}
	trace.Stop()
}
