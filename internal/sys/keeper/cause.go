package keeper

import (
	"bytes"
	"io"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/sys/lazy"
)

const (
	// maxCause is how many bytes of a line are examined and kept.
	maxCause = 2048
	// causeLife is how long a line can explain a crash. A process that lives
	// on after a logged panic has recovered from it.
	causeLife = 10 * time.Second
)

// fatalLog matches the level of a record in zap's JSON or console format, or in
// one of slog's. It is anchored, so that text quoted in a message cannot match.
var fatalLog = lazy.Regexp(`(?i)^(\{("(time|ts)":[^,]*,)?"level":"(fatal|panic)"|\S+\t(fatal|panic)\t|(time=\S+ )?level=(fatal|panic) )`)

// A causeFinder passes a member's stderr on and remembers why it died.
type causeFinder struct {
	out   io.Writer
	line  []byte
	cause string
	found time.Time
}

// Write never fails: a log that cannot be written must not block the member.
func (f *causeFinder) Write(p []byte) (int, error) {
	_, _ = f.out.Write(p)
	for part := range bytes.Lines(p) {
		f.line = append(f.line, part[:min(len(part), maxCause-len(f.line))]...)
		if part[len(part)-1] == '\n' {
			f.endLine()
		}
	}
	return len(p), nil
}

// finish returns the cause, or "" if the output named none.
func (f *causeFinder) finish() string {
	f.endLine()
	return strings.ToValidUTF8(f.recent(), "?")
}

func (f *causeFinder) recent() string {
	if time.Since(f.found) > causeLife {
		return ""
	}
	return f.cause
}

func (f *causeFinder) endLine() {
	line := bytes.TrimRight(f.line, "\r\n")
	f.line = f.line[:0]
	switch {
	case bytes.HasPrefix(line, []byte("panic: ")):
		// zap logs the message with its error, then panics with the message alone.
		if cause := f.recent(); cause == "" || !strings.Contains(cause, string(line[len("panic: "):])) {
			f.keep(string(line))
		}
	case bytes.HasPrefix(line, []byte("fatal error: ")):
		f.keep(string(line))
	case bytes.HasPrefix(line, []byte("[signal SIG")) && f.recent() != "":
		// A truncated database shows only as "fatal error: fault", then SIGBUS.
		f.keep(f.cause + " " + string(line))
	case fatalLog().Match(line):
		if before, _, cut := bytes.Cut(line, []byte(`,"stacktrace":"`)); cut {
			f.keep(string(before) + "}")
		} else {
			f.keep(string(line))
		}
	}
}

func (f *causeFinder) keep(cause string) {
	f.cause, f.found = cause[:min(len(cause), maxCause)], time.Now()
}
