//go:build !linux

package files

import (
	"bytes"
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

func (s memStore) replace(_ string, data []byte) error {
	return WriteFile(s.path(), bytes.NewReader(data))
}

func (s memStore) remove() error { return os.RemoveAll(s.dir) }
