package keeper

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"
)

const (
	graceVariable = "KEEPER_TEST_GRACE"
	timeout       = time.Minute
)

// With graceVariable set, the test binary is a keeper whose member obeys stdin.
func TestMain(m *testing.M) {
	grace, err := time.ParseDuration(os.Getenv(graceVariable))
	switch {
	case err != nil:
		os.Exit(m.Run())
	case IsMember():
		obey()
	default:
		os.Exit(keep(func(w io.Writer) *slog.Logger { return slog.New(slog.NewTextHandler(w, nil)) }, grace))
	}
}

type started struct {
	PID      int
	Name     string
	Args     []string
	Crash    Crash
	Handover string
}

func obey() {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	_ = json.NewEncoder(os.Stdout).Encode(started{os.Getpid(), processName(), os.Args, LastCrash(), os.Getenv(handoverVariable)})
	go func() {
		for sig := range signals {
			fmt.Println(sig)
		}
	}()
	logger := zap.Must(zap.NewProduction())
	for {
		var (
			verb   string
			number int
		)
		_, _ = fmt.Scanln(&verb, &number)
		switch verb {
		case "exit":
			Exit(number)
		case "ready":
			NotifyReady()
		case "panic":
			panic("freelist is torn")
		case "zap-fatal":
			logger.Fatal("cannot open WAL", zap.Error(io.ErrUnexpectedEOF))
		case "zap-panic":
			logger.Panic("cannot open database", zap.Error(io.ErrUnexpectedEOF))
		default:
			os.Exit(number)
		}
	}
}

type run struct {
	*testing.T
	cmd    *exec.Cmd
	stdin  io.Writer
	stdout *bufio.Reader
	stderr bytes.Buffer
}

func testBinary(t *testing.T) string {
	path, err := os.Executable()
	must(t, err)
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func launch(t *testing.T, path string, env ...string) *run {
	r := &run{T: t, cmd: &exec.Cmd{Path: path, Args: []string{"etcd", "--name", "a b"}}}
	r.cmd.Env = append(append(os.Environ(), graceVariable+"=1h", notifyVariable+"="), env...)
	stdout, theirs, err := os.Pipe()
	must(t, err)
	must(t, stdout.SetDeadline(time.Now().Add(timeout)))
	r.stdout, r.cmd.Stdout, r.cmd.Stderr = bufio.NewReader(stdout), theirs, &r.stderr
	r.stdin, err = r.cmd.StdinPipe()
	must(t, err)
	must(t, r.cmd.Start())
	must(t, theirs.Close())
	t.Cleanup(func() {
		_ = r.cmd.Process.Kill()
		_ = r.cmd.Wait()
		_ = stdout.Close()
	})
	return r
}

func (r *run) tell(command string) {
	_, err := fmt.Fprintln(r.stdin, command)
	must(r.T, err)
}

func (r *run) line() string {
	r.Helper()
	line, err := r.stdout.ReadString('\n')
	must(r.T, err)
	return strings.TrimSpace(line)
}

func (r *run) started() (g started) {
	r.Helper()
	must(r.T, json.Unmarshal([]byte(r.line()), &g))
	return g
}

// wantExit also shows that no member is left, as one would hold stdout open.
func (r *run) wantExit(want int) {
	r.Helper()
	if rest, err := io.ReadAll(r.stdout); err != nil || len(rest) > 0 {
		r.Fatalf("a member is still there: %q, %v", rest, err)
	}
	_ = r.cmd.Wait()
	if got := r.cmd.ProcessState.ExitCode(); got != want {
		r.Fatalf("exit status %d, want %d\n%s", got, want, &r.stderr)
	}
}

func TestDeliberateExitIsPassedOn(t *testing.T) {
	for status := range 3 {
		r := launch(t, testBinary(t))
		if g := r.started(); !slices.Equal(g.Args, r.cmd.Args) || g.Crash != (Crash{}) || g.Handover != "" || g.Name == "exe" {
			t.Errorf("first member: %+v", g)
		}
		r.tell(fmt.Sprint("exit ", status))
		r.wantExit(status)
	}
}

func TestCrashIsHandedOver(t *testing.T) {
	for command, want := range map[string]string{
		"panic":     "panic: freelist is torn",
		"zap-fatal": `"msg":"cannot open WAL","error":"unexpected EOF"}`,
		"zap-panic": `"msg":"cannot open database","error":"unexpected EOF"}`,
		"vanish 0":  "exit status 0",
	} {
		t.Run(command, func(t *testing.T) {
			r := launch(t, testBinary(t))
			r.started()
			r.tell(command)
			if got := r.started().Crash; !strings.HasSuffix(got.Cause, want) || got.Count != 1 || got.Signal != "" {
				t.Errorf("got %+v, want cause %s", got, want)
			}
			r.tell("exit 0")
			r.wantExit(0)
			if command == "panic" && !strings.Contains(r.stderr.String(), "[running]") {
				t.Errorf("the stack was not passed through:\n%s", &r.stderr)
			}
		})
	}
}

func TestKillsInARowAreCounted(t *testing.T) {
	r := launch(t, testBinary(t))
	member := r.started()
	for count := 1; count <= 2; count++ {
		must(t, syscall.Kill(member.PID, syscall.SIGKILL))
		if member = r.started(); member.Crash != (Crash{Signal: "SIGKILL", Count: count}) {
			t.Errorf("after kill %d: %+v", count, member.Crash)
		}
	}
}

func TestStopping(t *testing.T) {
	for _, c := range []struct {
		name   string
		sig    syscall.Signal
		then   func(*run)
		status int
	}{
		{"in good order", syscall.SIGTERM, func(r *run) { r.tell("exit 0") }, 0},
		{"on an interrupt", syscall.SIGINT, func(r *run) { r.tell("exit 0") }, 0},
		{"with a crash", syscall.SIGTERM, func(r *run) { r.tell("panic") }, 1},
		{"by a second signal", syscall.SIGTERM, func(r *run) { must(r.T, r.cmd.Process.Signal(syscall.SIGINT)) }, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := launch(t, testBinary(t))
			member := r.started()
			must(t, r.cmd.Process.Signal(syscall.SIGHUP))
			must(t, syscall.Kill(member.PID, syscall.SIGHUP))
			must(t, r.cmd.Process.Signal(c.sig))
			if got := r.line(); got != c.sig.String() {
				t.Fatalf("the member got %q, want %v", got, c.sig)
			}
			c.then(r)
			r.wantExit(c.status)
		})
	}
}

func TestOverdueMemberIsKilled(t *testing.T) {
	r := launch(t, testBinary(t), graceVariable+"=1ms")
	r.started()
	must(t, r.cmd.Process.Signal(syscall.SIGTERM))
	_, err := io.Copy(io.Discard, r.stdout) // it may or may not report the signal first
	must(t, err)
	r.wantExit(1)
}

func TestMemberDiesWithItsKeeper(t *testing.T) {
	r := launch(t, testBinary(t))
	member := r.started()
	if runtime.GOOS == "linux" { // where even a frozen member must go
		must(t, syscall.Kill(member.PID, syscall.SIGSTOP))
	}
	must(t, r.cmd.Process.Kill())
	r.wantExit(-1)
}

func TestRestartSurvivesAReplacedBinary(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can run an image that has lost its name")
	}
	image, err := os.ReadFile(testBinary(t))
	must(t, err)
	path := filepath.Join(t.TempDir(), "autoetcd")
	must(t, os.WriteFile(path, image, 0o700))
	r := launch(t, path)
	r.started()
	must(t, os.Remove(path))
	must(t, os.WriteFile(path, []byte("half an upgrade"), 0o700))
	r.tell("panic")
	if g := r.started(); g.Name != "autoetcd" {
		t.Errorf("the member is called %q", g.Name)
	}
}

func TestReadinessReachesSystemd(t *testing.T) {
	t.Chdir(t.TempDir()) // socket paths are short
	systemd, err := net.ListenPacket("unixgram", "notify")
	must(t, err)
	defer func() { _ = systemd.Close() }()
	must(t, systemd.SetDeadline(time.Now().Add(timeout)))

	launch(t, testBinary(t), notifyVariable+"=notify").tell("ready")
	message := make([]byte, 64)
	n, _, err := systemd.ReadFrom(message)
	if err != nil || string(message[:n]) != "READY=1" {
		t.Fatalf("got %q, %v", message[:n], err)
	}
}

func TestBackoff(t *testing.T) {
	var crashes streak
	for i, want := range []int64{0, 250, 500, 1000, 2000, 4000, 8000, 10000} {
		crashes.lived(steadyLife - 1)
		if got := crashes.add(); got.Milliseconds() != want {
			t.Errorf("crash %d: pause %s", i+1, got)
		}
	}
	for range 100 {
		if got := crashes.add(); got != maxBackoff {
			t.Fatalf("crash %d: pause %s", crashes, got)
		}
	}
	crashes.lived(steadyLife)
	if got := crashes.add(); got != 0 || crashes != 1 {
		t.Errorf("after a steady life: crash %d, pause %s", crashes, got)
	}
}
