//go:build !linux

package files

import (
	"os"
	"path/filepath"
)

// A memStore is a private directory that holds one file.
type memStore struct{ dir, name string }

func newMemStore(name string, data []byte) (memStore, error) {
	dir, err := os.MkdirTemp("", "autoetcd-")
	if err != nil {
		return memStore{}, err
	}
	s := memStore{dir: dir, name: name}
	if err := s.replace(name, data); err != nil {
		_ = s.remove()
		return memStore{}, err
	}
	return s, nil
}

func (s memStore) path() string { return filepath.Join(s.dir, s.name) }

func (s memStore) replace(name string, data []byte) error {
	next := filepath.Join(s.dir, name+".next")
	if err := os.WriteFile(next, data, 0o600); err != nil {
		return err
	}
	return os.Rename(next, s.path())
}

func (s memStore) remove() error { return os.RemoveAll(s.dir) }
