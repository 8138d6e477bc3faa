package keeper

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

var lastWords = []struct{ stderr, cause string }{
	{"all is well\n", ""},
	{"panic: unfinished", "panic: unfinished"},
	{"fatal error: fault\n[signal SIGBUS: bus error]\n\ngoroutine 1\n", "fatal error: fault [signal SIGBUS: bus error]"},
	{"2026-01-02T03:04:05Z\tfatal\twal.go:1\tbad\r\nstack\n", "2026-01-02T03:04:05Z\tfatal\twal.go:1\tbad"},
	{"time=now level=FATAL msg=bad\n", "time=now level=FATAL msg=bad"},
	{`{"time":"now","level":"PANIC","msg":"bad"}` + "\npanic: bad\n", `{"time":"now","level":"PANIC","msg":"bad"}`},
	{`{"level":"panic","msg":"recovered"}` + "\npanic: another\n", "panic: another"},
	{`{"level":"info","value":{"level":"fatal"}}` + "\nhttp: panic: quoted\n", ""},
	{"panic: " + strings.Repeat("x", 2*maxCause) + "\nmore\n", "panic: " + strings.Repeat("x", maxCause-len("panic: "))},
}

func TestCause(t *testing.T) {
	for _, c := range lastWords {
		f := causeFinder{out: io.Discard}
		_, _ = f.Write([]byte(c.stderr))
		if got := f.finish(); got != c.cause {
			t.Errorf("%q: got %q, want %q", c.stderr, got, c.cause)
		}
	}
}

func TestOldLineExplainsNothing(t *testing.T) {
	f := causeFinder{out: io.Discard}
	_, _ = f.Write([]byte(`{"level":"panic","msg":"recovered"}` + "\n"))
	f.found = f.found.Add(-2 * causeLife)
	if got := f.finish(); got != "" {
		t.Errorf("got %q", got)
	}
}

func FuzzCause(f *testing.F) {
	for _, c := range lastWords {
		f.Add([]byte(c.stderr), uint8(2))
	}
	f.Fuzz(func(t *testing.T, stderr []byte, size uint8) {
		var passed bytes.Buffer
		whole, pieces := causeFinder{out: io.Discard}, causeFinder{out: &passed}
		_, _ = whole.Write(stderr)
		for piece := range slices.Chunk(stderr, int(size)+1) {
			_, _ = pieces.Write(piece)
		}
		cause := whole.finish()
		if other := pieces.finish(); cause != other || len(cause) > maxCause || !utf8.ValidString(cause) {
			t.Errorf("whole %q, in pieces %q", cause, other)
		}
		if !bytes.Equal(passed.Bytes(), stderr) {
			t.Errorf("passed on %q", &passed)
		}
	})
}
