package inventory

import (
	"fmt"
	"testing"

	"github.com/autoetcd/autoetcd/internal/model"
)

func TestAKeyCountsUnderItsPrefix(t *testing.T) {
	for _, c := range []struct {
		prefix    string
		depth     int
		key, want string
	}{
		{"", 2, "/registry/pods/default/web", "/registry/pods/"},
		{"", 1, "/registry/pods/default/web", "/registry/"},
		{"", 2, "by-dev/meta/x/y", "by-dev/meta/"},
		{"", 2, "/apisix/routes", "/apisix/"},
		{"", 2, "/top", "/"},
		{"", 2, "flat", ""},
		{"", 0, "/a/b", ""},
		{"/registry/", 2, "/registry/pods/default/web", "/registry/pods/default/"},
		{"/registry", 1, "/registry/pods/default/web", "/registry/pods/"},
		{"/reg", 1, "/registry/pods/web", "/registry/"},
	} {
		tally := NewTally(model.UsageQuery{Prefix: []byte(c.prefix), Depth: c.depth})
		tally.Note([]byte(c.key), 1, false, false)
		if got := string(tally.Usage().Largest[0].Prefix); got != c.want {
			t.Errorf("%+v counts under %q", c, got)
		}
	}
}

func TestTooManyPrefixesAreToldApartLessDeeply(t *testing.T) {
	tally := NewTally(model.UsageQuery{Depth: 3})
	for i := range 2 * maxPrefixes {
		tally.Note(fmt.Appendf(nil, "/many/%06d/a/b", i), 4, false, false)
	}
	tally.Note([]byte("/z/y/x/w"), 1<<20, false, false)
	tally.Note([]byte("/z/y/x/w"), 0, true, true)
	usage := tally.Usage()
	got := fmt.Sprintf("%d %d %s %d, %s %d %d %d", usage.Depth, usage.Prefixes, usage.Largest[0].Prefix, usage.Hottest[0].HistoryBytes,
		usage.Largest[1].Prefix, usage.Largest[1].Keys, usage.Largest[1].LiveBytes, usage.Largest[1].HistoryBytes)
	if want := "1 2 /z/ 1048592, /many/ 40000 800000 0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
