package files

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
)

func TestLifeOfAFile(t *testing.T) {
	f, err := NewMemFile("tls.key", []byte("first"))
	if err != nil {
		t.Fatal(err)
	}
	path := f.Path()
	for _, step := range []struct{ holds, next string }{{"first", ""}, {"", "third"}, {"third", "last"}} {
		if got, err := os.ReadFile(path); err != nil || string(got) != step.holds {
			t.Errorf("read %q, %v; want %q", got, err, step.holds)
		}
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("the file is not private: %v, %v", info, err)
		}
		if err := f.Replace([]byte(step.next)); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(f.Close(), f.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("stat after Close: %v", err)
	}
	if err := f.Replace(nil); !errors.Is(err, os.ErrClosed) {
		t.Errorf("Replace after Close: %v", err)
	}
}

func TestReplaceIsAtomic(t *testing.T) {
	versions := [][]byte{bytes.Repeat([]byte("a"), 50_000), bytes.Repeat([]byte("b"), 70_000)}
	f, err := NewMemFile("bundle", versions[0])
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = f.Close() }()
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for i := range 2000 {
			if err := f.Replace(versions[i%2]); err != nil {
				t.Error(err)
			}
		}
	})
	for range 2000 {
		if got, err := os.ReadFile(f.Path()); err != nil || !bytes.Equal(got, versions[0]) && !bytes.Equal(got, versions[1]) {
			t.Fatalf("read %d bytes of neither version: %v", len(got), err)
		}
	}
}

func TestBadNames(t *testing.T) {
	for _, name := range []string{"", "..", "a/b", "a\x00", strings.Repeat("n", maxMemFileName+1)} {
		if _, err := NewMemFile(name, nil); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}
