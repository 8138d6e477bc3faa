// Package harness runs real autoetcd processes for tests and benchmarks.
//
//	func TestMain(m *testing.M) { harness.Main(m) }
//
//	func TestWipe(t *testing.T) {
//		c := harness.StartCluster(t, 3)
//		writer := c.StartWriter()
//		c.Hosts[0].Kill().Wipe().Start()
//		c.AwaitHealthy()
//		writer.Verify()
//	}
//
// A step that cannot be done fails the test. When a test ends its processes are
// killed, and if it failed their logs are printed.
package harness

import (
	"errors"
	"flag"
	"io"
	"os"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"
)

// Patience bounds every wait. It is generous, since only a failure uses it up.
const Patience = 60 * time.Second

const pollInterval = 20 * time.Millisecond

// Main runs a package's tests and then removes the programs built for them.
func Main(m *testing.M) {
	// These tests mostly wait, so by default more of them run than there are cores.
	_ = flag.Set("test.parallel", strconv.Itoa(max(4, runtime.GOMAXPROCS(0))))
	code := m.Run()
	if programs.dir != "" {
		_ = os.RemoveAll(programs.dir)
	}
	os.Exit(code)
}

// Must fails the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A stepError says which step of a longer job is under way.
type stepError string

func (s stepError) Error() string { return string(s) }

// Eventually polls until check returns nil. Patience is for one step, so it begins anew with each.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	deadline, seen := time.Now().Add(Patience), map[stepError]bool{}
	for err := check(); err != nil; err = check() {
		if step, ok := errors.AsType[stepError](err); ok && !seen[step] {
			deadline, seen[step] = time.Now().Add(Patience), true
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s: %v", Patience, what, err)
		}
		time.Sleep(pollInterval)
	}
}

// Throughout polls for a while, and fails as soon as check does.
func Throughout(t testing.TB, period time.Duration, what string, check func() error) {
	t.Helper()
	for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(pollInterval) {
		if err := check(); err != nil {
			t.Fatalf("expected %s throughout %s: %v", what, period, err)
		}
	}
}

// belongings are what one test holds. They are released together, processes
// before ports, so that a last call cannot reach another test's host.
type belongings struct {
	mu        sync.Mutex
	processes []*Process
	portLocks []io.Closer
}

var belongingsByTest sync.Map

func own(t testing.TB, add func(*belongings)) {
	value, known := belongingsByTest.LoadOrStore(t, &belongings{})
	b := value.(*belongings)
	if !known {
		t.TempDir() // Cleanups run in reverse, so directories now outlive processes.
		t.Cleanup(func() { b.release(t) })
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	add(b)
}

func (b *belongings) release(t testing.TB) {
	belongingsByTest.Delete(t)
	for _, p := range b.processes {
		p.signalAll(os.Kill)
	}
	for _, p := range b.processes {
		select {
		case <-p.done:
		case <-time.After(Patience):
			t.Errorf("%s left a process behind", p.name)
		}
		if t.Failed() {
			p.printLog()
		}
	}
	for _, lock := range b.portLocks {
		_ = lock.Close()
	}
}
