package harness

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

var programs struct {
	sync.Mutex
	dir   string
	built map[string]error
}

// Optimised has autoetcd built with its profile, as a release is. That compiles every package anew, so only benchmarks ask for it.
var Optimised bool

// Binary returns the path of autoetcd, which is built once per run unless
// AUTOETCD_TEST_BINARY names one. Any user may run it.
// Under `go test -race` it has the race detector too, and a race in it fails the test.
func Binary(t testing.TB) string {
	t.Helper()
	if withRaceDetector {
		failOnRaces(t)
	}
	return program(t, "autoetcd", func(path string) error {
		for _, link := range []string{"etcd", "etcdctl", "etcdutl"} {
			if err := os.Symlink("autoetcd", filepath.Join(filepath.Dir(path), link)); err != nil {
				return err
			}
		}
		if given := os.Getenv("AUTOETCD_TEST_BINARY"); given != "" {
			return CopyProgram(given, path)
		}
		return build("./cmd/autoetcd", path, withRaceDetector)
	})
}

// Link returns the path of the "etcd", "etcdctl" or "etcdutl" link to the binary.
func Link(t testing.TB, name string) string {
	t.Helper()
	return filepath.Join(filepath.Dir(Binary(t)), name)
}

// StockEtcd returns the path of an unmodified etcd, of the version that we embed.
func StockEtcd(t testing.TB) string {
	t.Helper()
	return program(t, "stock-etcd", func(path string) error { return build("./test/stock", path, false) })
}

// StockEtcdutl returns the path of a program with upstream's `etcdutl snapshot` commands.
func StockEtcdutl(t testing.TB) string {
	t.Helper()
	return program(t, "stock-etcdutl", func(path string) error { return build("./test/harness/etcdutl", path, false) })
}

// Root returns the root of the repository.
func Root(t testing.TB) string {
	t.Helper()
	root, err := moduleRoot()
	Must(t, err)
	return root
}

// CopyProgram copies an executable file.
func CopyProgram(from, to string) error {
	// A copy written here could leak, still open, into a child that another test
	// is forking, and running it would then fail with "text file busy".
	if out, err := exec.Command("cp", from, to).CombinedOutput(); err != nil {
		return fmt.Errorf("copy %s: %w: %s", from, err, out)
	}
	return os.Chmod(to, 0o755)
}

func program(t testing.TB, name string, create func(path string) error) string {
	t.Helper()
	programs.Lock()
	defer programs.Unlock()
	if programs.dir == "" {
		dir, err := os.MkdirTemp("", "autoetcd-programs-")
		Must(t, err)
		programs.dir, programs.built = dir, map[string]error{}
		Must(t, os.Chmod(dir, 0o755))
	}
	path := filepath.Join(programs.dir, name)
	if _, tried := programs.built[name]; !tried {
		programs.built[name] = create(path)
	}
	Must(t, programs.built[name])
	return path
}

func build(pkg, path string, race bool) error {
	root, err := moduleRoot()
	if err != nil {
		return err
	}
	touchSources(root)
	cgo := "CGO_ENABLED=0"
	if race {
		cgo = "CGO_ENABLED=1"
	}
	pgo := "-pgo=off"
	if Optimised {
		pgo = "-pgo=auto"
	}
	// Unlike `go build`, `go run` keeps what it links in the build cache, for the next package of tests.
	cmd := exec.Command("go", "run", "-buildvcs=false", "-ldflags=-s -w", pgo, fmt.Sprint("-race=", race), "-exec", "cp", pkg, path)
	cmd.Dir, cmd.Env = root, append(os.Environ(), cgo)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", pkg, err, out)
	}
	return os.Chmod(path, 0o755)
}

// touchSources lists the product's directories. `go test` keys its cache on what
// a test has opened, and would otherwise repeat a pass for code that has changed.
func touchSources(root string) {
	_, _ = os.Stat(filepath.Join(root, "go.mod"))
	for _, dir := range []string{"cmd", "internal"} {
		_ = filepath.WalkDir(filepath.Join(root, dir), func(string, fs.DirEntry, error) error { return nil })
	}
}

var moduleRoot = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the module: %w", err)
	}
	return filepath.Dir(strings.TrimSpace(string(out))), nil
})

// Command prepares a program that inherits none of the caller's settings for
// etcd or autoetcd, and no proxy.
func Command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		prefix, _, _ := strings.Cut(name, "_")
		return slices.Contains([]string{"AUTOETCD", "ETCD", "ETCDCTL", "KUBERNETES", "AWS"}, prefix) ||
			strings.HasSuffix(name, "_PROXY")
	})
	return cmd
}
