//go:build !linux

package store

// isMountRoot leaves it to the device numbers to show a mount point.
func isMountRoot(string) bool { return false }
