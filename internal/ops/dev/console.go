package dev

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

// maxLine is the length at which a member's unfinished line is printed anyway.
const maxLine = 64 << 10

// A console keeps the lines of several writers apart.
type console struct {
	mu  sync.Mutex
	out io.Writer
}

func (c *console) printf(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, _ = fmt.Fprintf(c.out, format, args...)
}

// A prefixer prints one member's output, each line under its name.
type prefixer struct {
	name    string
	console *console
	line    []byte
	last    string
}

func (p *prefixer) Write(data []byte) (int, error) {
	for part := range bytes.Lines(data) {
		p.line = append(p.line, part...)
		if part[len(part)-1] == '\n' || len(p.line) >= maxLine {
			p.flush()
		}
	}
	return len(data), nil
}

func (p *prefixer) flush() {
	if line := strings.TrimRight(string(p.line), "\r\n"); line != "" {
		p.console.printf("%s | %s\n", p.name, line)
		p.last = line
	}
	p.line = p.line[:0]
}

// invocation is what to type in a shell to run this program again.
func invocation(executable, argv0 string) string {
	// go run executes from its work directory, or from the build cache.
	if regexp.MustCompile(`/(go-build\d+/b\d+/exe|[0-9a-f]{64}-d)$`).MatchString(filepath.Dir(executable)) {
		return "go run ./cmd/autoetcd"
	}
	if regexp.MustCompile(`^[\w./+-]+$`).MatchString(argv0) {
		return argv0
	}
	return "'" + strings.ReplaceAll(argv0, "'", `'\''`) + "'"
}
