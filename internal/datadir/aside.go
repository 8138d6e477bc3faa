package datadir

import (
	"io/fs"
	"path/filepath"
	"time"

	"github.com/autoetcd/autoetcd/internal/durable"
)

const asideFile = "aside.json"

// Aside is data that was moved out of the way. Its Path is a data directory
// that stock etcd can open. Only a person ever deletes it (rule 4).
type Aside struct {
	Path   string    `json:"-"`
	Reason string    `json:"reason"`
	Time   time.Time `json:"time"`
	Bytes  int64     `json:"bytes"`
}

// SetAside leaves the directory blank, and keeps what it held.
func (d *Dir) SetAside(reason string) error {
	if filepath.Clean(d.wal()) != walPath(d.member()) {
		if err := moveWAL(d.wal(), walPath(d.member())); err != nil {
			return err
		}
	}
	now := time.Now().UTC()
	place := filepath.Join(d.aside(), now.Format("20060102T150405.000000Z"))
	if err := durable.MakeDir(place); err != nil {
		return err
	}
	if err := durable.Rename(d.member(), filepath.Join(place, "member")); err != nil {
		return err
	}
	return writeSideFile(filepath.Join(place, asideFile), Aside{Reason: reason, Time: now, Bytes: sizeOf(place)})
}

// ListAside returns what has been set aside, oldest first.
func (d *Dir) ListAside() []Aside {
	entries, _ := readDir(d.aside()) // status shows what it can
	var list []Aside
	for _, entry := range entries {
		place := filepath.Join(d.aside(), entry.Name())
		aside, _ := readSideFile[Aside](filepath.Join(place, asideFile))
		if aside == nil {
			aside = &Aside{Reason: "unknown", Bytes: sizeOf(place)}
		}
		aside.Path = place
		list = append(list, *aside)
	}
	return list
}

func sizeOf(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
