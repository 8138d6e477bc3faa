package recovery

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

// startWithBackup returns a healthy cluster that backs up to a shared directory.
func startWithBackup(t *testing.T, size int, flags ...string) (c *harness.Cluster, url string) {
	t.Helper()
	// The link lets breakStore work in one step.
	link := filepath.Join(t.TempDir(), "link")
	harness.Must(t, os.Symlink(t.TempDir(), link))
	url = "file://" + filepath.Join(link, "backup")
	return harness.StartCluster(t, size, append(flags, "--backup", url, recoverSoon)...), url
}

func directoryOf(url string) string { return strings.TrimPrefix(url, "file://") }

// objectsIn returns the paths of a backup's files, sorted.
func objectsIn(t *testing.T, url string) []string {
	t.Helper()
	var paths []string
	harness.Must(t, filepath.WalkDir(directoryOf(url), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// breakStore puts a file on the way to the store's directory, which stops root too.
// The path is never merely missing, which a wiped member would take for a new store.
func breakStore(t *testing.T, url string) (mend func()) {
	t.Helper()
	link := filepath.Dir(directoryOf(url))
	target, err := os.Readlink(link)
	harness.Must(t, err)
	harness.WriteFile(t, link, "not a directory")
	return func() {
		harness.Must(t, os.Symlink(target, link+".new"))
		harness.Must(t, os.Rename(link+".new", link))
	}
}

func newBackupKey(t *testing.T) string {
	t.Helper()
	identity, err := age.GenerateX25519Identity()
	harness.Must(t, err)
	return harness.WriteFile(t, filepath.Join(t.TempDir(), "key"), "# a comment, as age-keygen writes\n"+identity.String()+"\n")
}

func TestEveryDiskLostComesBackFromADirectory(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 3, "--bcrypt-cost=4")
	c.LoseEverything()
	c.AwaitBackup()
	harness.Run(t, "backup", "verify", "--backup", url).Expect(0)
}

func TestEachHostCanHaveABackupDirectoryOfItsOwn(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, recoverSoon)
	urls := map[*harness.Host]string{}
	for _, h := range c.Hosts {
		urls[h] = "file://" + t.TempDir()
		h.Flags = append(h.Flags, "--backup", urls[h])
	}
	c.Start()
	before := c.AwaitHealthy()
	c.Hosts[0].Put("key", "value")
	revision := c.Hosts[0].Get("key").Header.GetRevision()
	for _, url := range urls {
		harness.Eventually(t, "a whole backup in "+url, func() error {
			return tryRestore(t, url, "--to-revision", fmt.Sprint(revision))
		})
	}
	c.Kill()
	c.Wipe()
	for _, h := range c.Hosts[:2] {
		harness.Must(t, os.RemoveAll(directoryOf(urls[h])))
	}

	c.Start()
	c.AwaitSuccessor(before)
	c.ExpectKey("key", "value")
}

func TestTheBackupCatchesUpAfterAStoreOutage(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 3)
	c.Hosts[0].Put("key", "before")
	shipped := c.AwaitBackup()
	mend := breakStore(t, url)
	writer := c.StartWriter()
	for _, h := range c.Hosts {
		h.AwaitStatus("show the lag", func(s status.Status) bool {
			return s.Backup != nil && s.Backup.Revision == shipped && s.Backup.AgeSeconds > 2
		})
	}
	c.Leader().AwaitStatus("warn of the store", harness.WarnsOf("backup", "not a directory"))
	writer.AwaitProgress()
	writer.Stop()
	during := readLive(c.Hosts[0])
	c.Hosts[0].Put("key", "after")

	mend()
	c.AwaitBackup()
	expectRestored(t, url, during, "--to-revision", fmt.Sprint(during.revision))
	harness.Run(t, "backup", "verify", "--backup", url).Expect(0)
}

func TestHistoryCompactedBeforeItIsShippedIsAReportedGap(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 1)
	h := c.Hosts[0]
	h.Put("key", "shipped")
	shipped := c.AwaitBackup()
	h.Stop()
	flags := h.Flags
	h.Flags = nil
	h.Start()
	for i := range 5 {
		h.Put("key", fmt.Sprint("never shipped ", i))
	}
	live := readLive(h)
	_, err := c.Client().Compact(t.Context(), live.revision)
	harness.Must(t, err)
	h.Stop().Flags = flags

	h.Start().AwaitStatus("report the gap", harness.WarnsOf("gap"))
	c.AwaitBackup()
	expectRestored(t, url, live)
	expectNoRestore(t, url, []string{"--to-revision", fmt.Sprint(shipped + 2)}, fmt.Sprint(shipped))
}

func TestBlankHostsWaitForAStoreThatIsDown(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 1)
	h, before := c.Hosts[0], c.AwaitHealthy()
	h.Put("key", "value")
	c.AwaitBackup()
	h.Stop()
	mend := breakStore(t, url)
	c.ExpectKey("key", "value", h.Start()) // A member with data needs no store.

	h.Stop().Wipe().Start().AwaitStatus("name the store", func(s status.Status) bool {
		return strings.Contains(s.Reason, directoryOf(url))
	})
	c.ExpectNoService()
	mend()
	c.AwaitSuccessor(before)
	c.ExpectKey("key", "value")
}

// gardener/etcd-backup-restore#864
func TestABlankHostNeverRestoresAlone(t *testing.T) {
	t.Parallel()
	c, _ := startWithBackup(t, 3)
	before := c.AwaitHealthy()
	c.Hosts[0].Put("key", "value")
	c.AwaitBackup()
	blank := c.Hosts[0].Kill().Wipe()
	rest := c.Running()
	for _, h := range rest {
		h.Freeze()
	}

	blank.Start()
	c.ExpectNoService(blank)
	harness.ExpectNoData(t, blank)
	for _, h := range rest {
		h.Thaw()
	}
	harness.ExpectRenewed(t, before, c.AwaitHealthy(), blank)
	c.ExpectKey("key", "value")
}

func TestAnEncryptedBackupNeedsItsKey(t *testing.T) {
	t.Parallel()
	key, wrong := newBackupKey(t), newBackupKey(t)
	c, url := startWithBackup(t, 1, "--backup-key", key)
	h, before := c.Hosts[0], c.AwaitHealthy()
	h.Put("key", "a secret value")
	live := readLive(h)
	c.AwaitBackup()
	h.Stop().Wipe()
	expectRestored(t, url, live, "--backup-key", key)
	expectNoRestore(t, url, nil, "--backup-key")
	expectNoRestore(t, url, []string{"--backup-key", wrong}, "key")
	harness.Run(t, "backup", "verify", "--backup", url, "--backup-key", wrong).Expect(1, "key")

	h.Flags = append(h.Flags, "--backup-key", wrong)
	h.Start().Process.AwaitLog("--backup-key")
	c.ExpectNoService()
	h.Flags = append(h.Flags, "--backup-key", key)
	h.Stop().Start()
	c.AwaitSuccessor(before)
	c.ExpectKey("key", "a secret value")
}

func TestTheClusterFindsDamageInItsBackupAndReplacesIt(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 1, "--backup-verify-every=1s")
	h := c.Hosts[0]
	c.AwaitBackup()
	for _, path := range objectsIn(t, url) {
		if strings.Contains(strings.TrimPrefix(path, directoryOf(url)), "snapshot") {
			harness.Must(t, os.Truncate(path, 100))
		}
	}

	h.AwaitStatus("warn of the damage", harness.WarnsOf("backup", "verif"))
	live := readLive(h)
	harness.Eventually(t, "a sound snapshot", func() error { return tryRestore(t, url) })
	expectRestored(t, url, live)
}

func TestAnotherClustersStoreIsLeftAlone(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 1, "--cluster", "first")
	c.AwaitBackup()
	c.Stop()
	expectUntouched := harness.Unchanged(t, directoryOf(url))

	other := harness.NewCluster(t, 1, "--cluster", "second", "--backup", url, recoverSoon)
	other.Hosts[0].Start().AwaitStatus("name both clusters", func(s status.Status) bool {
		return strings.Contains(s.Reason, "first") && strings.Contains(s.Reason, "second")
	})
	other.ExpectNoService()
	expectUntouched()
}

func TestBackupNowAndAnIdleCluster(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 3)
	follower := c.Others(c.Leader())[0]
	follower.Put("key", "value")
	live := readLive(follower)
	follower.Admin("backup", "now").Expect(0, fmt.Sprint("revision ", live.revision))
	expectRestored(t, url, live)
	harness.Run(t, "backup", "list", "--backup", url).Expect(0, fmt.Sprint(live.revision))

	// The log may trail the snapshot by one flush; after that, nothing is written.
	count, since := 0, time.Now()
	harness.Eventually(t, "the store to come to rest", func() error {
		if now := len(objectsIn(t, url)); now != count {
			count, since = now, time.Now()
		}
		if time.Since(since) < 3*time.Second {
			return fmt.Errorf("it has just grown to %d objects", count)
		}
		return nil
	})
	follower.AwaitStatus("call an idle backup fresh", func(s status.Status) bool { return s.Backup.AgeSeconds < 2 })
}
