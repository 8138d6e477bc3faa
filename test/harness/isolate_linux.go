package harness

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

const isolatedVariable = "AUTOETCD_TEST_ISOLATED"

// MainIsolated is Main in network and mount namespaces of the package's own, with no route out.
func MainIsolated(m *testing.M) {
	isolate := reenter
	if os.Getenv(isolatedVariable) != "" {
		isolate = furnish
	}
	if err := isolate(); err != nil {
		fmt.Fprintln(os.Stderr, "these tests need root and iproute2:", err)
		os.Exit(1)
	}
	Main(m)
}

// reenter runs this test binary again in new namespaces, and exits as that does.
func reenter() error {
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), isolatedVariable+"=1")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return err
	}
	_ = cmd.Wait()
	os.Exit(cmd.ProcessState.ExitCode())
	return nil
}

// furnish keeps the names of our namespaces private, and points DNS at a
// loopback port where nothing listens.
func furnish() error {
	out, err := exec.Command("sh", "-ec", `
		ip link set lo up
		mkdir -p /run/netns
		mount -t tmpfs netns /run/netns
		echo 'nameserver 127.0.0.1' >/run/netns/.resolv.conf
		mount --bind /run/netns/.resolv.conf /etc/resolv.conf`).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}
