//go:build system && linux

package release

import (
	"fmt"
	"path/filepath"
	"testing"
)

func TestGoInstall(t *testing.T) {
	t.Parallel()
	repository := taggedRepository(t)
	user := newShell(t, fmt.Sprintf("[url %q]\ninsteadOf = https://%s\n", "file://"+repository.dir, module))
	// The made-up version goes into a module cache of its own, which the real one feeds.
	downloads := filepath.Join(user.run("go", "env", "GOMODCACHE"), "cache", "download")
	user.env = append(user.env, "GOMODCACHE="+t.TempDir(), "GOPROXY=file://"+downloads, "GOSUMDB=off",
		"GOPRIVATE="+module, "GONOPROXY="+module, "GOBIN="+user.dir)

	user.run("go", "install", "-modcacherw", module+"/cmd/autoetcd@"+version)
	expectWorkingRelease(t, filepath.Join(user.dir, "autoetcd"))
}
