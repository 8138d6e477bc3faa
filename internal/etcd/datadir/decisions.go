package datadir

import (
	"path/filepath"

	"github.com/autoetcd/autoetcd/internal/model"
)

// SaveDecisions keeps the timeline outside the member directory, so that it
// outlives data that is set aside.
func (d *Dir) SaveDecisions(decisions []model.Decision) error {
	return writeDocument(d.decisions(), decisions)
}

// Decisions returns what was saved last.
func (d *Dir) Decisions() ([]model.Decision, error) { return readList[model.Decision](d.decisions()) }

func (d *Dir) decisions() string { return filepath.Join(d.path, "autoetcd", "decisions.json") }
