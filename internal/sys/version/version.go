// Package version says which release of autoetcd this is.
package version

import (
	"runtime/debug"
	"sync"
)

// stamp is set by the linker, in the builds that make and goreleaser do.
var stamp string

// String returns the stamp or, failing that, the version that the Go tool recorded.
func String() string { return find() }

var find = sync.OnceValue(func() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
})
