//go:build !linux

package contact

// Find returns no cards: only Linux shows one process the files of another.
func Find() ([]Card, error) { return nil, nil }
