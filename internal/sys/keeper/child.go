package keeper

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"golang.org/x/sys/unix"
)

const (
	notifyVariable = "NOTIFY_SOCKET"
	// drainLimit bounds the wait for a dead member's last words, in case a
	// process that it started holds its stderr open.
	drainLimit = 2 * time.Second
)

// A child is one life of the member, as the keeper sees it.
type child struct {
	process *os.Process
	ended   chan ending
	// missed counts the keeper's ticks since the last report of life, once there has been one.
	reportsLife atomic.Bool
	missed      atomic.Int32
}

// missLife counts a tick, and reports whether the member hangs.
func (c *child) missLife() bool { return c.reportsLife.Load() && c.missed.Add(1) > missedLives }

type ending struct {
	// deliberate means that the member called Exit.
	deliberate bool
	status     int
	signal     syscall.Signal
	cause      string
}

func (k keeper) start(last Crash) (*child, error) {
	path, err := executable()
	if err != nil {
		return nil, err
	}
	note, err := json.Marshal(handover{Name: processName(), Crash: last})
	if err != nil {
		return nil, err
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer func() { _ = theirs.Close() }()

	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, notifyVariable+"=") })
	stderr := &causeFinder{out: k.stderr}
	cmd := &exec.Cmd{
		Path:        path,
		Args:        os.Args,
		Env:         append(env, handoverVariable+"="+string(note)),
		Stdin:       os.Stdin,
		Stdout:      k.stdout,
		Stderr:      stderr,
		ExtraFiles:  []*os.File{theirs},
		SysProcAttr: childAttributes(),
		WaitDelay:   drainLimit,
	}
	if err := cmd.Start(); err != nil {
		_ = ours.Close()
		return nil, err
	}

	c := &child{process: cmd.Process, ended: make(chan ending, 1)}
	go func() {
		end := ending{deliberate: c.listen(k.log, ours), status: 1}
		_ = cmd.Wait() // ProcessState says more than the error
		_ = ours.Close()
		if cmd.ProcessState != nil {
			end.status = cmd.ProcessState.ExitCode()
			if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				end.signal = status.Signal()
			}
		}
		end.cause = stderr.finish()
		c.ended <- end
	}()
	return c, nil
}

func (c *child) signal(sig os.Signal) {
	_ = c.process.Signal(sig) // fails only if it has just ended
}

func (e ending) crash(count int) Crash {
	crash := Crash{Cause: e.cause, Count: count}
	if e.signal != 0 {
		crash.Signal = unix.SignalName(e.signal)
	} else if crash.Cause == "" {
		crash.Cause = fmt.Sprintf("exit status %d", e.status)
	}
	return crash
}

// listen reads the member's messages until it ends, and reports whether it called Exit.
func (c *child) listen(log *slog.Logger, control io.Reader) (deliberate bool) {
	// A full socket must not keep us from noticing a crash, so a backlog is dropped.
	messages := make(chan string, 64)
	defer close(messages)
	go notifySystemd(log, messages)
	notify := func(message string) {
		select {
		case messages <- message:
		default:
		}
	}
	for lines, ready := bufio.NewScanner(control), false; lines.Scan(); {
		switch line := lines.Text(); {
		case line == string(sayExit):
			deliberate = true
		case line == string(sayAlive):
			c.missed.Store(0)
			c.reportsLife.Store(true)
		case line == string(sayReady) && !ready:
			ready = true
			notify(daemon.SdNotifyReady)
		case strings.HasPrefix(line, string(sayStatus)):
			notify("STATUS=" + line[1:])
		}
	}
	return deliberate
}

func notifySystemd(log *slog.Logger, messages <-chan string) {
	for message := range messages {
		if _, err := daemon.SdNotify(false, message); err != nil && message == daemon.SdNotifyReady {
			log.Warn("cannot tell systemd that the member is ready", "error", err)
		}
	}
}

func socketPair() (ours, theirs *os.File, err error) {
	// The lock keeps a concurrent fork from inheriting the pair.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	for _, fd := range fds {
		syscall.CloseOnExec(fd)
	}
	return os.NewFile(uintptr(fds[0]), "member"), os.NewFile(uintptr(fds[1]), "keeper"), nil
}
