//go:build !linux

package rpc

// FindContacts returns no contacts: only Linux shows one process the files of another.
func FindContacts() ([]Contact, error) { return nil, nil }
