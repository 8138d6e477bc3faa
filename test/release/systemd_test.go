//go:build system && linux

package release

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/test/harness"
)

// unit returns the archive's unit, with the program where the test has it.
func unit(t *testing.T, dir string) string {
	return strings.ReplaceAll(read(t, dir, "systemd", "autoetcd.service"), "/usr/local/bin", dir)
}

func testUnitIsValid(t *testing.T, dir string) {
	path := filepath.Join(t.TempDir(), "autoetcd.service")
	harness.Must(t, os.WriteFile(path, []byte(unit(t, dir)), 0o644))
	// A setting that systemd does not know is only a warning.
	if out := harness.Exec(t, "systemd-analyze", "verify", path).Expect(0).Output; strings.Contains(out, "autoetcd") {
		t.Error(out)
	}
	harness.Mentions(t, unit(t, dir), "\nAfter=network-online.target remote-fs.target\n", "\nRequiresMountsFor=/var/lib/autoetcd\n")
	users := filepath.Join(dir, "systemd", "autoetcd.sysusers")
	harness.Exec(t, "systemd-sysusers", "--dry-run", "--root", t.TempDir(), users).Expect(0, "user 'autoetcd'")
}

// The test plays systemd's part, for two hosts on loopback.
func testUnitsMember(t *testing.T, dir string) {
	command := strings.Fields(regexp.MustCompile(`(?m)^ExecStart=(.*)`).FindStringSubmatch(unit(t, dir))[1])
	variables := regexp.MustCompile(`(?m)^[A-Z_]+=.*`).FindAllString(read(t, dir, "systemd", "autoetcd.env"), -1)
	port, ca := harness.Ports(t, 2), filepath.Join(t.TempDir(), "ca")
	harness.Exec(t, command[0], "pki", "init", "--ca-dir", ca).Expect(0)
	peers := harness.Loopback(port+1) + "," + harness.Loopback(port+11)
	moved := strings.NewReplacer("10.0.0.1,10.0.0.2,10.0.0.3", peers, "/etc/autoetcd/ca", ca)

	socket := fmt.Sprint("@autoetcd-notify-", port)
	systemd, err := net.ListenPacket("unixgram", socket)
	harness.Must(t, err)
	defer systemd.Close()
	start := func(port int, more ...string) *harness.Process {
		cmd := harness.Command(command...)
		for _, variable := range variables {
			cmd.Env = append(cmd.Env, moved.Replace(variable))
		}
		cmd.Env = append(cmd.Env, fmt.Sprint("AUTOETCD_CLIENT_PORT=", port), "AUTOETCD_ADDRESS="+harness.Loopback(port+1))
		cmd.Env = append(cmd.Env, more...)
		return harness.Spawn(t, "member", cmd)
	}
	await := func(prefix string) {
		harness.Must(t, systemd.SetReadDeadline(time.Now().Add(harness.Patience)))
		for message := make([]byte, 4096); !bytes.HasPrefix(message, []byte(prefix)); {
			_, _, err := systemd.ReadFrom(message)
			harness.Must(t, err)
		}
	}

	member := start(port, "NOTIFY_SOCKET="+socket)
	await("STATUS=waiting: a new cluster needs an answer from every host")
	start(port + 10)
	await("STATUS=healthy")
	member.Signal(syscall.SIGTERM)
	if log := member.Wait().Expect(0).Output; strings.Contains(log, "no such setting") {
		t.Error("autoetcd.env sets a variable that does not exist")
	}
}
