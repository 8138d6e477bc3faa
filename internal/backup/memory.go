package backup

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/autoetcd/autoetcd/internal/backup/store"
	"github.com/autoetcd/autoetcd/internal/sys/files"
)

// seenStore is a store as this host last saw it. It is what tells a store that is
// unmounted or emptied from a new one.
type seenStore struct {
	URL     string `json:"url"`
	Witness record `json:"witness"`
	// Mount is the mount point that a directory was under.
	Mount string `json:"mount,omitempty"`
}

// memory keeps what was last seen of the store, in a file too if it has a path.
type memory struct {
	mu   sync.Mutex
	path string
	last seenStore
}

// RememberIn names a file, in a folder of the data directory, that keeps what
// this host has seen of the store across restarts. It does no I/O.
func (r *Repository) RememberIn(path string) {
	r.memory.mu.Lock()
	defer r.memory.mu.Unlock()
	r.memory.path = path
}

// recall returns what was last seen of a store, which may be empty. It fails if the store is no longer there.
func (m *memory) recall(s store.Store) (seenStore, error) {
	known, path, err := m.load(s.String())
	dir, mounts := s.(store.Mounted)
	if err != nil || !mounts || known.URL == "" {
		return known, err
	}
	dir.Expect(known.Mount)
	if err = dir.Check(); errors.Is(err, store.ErrUnmounted) && path != "" {
		err = fmt.Errorf("%w (if that store is gone for good, stop this member and remove %s)", err, path)
	}
	return known, err
}

// load looks at the file until it knows the store, since the data directory may be mounted late.
func (m *memory) load(url string) (known seenStore, path string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.last.URL != "" || m.path == "" {
		return m.last, m.path, nil
	}
	file, err := os.Open(m.path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return m.last, m.path, nil
	} else if err != nil {
		return m.last, m.path, err
	}
	defer file.Close()
	if err := decodeDocument(file, &known); errors.Is(err, errDamaged) {
		return m.last, m.path, fmt.Errorf("%s %w; check that the backup store is mounted, and remove that file", m.path, err)
	} else if err != nil {
		return m.last, m.path, fmt.Errorf("%s %w", m.path, err)
	}
	if known.URL == url { // any other URL is another store
		m.last = known
	}
	return m.last, m.path, nil
}

// keep records what has been seen. A file that cannot be written is tried again the
// next time: a full data disk must not stop the backup.
func (m *memory) keep(s store.Store, witness record) {
	seen := seenStore{URL: s.String(), Witness: witness}
	if dir, ok := s.(store.Mounted); ok {
		var err error
		// A share that has just gone must not be remembered as the disk under it.
		if seen.Mount, err = dir.Mount(); err != nil || dir.Check() != nil {
			return
		}
		dir.Expect(seen.Mount)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.last = seen
	document, err := encodeDocument(firstVersion, seen)
	if err != nil || m.path == "" {
		return
	}
	if held, _ := os.ReadFile(m.path); !bytes.Equal(held, document) {
		_ = os.Mkdir(filepath.Dir(m.path), 0o700) // but never the data directory itself
		_ = files.WriteFile(m.path, bytes.NewReader(document))
	}
}
