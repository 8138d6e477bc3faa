//go:build !linux

package engine

import "os"

// orphaned is false, since only Linux can tell that nobody else has a file open.
func orphaned(*os.File) bool { return false }
