package keeper

import (
	"os"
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
