//go:build system && linux

package system

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

// readme holds the commands of the README's sh blocks that no test has claimed yet.
type readme struct {
	t        *testing.T
	commands []string
}

func newReadme(t *testing.T) *readme {
	text, err := os.ReadFile(filepath.Join(harness.Root(t), "README.md"))
	harness.Must(t, err)
	r := &readme{t: t}
	for _, block := range regexp.MustCompile("(?ms)^ *```(?:sh|bash|shell)\n(.*?)^ *```").FindAllStringSubmatch(string(text), -1) {
		for line := range strings.Lines(strings.ReplaceAll(block[1], "\\\n", "")) {
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
				r.commands = append(r.commands, line)
			}
		}
	}
	return r
}

// claim takes the next command, if it matches.
func (r *readme) claim(pattern string) (string, bool) {
	if len(r.commands) == 0 || !regexp.MustCompile("^"+pattern).MatchString(r.commands[0]) {
		return "", false
	}
	command := r.commands[0]
	r.commands = slices.Delete(r.commands, 0, 1)
	return command, true
}

func (r *readme) mustClaim(pattern string) string {
	r.t.Helper()
	command, ok := r.claim(pattern)
	if !ok {
		r.t.Fatalf("the README's next command should be %s, but it goes on with %q; have this test run what it says", pattern, r.commands)
	}
	return command
}

func TestTheReadmesCommandsWorkAsWritten(t *testing.T) {
	t.Parallel()
	r := newReadme(t)
	dev := r.mustClaim(`go run \./cmd/autoetcd dev\b`)
	r.mustClaim(`go test \./\.\.\. *(#|$)`) // `make test` runs it
	makefile, err := os.ReadFile(filepath.Join(harness.Root(t), "Makefile"))
	harness.Must(t, err)
	if !regexp.MustCompile(`\ntest:\n\tgo test (-timeout \w+ )?\./\.\.\. \$\(TESTFLAGS\)\n`).Match(makefile) {
		t.Error("`make test` is no longer the README's `go test ./...`")
	}
	once := r.mustClaim(`autoetcd pki init `)
	var onEachHost []string
	for command, ok := r.claim(`autoetcd `); ok; command, ok = r.claim(`autoetcd `) {
		onEachHost = append(onEachHost, command)
	}
	r.mustClaim(`helm install `) // test/kube runs it
	if len(r.commands) > 0 {
		t.Fatalf("no test runs these commands of the README: %q", r.commands)
	}

	t.Run("checkout", func(t *testing.T) { tryDev(t, dev) })
	t.Run("hosts", func(t *testing.T) { tryHosts(t, once, onEachHost) })
}

// A terminal runs lines of shell in the namespaces of one process.
type terminal struct {
	t      *testing.T
	holder *harness.Process
	dir    string
}

// openTerminal runs setup, with args, behind a wrapper that makes the namespaces.
func openTerminal(t *testing.T, wrapper []string, dir, setup string, args ...string) terminal {
	argv := slices.Concat(wrapper, []string{"sh", "-ec", setup + "; echo opened; exec sleep infinity", "sh"}, args)
	holder := harness.Spawn(t, "terminal", harness.Command(argv...))
	holder.AwaitLog("opened")
	return terminal{t, holder, dir}
}

func (term terminal) command(line string) *exec.Cmd {
	cmd := harness.Command("nsenter", "--target", strconv.Itoa(term.holder.PID()), "--net", "--mount", "--wd="+term.dir, "sh", "-ec", line)
	cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(harness.Binary(term.t))+":"+os.Getenv("PATH"))
	return cmd
}

func (term terminal) start(line string) *harness.Process {
	return harness.Spawn(term.t, line, term.command(line))
}

// tryDev also types the lines that dev suggests.
func tryDev(t *testing.T, line string) {
	term := openTerminal(t, []string{"unshare", "--net", "--mount"}, harness.Root(t), "ip link set lo up")
	// Linking is slow on a busy machine, and this wait has no limit. The binary stays in Go's cache.
	if out, err := term.command("go run ./cmd/autoetcd version").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	cmd := term.command(line)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dev := harness.Spawn(t, line, cmd)
	dev.AwaitLog("Ctrl-C stops it")
	suggestions := regexp.MustCompile(`(?m)^  go run .*`).FindAllString(dev.Log(), -1)
	if len(suggestions) == 0 {
		t.Fatal("dev suggests no line to try")
	}
	for _, suggestion := range suggestions {
		term.awaitSuccess(suggestion)
	}
	members := dev.Descendants()
	harness.Must(t, syscall.Kill(-dev.PID(), syscall.SIGINT))
	harness.AwaitGone(t, members...)
}

func (term terminal) awaitSuccess(line string) (output string) {
	harness.Eventually(term.t, line, func() error {
		out, err := term.command(line).CombinedOutput()
		if output = string(out); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	})
	return output
}

// tryHosts gives each of 10.0.0.1 to 10.0.0.3 an /etc and a /var/lib of its own.
func tryHosts(t *testing.T, once string, onEachHost []string) {
	n := newNetwork(t, 3)
	var (
		hosts           []terminal
		etcs, addresses []string
	)
	for i, h := range n.Hosts {
		address, etc := "10.0.0."+strconv.Itoa(i+1), t.TempDir()
		hosts = append(hosts, openTerminal(t, []string{"ip", "netns", "exec", n.namespace(h)}, "/",
			`ip address flush dev eth0; ip address add "$1/24" dev eth0; mount --bind "$2" /var/lib; mount --bind "$3" /etc`,
			address, t.TempDir(), etc))
		etcs, addresses = append(etcs, etc), append(addresses, address)
	}

	hosts[0].start(once).Wait().Expect(0)
	for _, etc := range etcs[1:] {
		harness.Exec(t, "cp", "-a", filepath.Join(etcs[0], "autoetcd"), etc).Expect(0)
	}
	sawStatus := false
	for _, line := range onEachHost {
		for _, host := range hosts {
			switch strings.Fields(line)[1] {
			case "run":
				host.start(line).AwaitLog("autoetcd starts")
			case "status":
				harness.Mentions(t, host.awaitSuccess(line), addresses...)
				sawStatus = true
			default:
				host.start(line).Wait().Expect(0)
			}
		}
	}
	if !sawStatus {
		t.Error("the README never asks the cluster for its status")
	}
}
