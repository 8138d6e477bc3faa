//go:build system && linux

// Package release installs autoetcd outside the checkout, as a user would, and runs it.
package release

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

const (
	module  = "github.com/autoetcd/autoetcd"
	version = "v0.99.0"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A shell runs programs that may take minutes, which the harness does not wait for.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

// newShell starts in an empty directory, with a git that reaches only local files.
func newShell(t *testing.T, gitConfig string) shell {
	config := filepath.Join(t.TempDir(), "gitconfig")
	gitConfig += "[user]\nname = test\nemail = test@example.com\n[safe]\ndirectory = *\n"
	harness.Must(t, os.WriteFile(config, []byte(gitConfig), 0o600))
	return shell{t, t.TempDir(), []string{"GIT_CONFIG_GLOBAL=" + config, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file"}}
}

func (s shell) run(argv ...string) string {
	s.t.Helper()
	var stderr strings.Builder
	cmd := harness.Command(argv...)
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, append(cmd.Env, s.env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s%s", strings.Join(argv, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// taggedRepository commits the checkout's files, as they are now, to a new
// repository. The checkout's own history, tags and remotes play no part.
func taggedRepository(t *testing.T) shell {
	repository := newShell(t, "")
	repository.run("git", "init", "--quiet")
	repository.run("git", "--git-dir", filepath.Join(repository.dir, ".git"), "--work-tree", harness.Root(t), "add", "--all")
	repository.run("git", "commit", "--quiet", "--message", "Release")
	repository.run("git", "tag", version)
	repository.run("git", "reset", "--quiet", "--hard")
	return repository
}

func expectWorkingRelease(t *testing.T, program string) {
	t.Helper()
	harness.Exec(t, program, "version").Expect(0, "autoetcd Version: "+version+"\n")

	port := harness.Ports(t, 3)
	dev := harness.Spawn(t, "dev", harness.Command(program, "dev", "--dir", t.TempDir(), "--client-port", strconv.Itoa(port)))
	dev.AwaitLog("The cluster is healthy")
	members := []string{harness.Loopback(port + 1), harness.Loopback(port + 11), harness.Loopback(port + 21)}
	harness.Eventually(t, "a healthy status", func() error { return harness.Command(program, "status", "--member", members[0]).Run() })
	harness.Mentions(t, harness.Exec(t, program, "status", "--member", members[0]).Stdout, members...)
	dev.Signal(os.Interrupt)
	dev.Wait().Expect(0)
}
