package files

import (
	"fmt"
	"os"
	"strings"
	"sync"
)

const maxMemFileName = 200

// MemFile gives a path to bytes that must not touch a disk, for code that insists
// on a file name. On Linux the bytes live in memory and end with the process.
// Elsewhere they are in a private temporary directory until Close. The file is
// read-only, but Replace swaps its content. Its methods are safe for concurrent use.
type MemFile struct {
	name string

	mu     sync.Mutex
	store  memStore
	closed bool
}

// NewMemFile creates a file that holds data. The name is a label of at most 200 bytes,
// without a slash, and need not be unique.
func NewMemFile(name string, data []byte) (*MemFile, error) {
	if name == "" || name == "." || name == ".." || len(name) > maxMemFileName || strings.ContainsAny(name, "/\x00") {
		return nil, fmt.Errorf("memory file %q: the name must be a plain file name of at most %d bytes", name, maxMemFileName)
	}
	s, err := newMemStore(name, data)
	if err != nil {
		return nil, fmt.Errorf("create memory file %s: %w", name, err)
	}
	return &MemFile{name: name, store: s}, nil
}

// Path is where this process can open the file. It stays the same across
// Replace. After Close it must not be used, as it may name another file.
func (f *MemFile) Path() string { return f.store.path() }

// Replace swaps the content. Whoever opens Path reads all of the old content or
// all of the new.
func (f *MemFile) Replace(data []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := os.ErrClosed
	if !f.closed {
		err = f.store.replace(f.name, data)
	}
	if err != nil {
		return fmt.Errorf("replace memory file %s: %w", f.name, err)
	}
	return nil
}

// Close discards the file. Closing it again does nothing.
func (f *MemFile) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil
	}
	f.closed = true
	return f.store.remove()
}
