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
func (d *Dir) Decisions() ([]model.Decision, error) {
	decisions, err := readDocument[[]model.Decision](d.decisions())
	if decisions == nil {
		return nil, err
	}
	return *decisions, nil
}

func (d *Dir) decisions() string { return filepath.Join(d.path, "autoetcd", "decisions.json") }
