package engine

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyAFileThatNobodyCanReachIsCutDown(t *testing.T) {
	const size = 4 * releaseStep
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	open := func(path string) *os.File {
		f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		must(err)
		t.Cleanup(func() { _ = f.Close() })
		return f
	}
	for name, test := range map[string]struct {
		before func(path string)
		steps  int
	}{
		"deleted":      {func(path string) { must(os.Remove(path)) }, 3},
		"not replaced": {func(string) {}, 0},
		"linked":       {func(path string) { must(os.Link(path, path+".link")); must(os.Remove(path)) }, 0},
		"being copied": {func(path string) { open(path); must(os.Remove(path)) }, 0},
		"mapped": {func(path string) {
			f := open(path)
			memory, err := unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
			must(err)
			t.Cleanup(func() { _ = unix.Munmap(memory) })
			must(f.Close())
			must(os.Remove(path))
		}, 0},
	} {
		f, steps := open(filepath.Join(t.TempDir(), "db")), 0
		must(f.Truncate(size))
		test.before(f.Name())
		releaseSlowly(f, func() bool {
			info, err := f.Stat()
			must(err)
			if want := int64(size - steps*releaseStep); info.Size() != want {
				t.Errorf("%s: after %d steps it has %d bytes, want %d", name, steps, info.Size(), want)
			}
			steps++
			return true
		})
		if steps != test.steps {
			t.Errorf("%s: it was cut in %d steps, want %d", name, steps, test.steps)
		}
	}
}
