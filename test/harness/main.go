package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// MainInTurn is Main for packages that one `go test` runs side by side. They take turns,
// so that the number of clusters at once does not depend on the number of packages.
func MainInTurn(m *testing.M) {
	if err := awaitTurn(); err != nil {
		fmt.Fprintln(os.Stderr, "wait for the other packages of process tests:", err)
		os.Exit(1)
	}
	Main(m)
}

// awaitTurn locks the work directory of the `go test` that started us, until we exit.
func awaitTurn() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	work := filepath.Dir(filepath.Dir(self))
	if !strings.HasPrefix(filepath.Base(work), "go-build") {
		return nil // started by hand
	}
	fd, err := syscall.Open(work, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return syscall.Flock(fd, syscall.LOCK_EX)
}
