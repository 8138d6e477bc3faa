package dev

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
)

const failVariable = "DEV_TEST_FAIL"

// The test binary stands in for the "run" and "dev" commands.
func TestMain(m *testing.M) {
	var err error
	switch flag.Parse(); flag.Arg(0) {
	case "run":
		err = standInMember(flag.Args()[1:])
	case "dev":
		port, _ := strconv.Atoi(flag.Arg(2))
		err = Run(context.Background(), Options{Members: 2, Dir: flag.Arg(1), ClientPort: port}, os.Stdout)
	default:
		os.Exit(m.Run())
	}
	fmt.Fprint(os.Stderr, err)
	os.Exit(1)
}

type healthy struct{ status.Source }

func (healthy) Status(context.Context) status.Status { return status.Status{State: status.Healthy} }

func standInMember(args []string) error {
	flags := map[string]string{}
	for i := 0; i < len(args); i += 2 {
		flags[args[i]] = args[i+1]
	}
	if flags["--name"] == os.Getenv(failVariable) {
		return syscall.ENOSPC
	}
	data := filepath.Join(flags["--data-dir"], "member")
	_, err := os.Stat(data)
	fmt.Printf("%s; resumed %t; inherited %q\n", strings.Join(args, " "), err == nil, os.Getenv("ETCD_NAME")+os.Getenv("AUTOETCD_PEERS"))
	if err := os.MkdirAll(data, 0o700); err != nil {
		return err
	}
	port, _ := strconv.Atoi(flags["--peer-port"])
	server := status.NewServer(healthy{}, slog.Default())
	server.Addr = net.JoinHostPort(host, strconv.Itoa(port+1))
	return server.ListenAndServe()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// options picks ports below the range that the kernel hands out.
func options(t *testing.T, dir string) Options {
	for range 100 {
		if o := (Options{Members: 2, Dir: dir, ClientPort: 5000 + 20*rand.IntN(200)}); o.checkPorts() == nil {
			return o
		}
	}
	t.Fatal("no free ports")
	return Options{}
}

func eventually(t *testing.T, what any, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting: %v", what)
		}
	}
}

type screen struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func (s *screen) await(t *testing.T, text string) {
	t.Helper()
	eventually(t, s, func() bool { return strings.Contains(s.String(), text) })
}

func (s *screen) kill(t *testing.T, name string) {
	pid, err := strconv.Atoi(regexp.MustCompile(name + `  http.* pid (\d+)`).FindStringSubmatch(s.String())[1])
	must(t, err)
	must(t, syscall.Kill(pid, syscall.SIGKILL))
}

// up returns once the cluster is healthy. wait returns what Run did.
func up(t *testing.T, o Options) (out *screen, cancel func(), wait func() error) {
	ctx, cancel := context.WithCancel(t.Context())
	out = &screen{}
	result := make(chan error, 1)
	go func() { result <- Run(ctx, o, out) }()
	wait = sync.OnceValue(func() error { return <-result })
	t.Cleanup(func() { _ = wait() })
	out.await(t, "Ctrl-C stops it")
	return out, cancel, wait
}

func TestTemporaryCluster(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Setenv("ETCD_NAME", "stray")
	t.Setenv("AUTOETCD_PEERS", "stray")
	o := options(t, "")
	out, cancel, wait := up(t, o)
	dirs, _ := filepath.Glob(filepath.Join(temp, "*", "dev2"))
	if len(dirs) != 1 {
		t.Fatalf("data directories: %v", dirs)
	}
	p := o.ClientPort
	out.await(t, fmt.Sprintf("dev2 | --name dev2 --peers dev1=127.0.0.1:%d,dev2=127.0.0.1:%d --address 127.0.0.1 --client-port %d "+
		`--peer-port %[2]d --data-dir %[4]s --max-voters 2; resumed false; inherited ""`, p+1, p+11, p+10, dirs[0]))
	out.await(t, fmt.Sprintf(" etcdctl --endpoints 127.0.0.1:%d,127.0.0.1:%d put hello world\n", p, p+10))
	out.await(t, fmt.Sprintf(" status --member 127.0.0.1:%d\n", p+1))

	cancel()
	must(t, wait())
	must(t, o.checkPorts())
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestKeptClusterResumes(t *testing.T) {
	o := options(t, filepath.Join(t.TempDir(), "new dir"))
	for _, want := range []string{"resumed false", "resumed true"} {
		out, cancel, wait := up(t, o)
		out.await(t, want)
		cancel()
		must(t, wait())
	}
	o.Members = 1
	wantError(t, o, "pass --members 2")
}

func TestKilledMemberLeavesTheRestRunning(t *testing.T) {
	o := options(t, t.TempDir())
	out, _, wait := up(t, o)
	out.kill(t, "dev1")
	out.await(t, "dev1 has ended (signal: killed); 1 of 2 still running")
	_, err := status.Fetch(t.Context(), "http://"+o.members()[1].address(statusOffset))
	must(t, err)
	out.kill(t, "dev2")
	if wait() == nil {
		t.Error("no error when the last member died")
	}
}

func wantError(t *testing.T, o Options, want string) {
	t.Helper()
	if err := Run(t.Context(), o, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%+v: got %v, want %q", o, err, want)
	}
}

func TestFailedStartEndsTheRest(t *testing.T) {
	t.Setenv(failVariable, "dev2")
	o := options(t, t.TempDir())
	wantError(t, o, "dev2 failed to start: no space left on device (exit status 1)")
	must(t, o.checkPorts())
}

func TestRefusals(t *testing.T) {
	wantError(t, Options{Members: 0, ClientPort: 5000}, "--members is 0")
	wantError(t, Options{Members: 2, ClientPort: 65524}, "choose from 1 to 65523")

	o := options(t, filepath.Join(t.TempDir(), "untouched"))
	taken, err := net.Listen("tcp", o.members()[1].address(statusOffset))
	must(t, err)
	defer func() { _ = taken.Close() }()
	wantError(t, o, fmt.Sprint("dev2 needs port ", o.ClientPort+12))
	if _, err := os.Stat(o.Dir); err == nil {
		t.Error("a refused run created its directory")
	}
}

func TestMembersDieWithDev(t *testing.T) {
	o, out := options(t, t.TempDir()), &screen{}
	self, err := os.Executable()
	must(t, err)
	dev := exec.CommandContext(t.Context(), self, "dev", o.Dir, strconv.Itoa(o.ClientPort))
	dev.Stdout, dev.Stderr = out, out
	must(t, dev.Start())
	out.await(t, "Ctrl-C stops it")
	must(t, dev.Process.Kill())
	_ = dev.Wait()
	eventually(t, "the members to free their ports", func() bool { return o.checkPorts() == nil })
}

func TestInvocation(t *testing.T) {
	for _, c := range []struct{ executable, argv0, want string }{
		{"/tmp/go-build123/b001/exe/autoetcd", "x", "go run ./cmd/autoetcd"},
		{"/cache/ab/" + strings.Repeat("ab", 32) + "-d/autoetcd", "x", "go run ./cmd/autoetcd"},
		{"/usr/bin/autoetcd", "autoetcd", "autoetcd"},
		{"/src/go-build/autoetcd", "./autoetcd", "./autoetcd"},
		{"/it's here/autoetcd", "/it's here/autoetcd", `'/it'\''s here/autoetcd'`},
	} {
		if got := invocation(c.executable, c.argv0); got != c.want {
			t.Errorf("%s: got %s, want %s", c.executable, got, c.want)
		}
	}
}
