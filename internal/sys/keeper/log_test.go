package keeper

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestALogThatNobodyReadsLosesLinesAndSaysSo(t *testing.T) {
	t.Parallel()
	from, to := io.Pipe()
	lost := make(chan int, 1)
	log := newLogBuffer(to, func(bytes int) {
		lost <- bytes
		_ = to.Close()
	})
	const lines = 30_000
	line := func(i int) string { return fmt.Sprintf("%099d", i) }
	for i := range lines {
		_, _ = fmt.Fprintln(log, line(i))
	}

	kept := 0
	for read := bufio.NewScanner(from); read.Scan(); kept++ {
		if read.Text() != line(kept) {
			t.Fatalf("line %d is %q", kept, read.Text())
		}
	}
	if dropped := <-lost; 100*kept < maxBacklog || 100*kept+dropped != 100*lines {
		t.Fatalf("%d lines were kept, and %d bytes dropped", kept, dropped)
	}
}

func TestALogThatIsReadLosesNothing(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	log := newLogBuffer(&out, func(bytes int) { t.Errorf("%d bytes were dropped", bytes) })
	line := strings.Repeat("x", 9999) + "\n"
	for range 500 {
		_, _ = io.WriteString(log, line)
	}
	log.flush()
	if out.String() != strings.Repeat(line, 500) {
		t.Fatalf("%d bytes were passed on", out.Len())
	}
}
