package pki

import (
	"bytes"
	"maps"
	"slices"
	"time"
)

// HasCA reports whether any of the CA files is among files, and not empty.
func HasCA(files Files) bool {
	return slices.ContainsFunc(caFiles, func(name string) bool { return len(files[name]) > 0 })
}

// Refill returns files with the CA files that they lack, or nil if they lack none.
// It never overwrites: if a file differs from a's, someone is putting other CAs there.
func (a *Authority) Refill(files Files) Files {
	var refilled Files
	for _, name := range caFiles {
		switch {
		case len(files[name]) == 0:
			if refilled == nil {
				refilled = Files{}
				maps.Copy(refilled, files)
			}
			refilled[name] = a.files[name]
		case !bytes.Equal(files[name], a.files[name]):
			return nil
		}
	}
	return refilled
}

// NewAuthority makes the CAs of a new cluster.
func NewAuthority(now time.Time) (*Authority, error) {
	files, err := New(now)
	if err != nil {
		return nil, err
	}
	return load(files)
}
