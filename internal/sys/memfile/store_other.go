//go:build !linux

package memfile

import (
	"os"
	"path/filepath"
)

// A store is a private directory that holds one file.
type store struct{ dir, name string }

func create(name string, data []byte) (store, error) {
	dir, err := os.MkdirTemp("", "autoetcd-")
	if err != nil {
		return store{}, err
	}
	s := store{dir: dir, name: name}
	if err := s.replace(name, data); err != nil {
		_ = s.remove()
		return store{}, err
	}
	return s, nil
}

func (s store) path() string { return filepath.Join(s.dir, s.name) }

func (s store) replace(name string, data []byte) error {
	next := filepath.Join(s.dir, name+".next")
	if err := os.WriteFile(next, data, 0o600); err != nil {
		return err
	}
	return os.Rename(next, s.path())
}

func (s store) remove() error { return os.RemoveAll(s.dir) }
