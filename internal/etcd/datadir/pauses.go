package datadir

import (
	"path/filepath"

	"github.com/autoetcd/autoetcd/internal/model"
)

// SavePauses keeps them outside the member directory, since a host without data is paused too.
func (d *Dir) SavePauses(pauses []model.StoredPause) error { return writeDocument(d.pauses(), pauses) }

// Pauses returns what was saved last.
func (d *Dir) Pauses() ([]model.StoredPause, error) { return readList[model.StoredPause](d.pauses()) }

func (d *Dir) pauses() string { return filepath.Join(d.path, "autoetcd", "pauses.json") }
