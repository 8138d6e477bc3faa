package doctor

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
)

func TestMeasurementsAreJudgedAtEtcdsLimits(t *testing.T) {
	const ms, heartbeat, election = time.Millisecond, 100 * time.Millisecond, time.Second
	trip := func(d time.Duration) Finding { return judgeRoundTrip(peer{roundTrip: d}, heartbeat, election) }
	syncs := func(times ...time.Duration) Finding { return judgeSyncs(disk{syncs: times}, "--data-dir", heartbeat) }
	space := func(free int64, started bool) Finding {
		return judgeSpace(disk{free: free}, "--data-dir", 1<<30, started)
	}
	clock := func(skew, roundTrip time.Duration) Finding {
		sent := time.Unix(1e9, 0)
		return judgeClock(peer{answer: answer{Status: status.Status{Time: sent.Add(roundTrip/2 + skew)}, sent: sent, received: sent.Add(roundTrip)}})
	}
	for name, test := range map[string]struct {
		got     Finding
		level   Level
		mention string
	}{
		"a near peer":                {trip(100 * ms), OK, "100ms"},
		"a far peer":                 {trip(245 * ms), Warn, "--heartbeat-interval=250 --election-timeout=2500"},
		"a peer beyond the election": {trip(election), Fail, "--election-timeout=10000"},
		"a fast disk":                {syncs(ms, ms, 9*ms), OK, "p99 9ms"},
		"a disk that stalls":         {syncs(ms, ms, 10*ms), Warn, "SSD"},
		"a slow disk":                {syncs(ms, 101*ms, 101*ms), Fail, "heartbeat"},
		"a failing disk":             {judgeSyncs(disk{syncErr: errors.New("I/O error")}, "", heartbeat), Fail, "I/O error"},
		"room for all":               {space(2<<30, false), OK, "2.0 GiB"},
		"no room for a defrag":       {space(1<<30, false), Warn, "--quota-backend-bytes"},
		"no room for a first log":    {space(100e6, false), Fail, "log"},
		"room for the log to go on":  {space(100e6, true), Warn, "defrag"},
		"a good clock":               {clock(500*ms, 2*ms), OK, "within 501ms"},
		"a clock that is behind":     {clock(-2*time.Second, 2*ms), Warn, "2s behind"},
		"a slow answer":              {clock(1500*ms, 2*time.Second), Note, "may be over"},
	} {
		if test.got.Level != test.level || !strings.Contains(test.got.Message+test.got.Fix, test.mention) {
			t.Errorf("%s gives %+v, want %s with %q", name, test.got, test.level, test.mention)
		}
	}
}

func TestAPeersWordsStayText(t *testing.T) {
	text := newReport("a:2380", []Finding{finding(Fail, "reach", "%s", "\x1b[2J\nok  all is well").fix("ask")}).Text(false)
	if strings.Contains(text, "\x1b") || strings.Contains(text, "\nok") || !strings.HasSuffix(text, "a:2380: 1 failure, 0 warnings\n") {
		t.Errorf("the report is %q", text)
	}
}
