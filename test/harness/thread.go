package harness

import (
	"os/exec"
	"runtime"
	"sync"
)

// A thread does work on one thread of the operating system, which ends when this is closed.
type thread chan func()

func newThread() thread {
	t := make(thread)
	go func() {
		runtime.LockOSThread()
		for work := range t {
			work()
		}
	}()
	return t
}

func (t thread) do(work func() error) error {
	done := make(chan error)
	t <- func() { done <- work() }
	return <-done
}

// lastingThread starts processes, since they die with the thread that did. Any other may become one that ends.
var lastingThread = sync.OnceValue(newThread)

func startLasting(cmd *exec.Cmd) error { return lastingThread().do(cmd.Start) }
