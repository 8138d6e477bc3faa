package harness

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const logTailLines = 120

// Process is a running program, with whatever it has started.
type Process struct {
	Started time.Time

	t      testing.TB
	name   string
	cmd    *exec.Cmd
	stdout transcript
	log    transcript
	// done is closed once the program has exited and nothing holds its output open.
	done chan struct{}
}

// Spawn starts cmd, and kills it when the test ends.
func Spawn(t testing.TB, name string, cmd *exec.Cmd) *Process {
	t.Helper()
	return spawn(t, name, cmd, startLasting)
}

func spawn(t testing.TB, name string, cmd *exec.Cmd, start func(*exec.Cmd) error) *Process {
	t.Helper()
	p := &Process{Started: time.Now(), t: t, name: name, cmd: cmd, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = io.MultiWriter(&p.stdout, &p.log), &p.log
	if cmd.Dir == "" {
		cmd.Dir = t.TempDir()
	}
	dieWithTest(cmd)
	Must(t, start(cmd))
	own(t, func(b *belongings) { b.processes = append(b.processes, p) })
	go func() {
		_ = cmd.Wait()
		close(p.done)
	}()
	return p
}

// PID returns the ID of the program itself: for autoetcd, the keeper.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Descendants returns the IDs of its living children, and of theirs.
func (p *Process) Descendants() []int {
	if p.Exited() {
		return nil
	}
	parents := livingProcesses()
	family := []int{p.PID()}
	for i := 0; i < len(family); i++ {
		for pid, parent := range parents {
			if parent == family[i] {
				family = append(family, pid)
			}
		}
	}
	return family[1:]
}

// Log returns all that it has printed so far.
func (p *Process) Log() string { return p.log.String() }

// AwaitLog waits until it has printed text.
func (p *Process) AwaitLog(text string) {
	p.t.Helper()
	Eventually(p.t, p.name+" to print "+text, func() error {
		exited := p.Exited()
		if strings.Contains(p.Log(), text) {
			return nil
		}
		if exited {
			p.t.Fatalf("%s exited without printing %q", p.name, text)
		}
		return fmt.Errorf("%q is not in its log", text)
	})
}

// Exited reports whether it has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Signal signals the program, but not its children.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill ends the program and its children at once, as a power cut would.
func (p *Process) Kill() {
	p.t.Helper()
	family := p.signalAll(os.Kill)
	p.Wait()
	AwaitGone(p.t, family...)
}

func (p *Process) signalAll(signal os.Signal) []int {
	family := p.Descendants()
	p.Signal(signal)
	for _, pid := range family {
		_ = syscall.Kill(pid, signal.(syscall.Signal))
	}
	return family
}

// Wait waits for it to exit.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.t.Fatalf("%s has not exited after %s", p.name, Patience)
	}
	return Result{t: p.t, name: p.name, Code: p.cmd.ProcessState.ExitCode(), Stdout: p.stdout.String(), Output: p.Log()}
}

func (p *Process) printLog() {
	lines := strings.Split(strings.TrimSpace(p.Log()), "\n")
	skipped := max(0, len(lines)-logTailLines)
	p.t.Logf("=== %s, pid %d, from line %d: %s\n%s", p.name, p.PID(), skipped+1,
		strings.Join(p.cmd.Args, " "), strings.Join(lines[skipped:], "\n"))
}

// AwaitGone waits until none of these processes is alive.
func AwaitGone(t testing.TB, pids ...int) {
	t.Helper()
	Eventually(t, "processes to end", func() error {
		living := livingProcesses()
		if i := slices.IndexFunc(pids, func(pid int) bool { _, ok := living[pid]; return ok }); i >= 0 {
			return fmt.Errorf("process %d is alive", pids[i])
		}
		return nil
	})
}

// Result is how a program ended.
type Result struct {
	t    testing.TB
	name string
	// Code is the exit status, or -1 after a signal.
	Code   int
	Stdout string
	// Output is standard output and standard error together.
	Output string
}

// Run runs autoetcd to its end.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	return Exec(t, append([]string{Binary(t)}, args...)...)
}

// Exec runs any program to its end.
func Exec(t testing.TB, argv ...string) Result {
	t.Helper()
	return Spawn(t, "command", Command(argv...)).Wait()
}

// Expect checks the exit status, and that the output holds each text in any letter case.
func (r Result) Expect(code int, texts ...string) Result {
	r.t.Helper()
	if r.Code != code {
		r.t.Fatalf("%s exited with status %d, want %d:\n%s", r.name, r.Code, code, r.Output)
	}
	Mentions(r.t, r.Output, texts...)
	return r
}

// Mentions checks that a message holds each text, in any letter case.
func Mentions(t testing.TB, message string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(strings.ToLower(message), strings.ToLower(text)) {
			t.Fatalf("%q is not mentioned in:\n%s", text, message)
		}
	}
}

// transcript is output that can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
