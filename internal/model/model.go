// Package model is the data that hosts send each other and store on their disks.
// It makes no decisions and does no I/O.
//
// Many of these types are stored as JSON, so their JSON names never change; see docs/formats.md.
package model

import "slices"

func find[T any](items []T, match func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i], true
	}
	return found, false
}

func addressesOf(members []Member) []string {
	addresses := make([]string, len(members))
	for i, m := range members {
		addresses[i] = m.Address
	}
	return addresses
}
