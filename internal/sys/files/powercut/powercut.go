// Package powercut lets a test see what a power cut could leave of a directory tree.
//
// It watches one run of some code through files.Hook. At each operation it works
// out the states that the disk may be in: a file's content may be lost until the
// file is synced, and a change to a directory until that directory is synced.
// Unsynced changes are lost in any combination, but a rename is atomic.
//
// The hook sees neither bbolt's writes nor those of etcd's WAL. They count as
// durable at once, except for a new file's name in a directory that we made.
package powercut

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

// TempDir is a directory for Run. It is in memory where possible, to spare thousands of syncs.
func TempDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/dev/shm", "autoetcd")
	if err != nil {
		dir, err = filepath.EvalSymlinks(t.TempDir())
	}
	must(t, err)
	t.Cleanup(func() { _ = files.RemoveScratch(dir) })
	return dir
}

// Run calls act once. Then it puts root into each state that a power cut during
// or after act could leave, and calls check. finished says that act had returned,
// so that its whole result must be there. All that root holds before act is durable.
// The hook is global, so the test must not be parallel.
func Run(t *testing.T, root string, act func() error, check func(t *testing.T, finished bool)) {
	t.Helper()
	states := record(t, root, act)
	for _, s := range states {
		passed := t.Run("cut", func(t *testing.T) {
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("the power was cut %s, and that lost: %s", s.when, strings.ReplaceAll(fmt.Sprint(s.lost), root, ""))
				}
			})
			must(t, s.writeTo(root))
			check(t, s.finished)
		})
		if !passed {
			t.FailNow()
		}
	}
	t.Logf("checked %d states", len(states))
}

// record returns the distinct states, in the order in which they first become possible.
func record(t *testing.T, root string, act func() error) (states []*state) {
	d := newDisk(t, root)
	seen := map[string]*state{}
	cut := func(when string, finished bool) {
		for _, s := range d.states() {
			s.when, s.finished = when, finished
			if earlier := seen[s.key]; earlier == nil {
				seen[s.key], states = &s, append(states, &s)
			} else if finished {
				*earlier = s
			}
		}
	}

	var mu sync.Mutex
	outer := files.Hook
	defer func() { files.Hook = outer }()
	files.Hook = func(op files.Op, path, to string) error {
		if outer != nil {
			if err := outer(op, path, to); err != nil {
				return err
			}
		}
		mu.Lock()
		defer mu.Unlock()
		if name, inside := strings.CutPrefix(path, root); inside {
			d.observe()
			cut(fmt.Sprintf("before %s %s", op, name), false)
			d.begin(op, path, to)
		}
		return nil
	}
	must(t, act())
	d.observe()
	cut("at the end", true)
	return states
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
