package status

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

var outage = Status{
	Version: Version, Cluster: "calico", Generation: 2, Name: "a", Address: "192.0.2.1",
	State: Degraded, Reason: "192.0.2.3 is silent", Next: "start it, or run: autoetcd member remove c",
	Warnings: []string{"the database is 90% full"},
	Backup:   &Backup{Revision: 41, AgeSeconds: 75.5, Encrypted: new(true)},
	Members: []Member{
		{Name: "a", Address: "192.0.2.1", ID: "a1", Role: Leader, Healthy: true, ClientURLs: []string{"https://192.0.2.1:2379"}, Version: "v1.1.0", Lag: new(uint64(0)), DBBytes: 20 << 20, QuotaBytes: 2 << 30},
		{Name: "bé", Address: "192.0.2.2", ID: "b2", Role: Voter, Healthy: true, ClientURLs: []string{}, Version: "v1.0.0", Lag: new(uint64(12))},
		{Name: "c", Address: "192.0.2.3", ID: "c3", Role: Voter, Note: "silent for 2m", ClientURLs: []string{}},
		{Name: "d", Address: "192.0.2.40", Role: Spare, Healthy: true, ClientURLs: []string{}},
	},
	SetAside:  []SetAside{{Path: "/data/aside/1", Reason: "torn WAL", Time: noon, Bytes: 64 << 20}},
	Decisions: []model.Decision{{Address: "192.0.2.1", Time: noon, Action: "promote c", Reason: "caught up", Error: "timed out"}},
	Certificates: []Certificate{
		{Name: "member certificate", Expires: noon.Add(20 * time.Hour), Renews: true},
		{Name: "CA", Expires: noon.AddDate(9, 0, 0)},
		{Name: "client certificate", Expires: noon.AddDate(0, 0, -3)},
	},
	Time: noon,
}

const outageText = `degraded: cannot lose any member
192.0.2.3 is silent
Next: start it, or run: autoetcd member remove c

Cluster calico, generation 2, as seen by a (192.0.2.1)

NAME  ADDRESS     ROLE    LAG  VERSION  SIZE               HEALTH
a     192.0.2.1   leader  0    v1.1.0   20 MiB of 2.0 GiB  healthy
bé    192.0.2.2   voter   12   v1.0.0   -                  healthy
c     192.0.2.3   voter   -    -        -                  unhealthy: silent for 2m
d     192.0.2.40  spare   -    -        -                  healthy

Warnings
  the database is 90% full

Backup: revision 41, 1m15s old, encrypted
TLS: the member certificate renews itself, and expires 20 hours from now
TLS: the CA expires on 2035-03-01, 9 years from now
TLS: the client certificate expired 3 days ago

Data set aside
  2026-03-01T12:00:00Z  /data/aside/1 (64 MiB): torn WAL

Latest decisions
  2026-03-01T12:00:00Z  192.0.2.1: promote c (caught up) failed: timed out
`

func render(s Status, colour bool) string {
	var text strings.Builder
	Render(&text, s, colour)
	return text.String()
}

func TestRender(t *testing.T) {
	if got := render(outage, false); got != outageText {
		t.Errorf("got:\n%s", got)
	}
	coloured := render(outage, true)
	if coloured == outageText || regexp.MustCompile("\x1b\\[[0-9;]+m").ReplaceAllString(coloured, "") != outageText {
		t.Errorf("colour must add to the text and change nothing:\n%s", coloured)
	}
}

func TestVerdict(t *testing.T) {
	for want, s := range map[string]Status{
		"healthy: can lose 1 more member\n":  {State: Healthy, CanLose: 1},
		"healthy: can lose 2 more members\n": {State: Healthy, CanLose: 2},
		"no-quorum\n":                        {State: NoQuorum, CanLose: -1},
		"waiting\none\\nline\\x1b[2J\n":      {State: Waiting, Reason: "one\nline\x1b[2J"},
	} {
		if got := render(s, false); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want it to begin %q", got, want)
		}
	}
}

func TestOnlyTheLatestDecisionsAreShown(t *testing.T) {
	var s Status
	for age := range 20 {
		s.Decisions = append(s.Decisions, model.Decision{Time: noon.Add(-time.Duration(age) * time.Hour), Action: fmt.Sprint("step-", age)})
	}
	if got := render(s, false); strings.Count(got, "step-") != shownDecisions || !strings.HasSuffix(got, "step-0\n") {
		t.Errorf("got:\n%s", got)
	}
}

func TestABackupWithAProblemIsNeverCalledCurrent(t *testing.T) {
	var out strings.Builder
	Render(&out, Status{Generation: 2, RequestID: "5f", Members: []Member{{}}, Backup: &Backup{Revision: 41, Problem: "it is not mounted"}}, false)
	for _, want := range []string{"generation 2 (begun by request 5f)", "Backup: has a problem: it is not mounted\n"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}
