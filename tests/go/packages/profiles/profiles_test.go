// Package profiles has a library start a trace.
package profiles

import (
	"net/http/httptest"
	"net/http/pprof"
	"testing"
)

func TestHandler(t *testing.T) {
	answer := httptest.NewRecorder()
	pprof.Trace(answer, httptest.NewRequest("GET", "/?seconds=0.01", nil))
	if answer.Code != 200 {
		t.Fatal(answer.Body)
	}
}
