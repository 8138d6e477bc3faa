//go:build upstream && linux

// Package upstream runs etcd's own end-to-end tests on stock etcd and on ours, as the outside judge.
package upstream

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

var (
	only = flag.String("only", ".", "a regular expression for etcd's tests")
	logs = flag.String("logs", "", "a `directory` that keeps each test's output. A result of stock's that is there is used again")
)

const (
	suite = "go.etcd.io/etcd/tests/v3"
	// leastShare of the tests that stock passes must pass on ours.
	leastShare = 0.95

	// Each test has fixed ports, so it gets namespaces of its own, which also end what it leaves running.
	// One test needs an address that is not loopback.
	isolated = `
		ip link set lo up
		ip link add eth0 type veth peer name eth1
		ip address add 10.78.0.1/24 dev eth0
		ip link set eth0 up
		ip link set eth1 up
		"$@"`
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestEtcdsOwnTests(t *testing.T) {
	j := newJudge(t)
	programs := map[string]string{"stock": j.stockPrograms(), "ours": filepath.Dir(harness.Binary(t))}
	var mu sync.Mutex
	passed := map[string]map[string]bool{"stock": {}, "ours": {}}
	names := strings.Fields(j.output(j.tests, "-test.list", *only))
	t.Run("each", func(t *testing.T) {
		for _, name := range names {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				for _, side := range []string{"stock", "ours"} {
					if !j.passes(t, side, programs[side], name) {
						return
					}
					mu.Lock()
					passed[side][name] = true
					mu.Unlock()
				}
			})
		}
	})

	stock, ours := len(passed["stock"]), len(passed["ours"])
	t.Logf("of %d tests, stock passes %d, and ours passes %d of those", len(names), stock, ours)
	if stock == 0 || float64(ours) < leastShare*float64(stock) {
		t.Errorf("that is under %.0f%%", 100*leastShare)
	}
	page, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "differences.md"))
	harness.Must(t, err)
	for _, name := range slices.Sorted(maps.Keys(passed["stock"])) {
		if !passed["ours"][name] && !strings.Contains(string(page), "`"+name+"`") {
			t.Errorf("%s fails, and docs/differences.md does not explain it", name)
		}
	}
}

type judge struct {
	t *testing.T
	// tests is the compiled suite, and source its module.
	tests, source, logs string
}

func newJudge(t *testing.T) judge {
	j := judge{t: t, tests: filepath.Join(t.TempDir(), "e2e.test"), logs: cmp.Or(*logs, t.TempDir())}
	harness.Must(t, os.MkdirAll(j.logs, 0o755))
	j.output("go", "test", "-c", "-o", j.tests, suite+"/e2e")
	j.source = strings.TrimSpace(j.output("go", "list", "-m", "-f", "{{.Dir}}", suite))
	return j
}

func (j judge) output(argv ...string) string {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stderr = "suite", os.Stderr
	out, err := cmd.Output()
	harness.Must(j.t, err)
	return string(out)
}

func (j judge) stockPrograms() string {
	dir := j.t.TempDir()
	for name, module := range map[string]string{"etcd": "server", "etcdctl": "etcdctl", "etcdutl": "etcdutl"} {
		j.output("go", "build", "-o", filepath.Join(dir, name), "go.etcd.io/etcd/"+module+"/v3")
	}
	return dir
}

// passes is false for a test that is skipped, as those are that need failpoints.
func (j judge) passes(t *testing.T, side, programs, name string) bool {
	path := filepath.Join(j.logs, fmt.Sprintf("%s.%s", name, side))
	output, err := os.ReadFile(path)
	if err != nil || side == "ours" {
		// The tests write to their working directory, and find their certificates beside it.
		work := filepath.Join(t.TempDir(), "e2e")
		harness.Must(t, os.Mkdir(work, 0o755))
		harness.Must(t, os.Symlink(filepath.Join(j.source, "fixtures"), filepath.Join(work, "..", "fixtures")))
		lastRelease := filepath.Join(cmp.Or(os.Getenv("AUTOETCD_TOOLS"), "/var/tmp/autoetcd-tools"), "etcd-3.6", "bin", "etcd")
		cmd := harness.Command("unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-ec", isolated, "sh",
			j.tests, "-test.v", "-test.run", "^"+name+"$", "-test.timeout", "4m", "-bin-dir", programs, "-bin-last-release", lastRelease)
		cmd.Dir = work
		output, _ = cmd.CombinedOutput() // the verdict is in it
		harness.Must(t, os.WriteFile(path, output, 0o644))
	}
	return strings.Contains(string(output), "--- PASS: "+name+" (")
}
