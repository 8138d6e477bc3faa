package status

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

// everyMetric has a value for each.
var everyMetric = Status{
	Cluster: "prod", ClusterID: "c1", Lineage: "l1", Generation: 2, Address: "a:2380", State: Degraded,
	Warnings: []string{"one", "two"},
	Backup:   &Backup{Revision: 40, AgeSeconds: 1.5, Problem: "it is not mounted"},
	Members: []Member{
		{Name: "a", Address: "a:2380", ID: "1", Role: Leader, Healthy: true, Version: "v1.2.3", Revision: 41, Lag: new(uint64(7)), DBBytes: 300, DBInUseBytes: 200, QuotaBytes: 900},
		{Name: "b", Address: "b:2380", ID: "2", Role: Voter, QuotaBytes: -1},
	},
	SetAside: []SetAside{{Bytes: 10}, {Bytes: 20}},
	Certificates: []Certificate{
		{Name: "peer", Expires: time.Unix(100, 0), Renews: true},
		{Name: "CA", Expires: time.Unix(300, 0)},
		{Name: "CA", Expires: time.Unix(200, 0)},
		{Name: "CA", Expires: time.Unix(400, 0)},
	},
}

// scrape returns the samples of our own metrics, less their prefix.
func scrape(t *testing.T, s Status) (samples []string) {
	t.Helper()
	var complaints strings.Builder
	reply := httptest.NewRecorder()
	errorLog := slog.NewLogLogger(slog.NewTextHandler(&complaints, nil), slog.LevelWarn)
	metricsHandler(source{status: s}, errorLog).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if reply.Code != http.StatusOK || complaints.Len() > 0 {
		t.Fatalf("the scrape gives %d: %s", reply.Code, &complaints)
	}
	for line := range strings.SplitSeq(reply.Body.String(), "\n") {
		if sample, ours := strings.CutPrefix(line, "autoetcd_"); ours {
			samples = append(samples, sample)
		}
	}
	return samples
}

func expectSamples(t *testing.T, samples []string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !slices.Contains(samples, want) {
			t.Errorf("no sample %s in:\n%s", want, strings.Join(samples, "\n"))
		}
	}
}

func TestMetricsFollowTheStatus(t *testing.T) {
	const a = `{address="a:2380",id="1",member="a"`
	expectSamples(t, scrape(t, everyMetric),
		`cluster_info{cluster_id="c1",cluster_name="prod",lineage="l1"} 1`,
		"member_info"+a+`,role="leader",version="v1.2.3"} 1`,
		"member_healthy"+a+"} 1", `member_healthy{address="b:2380",id="2",member="b"} 0`,
		"member_lag_entries"+a+"} 7", "member_revision"+a+"} 41",
		"member_db_bytes"+a+"} 300", "member_db_in_use_bytes"+a+"} 200", "member_quota_bytes"+a+"} 900",
		"backup_age_seconds 1.5", "backup_revision 40", "backup_problem 1", "warnings 2", "set_aside_directories 2", "set_aside_bytes 30",
		`certificate_expiry_timestamp_seconds{certificate="peer",renews="true"} 100`,
		`certificate_expiry_timestamp_seconds{certificate="CA",renews="false"} 200`,
	)
}

func TestMetricsLeaveOutWhatIsUnknown(t *testing.T) {
	unknown := regexp.MustCompile(`^(backup|certificate|member_(lag|revision|db|quota))`)
	for _, sample := range scrape(t, Status{Members: everyMetric.Members[1:]}) {
		if unknown.MatchString(sample) {
			t.Errorf("%s is made up", sample)
		}
	}
}

func TestMetricsSurviveOddNames(t *testing.T) {
	for name, label := range map[string]string{
		"":                         "",
		"Zoë <script>":             "Zoë <script>",
		"a\xff\xfeb":               "a��b",
		"a\x00\n\x1b":              "a���",
		`"} 1 \`:                   `\"} 1 \\`,
		strings.Repeat("é", 1<<16): strings.Repeat("é", maxLabelRunes),
	} {
		m := Member{Name: name, Address: "a", ID: "1", Role: name, Version: name, Healthy: true}
		namesake := Member{Name: name, Address: "a", ID: "2"}
		s := Status{Cluster: name, Members: []Member{m, m, namesake}, Certificates: []Certificate{{Name: name}, {Name: name}}}
		expectSamples(t, scrape(t, s),
			`member_healthy{address="a",id="1",member="`+label+`"} 1`, `member_healthy{address="a",id="2",member="`+label+`"} 0`)
	}
}

func TestAnActionFailsOnlyWhileThisHostRetriesIt(t *testing.T) {
	const retrying = "cannot defrag: disk full"
	failed := model.Decision{Address: "here", Action: "defrag", Error: "disk full"}
	for name, c := range map[string]struct {
		reason    string
		decisions []model.Decision
		want      string
	}{
		"retried":              {retrying, []model.Decision{failed, {Address: "there"}}, "1"},
		"no longer due":        {"all 3 voters are ready", []model.Decision{failed}, "0"},
		"followed by another":  {retrying, []model.Decision{failed, {Address: "here"}}, "0"},
		"on another host":      {retrying, []model.Decision{{Address: "there", Error: "disk full"}}, "0"},
		"nothing yet was done": {"", nil, "0"},
	} {
		t.Run(name, func(t *testing.T) {
			expectSamples(t, scrape(t, Status{Address: "here", Reason: c.reason, Decisions: c.decisions}), "action_failing "+c.want)
		})
	}
}

func TestTheManualListsEveryMetric(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	var listed, served []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(autoetcd_\\w+)` \\|").FindAllSubmatch(manual, -1) {
		listed = append(listed, string(row[1]))
	}
	families, err := gaugesOf(everyMetric).Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		served = append(served, family.GetName())
	}
	if slices.Sort(listed); !slices.Equal(listed, served) {
		t.Errorf("docs/monitoring.md lists\n%v\nbut a host serves\n%v", listed, served)
	}
}
