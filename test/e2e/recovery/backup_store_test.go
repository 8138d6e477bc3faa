package recovery

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

func TestAStoreThatIsGoneIsNeverMadeAgain(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 1)
	h, before := c.Hosts[0], c.AwaitHealthy()
	h.Put("key", "before")
	c.AwaitBackup()
	root := directoryOf(url)
	harness.Must(t, os.Rename(root, root+".away"))
	h.Put("key", "after")
	c.AwaitBackupProblem(root, "not mounted")
	h.Stop().Start()
	c.AwaitBackupProblem(root, "not mounted")
	h.Admin("status").Expect(0, "Backup: has a problem")

	// Were it let, a blank member would found an empty cluster here.
	h.Stop()
	harness.Must(t, os.RemoveAll(filepath.Join(h.Dir, "member")))
	h.Start().AwaitStatus("wait for the store", func(s status.Status) bool { return strings.Contains(s.Reason, "not mounted") })
	c.ExpectNoService()
	harness.Must(t, os.Rename(root+".away", root))
	c.AwaitSuccessor(before)
	c.ExpectKey("key", "before")
}

func TestAStoreThatLosesObjectsIsNamedAndStartsAgain(t *testing.T) {
	t.Parallel()
	for name, pattern := range map[string]string{"everything": "*", "its log": "*/*/log"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, url := startWithBackup(t, 3)
			c.AwaitBackup()
			c.Hosts[0].Put("key", "in no snapshot")
			live := readLive(c.Hosts[0])
			c.AwaitBackup()
			paths, err := filepath.Glob(filepath.Join(directoryOf(url), pattern))
			harness.Must(t, err)
			for _, path := range paths {
				harness.Must(t, os.Rename(path, filepath.Join(t.TempDir(), "gone")))
			}

			c.AwaitBackupProblem(directoryOf(url))
			harness.Eventually(t, "a new backup", func() error { return tryRestore(t, url, "--to-revision", fmt.Sprint(live.revision)) })
			expectRestored(t, url, live)
		})
	}
}

func TestNothingIsShippedUnderAnotherLineagesWitness(t *testing.T) {
	t.Parallel()
	other, otherURL := startWithBackup(t, 1)
	other.AwaitBackup()
	other.Stop()
	expectUntouched := harness.Unchanged(t, directoryOf(otherURL))
	c, _ := startWithBackup(t, 1)
	h := c.Hosts[0].Stop()
	h.Flags = append(h.Flags, "--backup", otherURL)
	h.Start().Put("key", "value")
	c.AwaitBackupProblem("another lineage")
	h.Admin("backup", "now").Expect(1, "another lineage")
	h.Stop()
	expectUntouched()
}

func TestAMemberWithoutTheKeyWritesNothingInClear(t *testing.T) {
	t.Parallel()
	key := newBackupKey(t)
	c, url := startWithBackup(t, 1)
	h := c.Hosts[0]
	h.AwaitStatus("call the backup plain", func(s status.Status) bool { return s.Backup.Encrypted != nil && !*s.Backup.Encrypted })
	keyless := h.Stop().Flags
	h.Flags = slices.Concat(keyless, []string{"--backup-key", key})
	h.Start().AwaitStatus("call the backup encrypted", func(s status.Status) bool { return s.Backup != nil && s.Backup.Encrypted != nil && *s.Backup.Encrypted })
	keyed := h.Stop().Flags
	expectUntouched := harness.Unchanged(t, directoryOf(url))

	h.Flags = keyless
	h.Start().Put("key", "a secret value")
	c.AwaitBackupProblem("is encrypted", "--backup-key")
	h.Admin("backup", "now").Expect(1, "--backup-key")
	h.Stop().Flags = keyed
	expectUntouched()
	live := readLive(h.Start())
	c.AwaitBackup()
	expectRestored(t, url, live, "--backup-key", key)
}

// restamp makes a plain segment what a writer whose clock is off would have stored.
func restamp(t *testing.T, path string, by time.Duration) {
	t.Helper()
	const layout = "20060102T150405.000000000Z"
	stamp := strings.TrimSuffix(path[strings.LastIndex(path, "-")+1:], ".segment")
	when, err := time.Parse(layout, stamp)
	harness.Must(t, err)
	wrong := when.Add(by).Format(layout)
	stored, err := os.ReadFile(path)
	harness.Must(t, err)
	start := bytes.IndexByte(stored, '\n') + 1
	frames, err := zstd.DecodeTo(nil, stored[start:len(stored)-sha256.Size])
	harness.Must(t, err)
	stored = zstd.EncodeTo(stored[:start], bytes.Replace(frames, []byte(stamp), []byte(wrong), 1))
	sum := sha256.Sum256(stored)
	harness.Must(t, os.WriteFile(strings.Replace(path, stamp, wrong, 1), append(stored, sum[:]...), 0o600))
	harness.Must(t, os.Remove(path))
}

func TestARestoreToATimeAfterAClockWasAhead(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 1)
	h := c.Hosts[0]
	c.AwaitBackup()
	h.Put("key", "a day ahead")
	c.AwaitBackup()
	h.Stop()
	segments := slices.DeleteFunc(objectsIn(t, url), func(path string) bool { return !strings.HasSuffix(path, ".segment") })
	restamp(t, segments[len(segments)-1], 24*time.Hour)

	h.Start().Put("key", "wanted")
	wanted := readLive(h)
	c.AwaitBackup()
	moment := time.Now().Format(time.RFC3339Nano)
	h.Put("key", "a mistake")
	c.AwaitBackup()
	expectRestored(t, url, wanted, "--to-time", moment)
}

func TestAnIdleClusterRenewsItsSnapshot(t *testing.T) {
	t.Parallel()
	_, url := startWithBackup(t, 1, "--backup-snapshot-every=1s")
	harness.Eventually(t, "three snapshots", func() error {
		if paths, _ := filepath.Glob(filepath.Join(directoryOf(url), "*/*/snapshots/*")); len(paths) < 3 {
			return fmt.Errorf("there are %d", len(paths))
		}
		return nil
	})
}

func TestASecondClusterInTheStoreIsNamedByBoth(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 1)
	c.Hosts[0].Put("key", "shared")
	c.AwaitBackup()
	rehearsal := harness.NewCluster(t, 1, "--backup", url)
	rehearsal.Hosts[0].Start().AwaitState(status.NoQuorum)
	rehearsal.Hosts[0].Admin("recover", "--yes").Expect(0)
	rehearsal.Hosts[0].Put("key", "rehearsed")
	rehearsal.AwaitBackup()
	c.Hosts[0].Put("key", "real")
	c.AwaitBackup()

	c.AwaitBackupProblem("another cluster", rehearsal.Hosts[0].Address())
	rehearsal.AwaitBackupProblem("another cluster", c.Hosts[0].Address())
	expectNoRestore(t, url, nil, "branched", "--cluster-id")
	expectRestored(t, url, readLive(c.Hosts[0]), "--cluster-id", c.Hosts[0].Status().ClusterID)
}
