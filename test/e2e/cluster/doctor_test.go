package cluster

import (
	"encoding/json"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/internal/ops/doctor"
	"github.com/autoetcd/autoetcd/test/harness"
)

// examine runs doctor with the host's flags, and returns the findings by check.
func examine(t *testing.T, h *harness.Host) map[string][]doctor.Finding {
	t.Helper()
	argv := append(h.CommandLine(), "-o", "json")
	argv[slices.Index(argv, "run")] = "doctor"
	result := harness.Exec(t, argv...)
	var report doctor.Report
	harness.Must(t, json.Unmarshal([]byte(result.Stdout), &report))
	if report.OK != (result.Code == 0) {
		t.Fatalf("doctor exits %d after %s", result.Code, result.Output)
	}
	findings := map[string][]doctor.Finding{}
	for _, f := range report.Findings {
		if needsFix := f.Level == doctor.Warn || f.Level == doctor.Fail; needsFix != (f.Fix != "") {
			t.Errorf("%+v has the wrong fix for its level", f)
		}
		findings[f.Check] = append(findings[f.Check], f)
	}
	return findings
}

func expectFinding(t *testing.T, findings []doctor.Finding, level doctor.Level, text string) {
	t.Helper()
	if !slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Level == level && strings.Contains(f.Message, text) }) {
		t.Errorf("no finding is %s with %q: %+v", level, text, findings)
	}
}

func TestDoctorBeforeTheFirstStart(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2)
	h := c.Hosts[0]
	unchanged := harness.Unchanged(t, filepath.Dir(h.Dir))
	findings := examine(t, h)
	unchanged()
	expectFinding(t, findings["port"], doctor.OK, h.Address()+" is free")
	expectFinding(t, findings["reach"], doctor.Note, c.Hosts[1].Address()+" is not started yet")
	if len(findings["fsync"]) != 1 || len(findings["space"]) != 1 {
		t.Errorf("the disk is not measured: %+v", findings)
	}

	squatter, err := net.Listen("tcp", h.Address())
	harness.Must(t, err)
	defer squatter.Close()
	harness.WriteFile(t, h.Dir, "a file")
	findings = examine(t, h)
	expectFinding(t, findings["port"], doctor.Fail, h.Address()+" is in use")
	expectFinding(t, findings["directory"], doctor.Fail, h.Dir)
}

func TestDoctorBesideARunningMember(t *testing.T) {
	t.Parallel()
	ca := filepath.Join(t.TempDir(), "ca")
	harness.Run(t, "pki", "init", "--ca-dir", ca).Expect(0)
	c := harness.StartCluster(t, 3, "--ca-dir", ca)
	h, running, stopped := c.Hosts[0], c.Hosts[1], c.Hosts[2].Stop()
	h.AwaitState("degraded", stopped)
	findings := examine(t, h)
	expectFinding(t, findings["member"], doctor.Warn, "degraded")
	expectFinding(t, findings["port"], doctor.OK, "held by this member")
	expectFinding(t, findings["certificates"], doctor.OK, "valid")
	expectFinding(t, findings["reach"], doctor.OK, running.Address()+" answers")
	expectFinding(t, findings["reach"], doctor.Warn, stopped.Address()+" is not running")

	otherCA := filepath.Join(t.TempDir(), "ca")
	harness.Run(t, "pki", "init", "--ca-dir", otherCA).Expect(0)
	stopped.Flags = []string{"--ca-dir", otherCA}
	expectFinding(t, examine(t, stopped)["reach"], doctor.Fail, running.Address()+" does not talk to this host")
}

func TestDoctorWithoutFlagsChecksThePeersThatItsMemberWaitsFor(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2)
	h, absent := c.Hosts[0].Start(), c.Hosts[1]
	h.AwaitState("waiting", absent)
	command := harness.Command(harness.Binary(t), "doctor")
	command.Env = append(command.Env, "AUTOETCD_DATA_DIR="+h.Dir)
	harness.Mentions(t, harness.Spawn(t, "doctor", command).Wait().Output, absent.Address()+" is not started yet")
}
