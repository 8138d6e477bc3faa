package roster

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

// readTimeout is how long Roster gives a read. A healthy disk needs microseconds; a hung
// mount costs one caller this much, and later callers nothing.
const readTimeout = 100 * time.Millisecond

// A File is a Source that follows the contents of a file.
type File struct {
	path        string
	defaultPort int
	read        func(path string) (string, error)

	mu      sync.Mutex
	reading bool
	text    string // what good was parsed from
	good    Roster
	err     error
}

// OpenFile returns a Source for the file at path, which must hold a valid roster now.
func OpenFile(path string, defaultPort int) (*File, error) {
	f := &File{path: path, defaultPort: defaultPort, read: readFile}
	if f.refresh(); f.err != nil {
		return nil, f.err
	}
	return f, nil
}

// Roster re-reads the file. It compares contents, not times, so it misses no edit.
func (f *File) Roster() (Roster, error) {
	f.mu.Lock()
	busy := f.reading
	f.reading = true
	f.mu.Unlock()

	if !busy {
		done := make(chan struct{})
		go func() {
			defer close(done)
			f.refresh()
		}()
		select {
		case <-done:
		case <-time.After(readTimeout):
		}
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	return f.good, f.err
}

func (f *File) refresh() {
	text, err := f.read(f.path)

	f.mu.Lock()
	defer f.mu.Unlock()
	f.reading, f.err = false, nil
	if err == nil && (text != f.text || f.good.Hosts == nil) {
		var hosts []Host
		if hosts, err = Parse(text, f.defaultPort); err == nil {
			f.text, f.good = text, Roster{Hosts: hosts}
		}
	}
	if err != nil {
		f.err = fmt.Errorf("roster file %s: %w", f.path, err)
	}
}

// readFile returns at most one byte more than Parse accepts.
func readFile(path string) (string, error) {
	// Opening a pipe would wait for a writer.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", errors.New("not a regular file, so it cannot be read again when it changes")
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	return string(text), err
}
