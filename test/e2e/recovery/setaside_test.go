package recovery

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/test/harness"
)

func TestSetAsideDataIsListedAndDeletedByName(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1)
	h := c.Hosts[0]
	h.Admin("set-aside").Expect(0, "no set-aside data")
	h.Admin("set-aside", "-o", "json").Expect(0, "[]")
	h.Put("key", "value")
	snapshot := harness.SaveAsRoot(t, h, nil)
	for range 2 {
		h.Admin("restore", "--backup", snapshot, "--yes").Expect(0)
		c.AwaitHealthy()
	}

	var copies []struct {
		Name, Path, Reason string
		Bytes              int64
		Time               time.Time
	}
	harness.Must(t, json.Unmarshal([]byte(h.Admin("set-aside", "-o", "json").Expect(0).Stdout), &copies))
	if len(copies) != 2 || copies[0].Bytes == 0 || copies[0].Reason == "" || time.Since(copies[0].Time) > time.Hour {
		t.Fatalf("two restores have set aside %+v", copies)
	}
	doomed, kept := copies[0], copies[1]
	h.Admin("set-aside").Expect(0, doomed.Name, doomed.Reason, kept.Name, "iB")

	unchanged := harness.Unchanged(t, filepath.Dir(doomed.Path))
	h.Admin("set-aside", "--delete", doomed.Name).Expect(1, "for good", "nothing was changed")
	h.Admin("set-aside", "--delete", "../../member", "--yes").Expect(1, "no set-aside data named")
	h.Admin("set-aside", "--delete", "", "--yes").Expect(2, "--delete")
	h.Admin("set-aside", "-o", "yaml").Expect(2, "text or json")
	c.AdminEnv = []string{"AUTOETCD_DELETE=" + doomed.Name}
	h.Admin("set-aside", "--yes").Expect(0, doomed.Name)
	unchanged()

	h.Admin("set-aside", "--delete", doomed.Name, "--yes").Expect(0, "Deleted")
	if _, err := os.Stat(doomed.Path); !os.IsNotExist(err) {
		t.Errorf("%s is still there: %v", doomed.Path, err)
	}
	if left := h.Status().SetAside; len(left) != 1 || left[0].Path != kept.Path {
		t.Errorf("left: %+v, want %s", left, kept.Path)
	}
	c.ExpectKey("key", "value")
}
