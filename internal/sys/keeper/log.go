package keeper

import (
	"bytes"
	"io"
	"sync"
	"time"
)

const (
	// maxBacklog is how much of the log waits for a reader that has stopped.
	maxBacklog = 1 << 20
	// readerTimeout is how long a full backlog, or an exit, waits for the reader to take more.
	readerTimeout = 250 * time.Millisecond
	// writeSize is small, so that a slow reader is seen to make progress.
	writeSize = 4 << 10
)

// A logBuffer passes the log on in the background. etcd logs while it holds its locks, so
// a reader that stops would stop the database. Here it loses lines instead.
type logBuffer struct {
	out      io.Writer
	noteLoss func(bytes int)
	// progress has a value when the reader has taken something.
	progress chan struct{}

	mu      sync.Mutex
	backlog []byte
	writing bool
	// dropped is not zero from when the reader has timed out until it has taken the whole backlog.
	dropped int
}

func newLogBuffer(out io.Writer, noteLoss func(bytes int)) *logBuffer {
	return &logBuffer{out: out, noteLoss: noteLoss, progress: make(chan struct{}, 1)}
}

// Write never fails.
func (b *logBuffer) Write(p []byte) (int, error) {
	fits := b.await(func() bool { return b.dropped > 0 || len(b.backlog) < maxBacklog })
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.writing && (!fits || b.dropped > 0) {
		if b.dropped == 0 && !bytes.HasSuffix(b.backlog, []byte("\n")) {
			b.backlog = append(b.backlog, '\n')
		}
		b.dropped += len(p)
		return len(p), nil
	}
	if b.backlog = append(b.backlog, p...); !b.writing {
		b.writing = true
		go b.drain()
	}
	return len(p), nil
}

func (b *logBuffer) drain() {
	for {
		b.mu.Lock()
		next, dropped := b.backlog[:min(len(b.backlog), writeSize)], b.dropped
		if b.backlog = b.backlog[len(next):]; len(next) == 0 {
			b.backlog, b.writing, b.dropped = nil, false, 0
		}
		b.mu.Unlock()
		if len(next) > 0 {
			_, _ = b.out.Write(next) // a broken pipe is no reason to stop a database
		} else if dropped > 0 {
			b.noteLoss(dropped)
		}
		select {
		case b.progress <- struct{}{}:
		default:
		}
		if len(next) == 0 {
			return
		}
	}
}

// flush waits until the reader has taken everything, or has stopped.
func (b *logBuffer) flush() { b.await(func() bool { return !b.writing }) }

// await reports false if the reader stops before done, which is called under the lock.
func (b *logBuffer) await(done func() bool) bool {
	for {
		b.mu.Lock()
		isDone := done()
		b.mu.Unlock()
		if isDone {
			return true
		}
		select {
		case <-b.progress:
		case <-time.After(readerTimeout):
			return false
		}
	}
}
