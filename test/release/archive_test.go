//go:build system && linux

package release

import (
	"debug/buildinfo"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

// Only this machine's archive is built, since each other target compiles etcd again.
func TestArchive(t *testing.T) {
	t.Parallel()
	repository, user := taggedRepository(t), newShell(t, "")
	target := runtime.GOOS + "_" + runtime.GOARCH
	repository.run("goreleaser", "check")
	repository.run("make", "release", "TARGETS="+target)

	name := "autoetcd_" + version + "_" + target
	for _, file := range []string{name + ".tar.gz", "checksums.txt"} {
		harness.Must(t, os.Rename(filepath.Join(repository.dir, "dist", "release", file), filepath.Join(user.dir, file)))
	}
	harness.Must(t, os.RemoveAll(repository.dir))
	harness.Mentions(t, user.run("sha256sum", "--check", "checksums.txt"), name+".tar.gz")
	user.run("tar", "-xzf", name+".tar.gz")
	dir := filepath.Join(user.dir, name)

	for title, test := range map[string]func(*testing.T, string){
		"dev and status": func(t *testing.T, dir string) { expectWorkingRelease(t, filepath.Join(dir, "autoetcd")) },
		"licences":       testLicences, "help": testHelp, "completion": testCompletion,
		"unit is valid": testUnitIsValid, "unit's member": testUnitsMember,
	} {
		t.Run(title, func(t *testing.T) { test(t, dir) })
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	harness.Must(t, err)
	return string(text)
}

func testLicences(t *testing.T, dir string) {
	harness.Mentions(t, read(t, dir, "LICENSE"), "Apache License")
	info, err := buildinfo.ReadFile(filepath.Join(dir, "autoetcd"))
	harness.Must(t, err)
	licences := read(t, dir, "THIRD_PARTY_LICENSES.txt")
	names := []string{"Go"}
	for _, linked := range info.Deps {
		names = append(names, linked.Path+" "+linked.Version)
	}
	for _, name := range names {
		if !strings.Contains(licences, "\n"+name+": ") {
			t.Errorf("%s is linked in, but its licence is missing", name)
		}
	}
}

// These commands read --help themselves.
func testHelp(t *testing.T, dir string) {
	for _, command := range []string{"run", "proxy", "etcdctl", "etcdutl"} {
		harness.Exec(t, filepath.Join(dir, "autoetcd"), command, "--help").Expect(0, "Examples:", "  autoetcd "+command+" ")
	}
}

func testCompletion(t *testing.T, dir string) {
	harness.Mentions(t, read(t, dir, "completions", "autoetcd.zsh"), "#compdef autoetcd")
	harness.Mentions(t, read(t, dir, "completions", "autoetcd.fish"), "complete -c autoetcd")
	const pressTab = `
		source /usr/share/bash-completion/bash_completion
		source "$1/completions/autoetcd.bash"
		PATH=$1:$PATH COMP_LINE=$2 COMP_POINT=${#2} COMP_WORDS=($2)
		COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
		__start_autoetcd
		echo "${COMPREPLY[@]}"`
	for typed, want := range map[string]string{
		"reco": "recover", "status -o j": "json", "run --insecure --max": "--max-voters", "etcdctl member li": "list",
		"etcdutl snapshot res": "restore",
	} {
		result := harness.Exec(t, "bash", "-c", pressTab, "bash", dir, "autoetcd "+typed).Expect(0)
		if got := strings.TrimSpace(result.Stdout); got != want {
			t.Errorf("%q completes to %q, want %q:\n%s", typed, got, want, result.Output)
		}
	}
}
