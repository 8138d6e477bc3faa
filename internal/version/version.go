// Package version says which release of autoetcd this is.
package version

import (
	"runtime/debug"
	"sync"
)

// String returns the version that the Go tool stamped into the binary.
func String() string { return stamped() }

var stamped = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
})
