package datadir

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/sys/files"
)

const (
	asideFile    = "aside.json"
	snapshotFile = "snapshot.db"
	copyingName  = ".copying"
	// deletingSuffix marks set-aside data that is no longer whole.
	deletingSuffix = ".deleting"
	// asideSizeAge is how long it takes to notice data that was deleted by hand.
	asideSizeAge = 2 * time.Second
)

// ErrNoSuchAside means that a name is not in the list of set-aside data.
var ErrNoSuchAside = errors.New("is not the name of any set-aside data")

// Aside is data that was moved out of the way. Its Path is a data directory
// that stock etcd can open, or holds a snapshot. Only a person ever deletes it (rule 4).
type Aside struct {
	// Name is what DeleteAside takes.
	Name   string    `json:"-"`
	Path   string    `json:"-"`
	Reason string    `json:"reason"`
	Time   time.Time `json:"time"`
	Bytes  int64     `json:"bytes"`
}

// SetAside leaves the directory blank, and keeps what it held.
func (d *Dir) SetAside(reason string) error { return d.explain(d.replace("", reason)) }

// KeepSnapshot sets aside a snapshot in etcd's format, as a file that restore
// takes. It may be called while etcd runs, even on deleted files.
func (d *Dir) KeepSnapshot(snapshot io.Reader, reason string) error {
	return d.keep(reason, func(place string) error {
		path := filepath.Join(place, snapshotFile)
		if err := files.WriteFile(path, snapshot); err != nil {
			return err
		}
		_, err := dbfile.CheckSnapshot(path)
		return err
	})
}

// partialCopy lies among the set-aside data, which may have a volume of its own.
func (d *Dir) partialCopy() string { return filepath.Join(d.aside(), copyingName) }

// keep lists what write stores as set aside, but only once it is whole.
func (d *Dir) keep(reason string, write func(place string) error) (err error) {
	defer d.asideSize.forget()
	partial, aside := d.partialCopy(), d.aside()
	defer func() { err = errors.Join(err, files.Remove(partial)) }()
	if err := errors.Join(files.Remove(partial), files.MakeDir(partial)); err != nil {
		return err
	}
	if err := write(partial); err != nil {
		return err
	}
	now := time.Now().UTC()
	if err := writeDocument(filepath.Join(partial, asideFile), Aside{Reason: reason, Time: now, Bytes: sizeOf(partial)}); err != nil {
		return err
	}
	return files.Rename(partial, filepath.Join(aside, asideName(now)))
}

func asideName(t time.Time) string { return t.Format("20060102T150405.000000Z") }

// ListAside returns what has been set aside, oldest first.
func (d *Dir) ListAside() (list []Aside) {
	for _, home := range d.homes() {
		entries, _ := readDir(filepath.Join(home, "aside")) // status shows what it can
		for _, entry := range entries {
			if name := entry.Name(); name != "lost+found" && name != copyingName && !strings.HasSuffix(name, movingSuffix) {
				list = append(list, describeAside(filepath.Join(home, "aside", name)))
			}
		}
	}
	slices.SortFunc(list, func(a, b Aside) int { return strings.Compare(a.Name, b.Name) })
	return list
}

func describeAside(place string) Aside {
	aside, _ := readDocument[Aside](filepath.Join(place, asideFile))
	switch {
	case strings.HasSuffix(place, deletingSuffix):
		aside = &Aside{Reason: "partly deleted", Bytes: sizeOf(place)}
	case aside == nil:
		aside = &Aside{Reason: "unknown", Bytes: sizeOf(place)}
	}
	aside.Name, aside.Path = filepath.Base(place), place
	return *aside
}

// DeleteAside deletes, for good, the set-aside data that is listed under a name.
func (d *Dir) DeleteAside(name string) error {
	defer d.asideSize.forget()
	list := d.ListAside()
	i := slices.IndexFunc(list, func(aside Aside) bool { return aside.Name == name })
	if i < 0 {
		return fmt.Errorf("%q %w", name, ErrNoSuchAside)
	}
	path := list[i].Path
	if !strings.HasSuffix(path, deletingSuffix) {
		path += deletingSuffix
		if err := files.Rename(list[i].Path, path); err != nil {
			return err
		}
	}
	return files.Remove(path)
}

// asideSize spares each report from reading the list.
type asideSize struct {
	mu       sync.Mutex
	bytes    int64
	measured time.Time
}

func (s *asideSize) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.measured = time.Time{}
}

func (d *Dir) asideBytes() int64 {
	s := &d.asideSize
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.measured) > asideSizeAge {
		s.bytes, s.measured = 0, time.Now()
		for _, aside := range d.ListAside() {
			s.bytes += aside.Bytes
		}
	}
	return s.bytes
}
