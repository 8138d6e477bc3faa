package harness

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Host is one machine: an address, a disk and at times a process. Changes to
// its fields take effect at the next Start.
type Host struct {
	// Name labels the host in the test's output only.
	Name       string
	IP         string
	ClientPort int
	PeerPort   int
	Dir        string
	// Peers is the value of --peers; empty leaves the flag out.
	Peers string
	// Flags and Env are added to the usual ones.
	Flags []string
	Env   []string
	// Argv, if set, replaces the whole command line.
	Argv []string
	// Wrapper is put before the command line. It must exec the rest.
	Wrapper []string

	// Syncs is nil unless Cluster.ControlSyncs has been called.
	Syncs *Syncs

	// Process is the latest that was started.
	Process *Process

	t       testing.TB
	cluster *Cluster
	// up means that the test has started the host and has not ended it.
	up bool
	// noStatusPort means that it was last started as etcd, and did not ask for one.
	noStatusPort bool
}

func (h *Host) String() string { return h.Name + " (" + h.Address() + ")" }

// Address is how rosters and statuses name the host.
func (h *Host) Address() string { return h.at(h.PeerPort) }

// ClientURL is where etcd's clients connect.
func (h *Host) ClientURL() string {
	if h.cluster.TLS != nil {
		return "https://" + h.at(h.ClientPort)
	}
	return "http://" + h.at(h.ClientPort)
}

// PeerURL is the host's plain peer URL.
func (h *Host) PeerURL() string { return "http://" + h.Address() }

// StatusURL is the root of the status port.
func (h *Host) StatusURL() string { return "http://" + h.at(h.PeerPort+1) }

// AgentURL is the root of the agent's routes, without TLS.
func (h *Host) AgentURL() string { return h.PeerURL() + "/autoetcd" }

func (h *Host) at(port int) string { return net.JoinHostPort(h.IP, strconv.Itoa(port)) }

// CommandLine returns what Start would run.
func (h *Host) CommandLine() []string {
	h.t.Helper()
	if h.Argv != nil {
		return slices.Concat(h.Wrapper, h.Argv)
	}
	argv := []string{
		Binary(h.t), "run", "--address", h.IP, "--data-dir", h.Dir,
		"--client-port", strconv.Itoa(h.ClientPort), "--peer-port", strconv.Itoa(h.PeerPort),
	}
	if h.Peers != "" {
		argv = append(argv, "--peers", h.Peers)
	}
	return slices.Concat(h.Wrapper, argv, h.Flags)
}

// StockFlags describes the host in stock etcd's terms, as one of the given members.
func (h *Host) StockFlags(members ...*Host) []string {
	return []string{
		"--name=" + h.Name, "--data-dir=" + h.Dir,
		"--listen-client-urls=" + h.ClientURL(), "--advertise-client-urls=" + h.ClientURL(),
		"--listen-peer-urls=" + h.PeerURL(), "--initial-advertise-peer-urls=" + h.PeerURL(),
		"--initial-cluster=" + join(members, func(m *Host) string { return m.Name + "=" + m.PeerURL() }),
	}
}

// Start starts the process and does not wait for it.
func (h *Host) Start() *Host {
	h.t.Helper()
	if h.up {
		h.t.Fatalf("%s is already running", h)
	}
	cmd := Command(h.CommandLine()...)
	cmd.Env = append(cmd.Env, h.Env...)
	h.noStatusPort = h.Argv != nil && filepath.Base(h.Argv[0]) == "etcd" &&
		!strings.Contains(strings.Join(h.Argv, " "), "--listen-metrics-urls="+h.StatusURL())
	start := startLasting
	if h.Syncs != nil {
		start = h.Syncs.start
	}
	h.Process, h.up = spawn(h.t, h.Name, cmd, start), true
	return h
}

// Wait waits for the process to exit by itself.
func (h *Host) Wait() Result {
	h.t.Helper()
	h.up = false
	return h.Process.Wait()
}

// Stop sends SIGTERM, and expects a clean exit.
func (h *Host) Stop() *Host {
	h.t.Helper()
	h.Process.Signal(syscall.SIGTERM)
	h.Wait().Expect(0)
	return h
}

// Kill sends SIGKILL to the keeper and the member.
func (h *Host) Kill() *Host {
	h.t.Helper()
	h.up = false
	h.Process.Kill()
	return h
}

// Freeze suspends the host: its ports stay open and nothing answers.
func (h *Host) Freeze() *Host {
	h.t.Helper()
	h.up = false
	family := h.Process.signalAll(syscall.SIGSTOP)
	// On a busy machine threads run on for a while after the signal.
	Eventually(h.t, h.Name+" to freeze", func() error {
		if slices.ContainsFunc(family, stillRuns) {
			return errors.New("its member still runs")
		}
		return nil
	})
	return h
}

// Thaw undoes Freeze.
func (h *Host) Thaw() *Host {
	h.up = true
	h.Process.signalAll(syscall.SIGCONT)
	return h
}

// Wipe empties the data directory.
func (h *Host) Wipe() *Host {
	h.t.Helper()
	entries, err := os.ReadDir(h.Dir)
	if !errors.Is(err, fs.ErrNotExist) {
		Must(h.t, err)
	}
	for _, entry := range entries {
		// Under another name, a running member cannot add to it meanwhile.
		path := filepath.Join(h.Dir, entry.Name())
		Must(h.t, errors.Join(os.Rename(path, path+".wiped"), os.RemoveAll(path+".wiped")))
	}
	return h
}

// Move gives the host new ports, and so a new address. No roster changes; see
// Cluster.SetPeers.
func (h *Host) Move() *Host {
	h.t.Helper()
	h.ClientPort = Ports(h.t, 1)
	h.PeerPort = h.ClientPort + 1
	return h
}

// MemberPID returns the ID of the keeper's child, once there is one.
func (h *Host) MemberPID() int {
	h.t.Helper()
	var children []int
	Eventually(h.t, "the member process of "+h.Name, func() error {
		if children = h.Process.Descendants(); len(children) == 0 {
			return errors.New("the keeper has no child")
		}
		return nil
	})
	return children[0]
}

// Admin runs an autoetcd command with --member naming this host.
func (h *Host) Admin(args ...string) Result {
	h.t.Helper()
	return h.StartAdmin(args...).Wait()
}

// StartAdmin is Admin, without the wait.
func (h *Host) StartAdmin(args ...string) *Process {
	h.t.Helper()
	return Spawn(h.t, "command", h.adminCommand(args))
}

func (h *Host) adminCommand(args []string) *exec.Cmd {
	h.t.Helper()
	cmd := Command(slices.Concat([]string{Binary(h.t)}, args, []string{"--member", h.Address()}, h.cluster.AdminFlags)...)
	cmd.Env = append(cmd.Env, h.cluster.AdminEnv...)
	return cmd
}

func (h *Host) mustBeAlive() {
	h.t.Helper()
	if h.up && h.Process.Exited() {
		h.t.Fatalf("%s has exited with status %d", h, h.Wait().Code)
	}
}
