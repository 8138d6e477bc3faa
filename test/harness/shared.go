package harness

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// Shared returns the path of a file in ../shared, beside the checkout. That folder holds
// other projects' manifests and recorded traffic, which are not ours to publish.
// Without the file the test is skipped, but in CI it fails.
func Shared(t testing.TB, elements ...string) string {
	t.Helper()
	name := filepath.Join("..", "shared", filepath.Join(elements...))
	path := filepath.Join(Root(t), name)
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) && os.Getenv("CI") != "true" {
		t.Skipf("needs %s, which is not part of the repository", name)
	}
	if err != nil {
		t.Fatalf("needs %s: %v", name, err)
	}
	return path
}
