package keeper

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// executable names the running image, even if its file was replaced or removed.
func executable() (string, error) { return "/proc/self/exe", nil }

// childAttributes has the kernel end a member that is too stuck, or too young,
// to notice that its keeper is gone.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

func processName() string {
	name, _ := os.ReadFile("/proc/self/comm")
	return strings.TrimSpace(string(name))
}

// setProcessName keeps ps, top and the OOM killer from calling the member "exe".
func setProcessName(name string) {
	_ = os.WriteFile("/proc/self/comm", []byte(name), 0o600)
}

// holdsDeletedDatabase reports whether etcd's database exists only as long as a process does.
func holdsDeletedDatabase(pid int) bool {
	open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	return slices.ContainsFunc(open, func(link string) bool {
		path, _ := os.Readlink(link)
		return strings.HasSuffix(path, "/db (deleted)")
	})
}
