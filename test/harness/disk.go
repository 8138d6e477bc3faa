package harness

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"
)

// Unchanged notes what a directory holds, even if it is missing, and returns a
// function that fails the test if that is no longer so.
func Unchanged(t testing.TB, dir string) (check func()) {
	t.Helper()
	before := contents(t, dir)
	return func() {
		t.Helper()
		if after := contents(t, dir); !maps.Equal(before, after) {
			t.Fatalf("%s has changed\nbefore: %v\nafter:  %v", dir, before, after)
		}
	}
}

func contents(t testing.TB, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) && path == dir {
			return nil
		}
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		var data []byte
		if info.Mode().IsRegular() {
			data, err = os.ReadFile(path)
		}
		found["."+path[len(dir):]] = fmt.Sprintf("%s %.4x", info.Mode(), sha256.Sum256(data))
		return err
	}))
	return found
}

// WriteFile replaces a file in one step, so that a reader never sees half of it.
func WriteFile(t testing.TB, path, text string) string {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	Must(t, os.WriteFile(path+".new", []byte(text), 0o600))
	Must(t, os.Rename(path+".new", path))
	return path
}
