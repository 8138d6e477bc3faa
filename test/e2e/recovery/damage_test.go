package recovery

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

const (
	markedKeys = 40
	// marked is the value of the middle key, by which it is found in files.
	marked, changed = "the marked value", "the broken value"
)

func markedKey(i int) string { return fmt.Sprintf("/marked/%02d", i) }

func markedValue(i int) string {
	if i == markedKeys/2 {
		return marked
	}
	return fmt.Sprintf("%500d", i) // The keys fill several pages.
}

// startMarked returns a healthy cluster whose members all hold the marked keys.
func startMarked(t *testing.T, size int, flags ...string) (*harness.Cluster, harness.Identity) {
	t.Helper()
	c := harness.StartCluster(t, size, flags...)
	c.Hosts[0].Await("put the keys", func(ctx context.Context, client *clientv3.Client) (err error) {
		for i := 0; i < markedKeys && err == nil; i++ {
			_, err = client.Put(ctx, markedKey(i), markedValue(i))
		}
		return err
	})
	expectMarked(t, c)
	return c, c.AwaitHealthy()
}

func expectMarked(t *testing.T, c *harness.Cluster) {
	t.Helper()
	for _, h := range c.Running() {
		found := h.Get("/marked/", clientv3.WithPrefix()).Kvs
		if len(found) != markedKeys {
			t.Fatalf("%s has %d of %d keys", h, len(found), markedKeys)
		}
		for i, kv := range found {
			if string(kv.Value) != markedValue(i) {
				t.Fatalf("%s has %q for %s", h, kv.Value, kv.Key)
			}
		}
	}
}

// expectReplaced checks that a host, and no other, keeps its old data aside and returns as a new member.
func expectReplaced(t *testing.T, c *harness.Cluster, before harness.Identity, h *harness.Host) {
	t.Helper()
	h.AwaitStatus("set its data aside", func(s status.Status) bool { return len(s.SetAside) > 0 })
	harness.ExpectRenewed(t, before, c.AwaitHealthy(), h)
	expectMarked(t, c)
	c.ExpectNothingSetAside(c.Others(h)...)
}

// A harm damages a stopped host's files.
type harm func(*testing.T, *harness.Host)

const dbFile, walFiles = "snap/db", "wal/*.wal"

func memberFiles(t *testing.T, h *harness.Host, pattern string) []string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(h.Dir, "member", pattern))
	if len(paths) == 0 {
		t.Fatalf("%s has no %s", h, pattern)
	}
	return paths
}

func deleting(pattern string) harm {
	return func(t *testing.T, h *harness.Host) {
		for _, path := range memberFiles(t, h, pattern) {
			harness.Must(t, os.RemoveAll(path))
		}
	}
}

// editing rewrites a file. The edit is told where the marked value first occurs.
func editing(pattern string, edit func(data []byte, mark int) []byte) harm {
	return func(t *testing.T, h *harness.Host) {
		path := memberFiles(t, h, pattern)[0]
		data, err := os.ReadFile(path)
		harness.Must(t, err)
		mark := bytes.Index(data, []byte(marked))
		if mark < 0 {
			t.Fatalf("the marked value is not in %s", path)
		}
		harness.Must(t, os.WriteFile(path, edit(data, mark), 0o600))
	}
}

func scribble(data []byte, from, to int) []byte {
	copy(data[from:to], bytes.Repeat([]byte{0xa5}, to-from))
	return data
}

func changeValue(data []byte, _ int) []byte {
	return bytes.ReplaceAll(data, []byte(marked), []byte(changed))
}

func cutAtMark(data []byte, mark int) []byte { return data[:mark] }

var pageSize = os.Getpagesize()

// harms are those that show in one member's own files.
var harms = map[string]harm{
	"db meta pages overwritten": editing(dbFile, func(db []byte, _ int) []byte { return scribble(db, 0, 2*pageSize) }),
	"db data pages overwritten": editing(dbFile, func(db []byte, _ int) []byte { return scribble(db, 2*pageSize, len(db)) }),
	"one db page overwritten": editing(dbFile, func(db []byte, mark int) []byte {
		// The file also holds stale copies of the page.
		for ; mark >= 0; mark = bytes.Index(db, []byte(marked)) {
			page := mark - mark%pageSize
			scribble(db, page, page+pageSize)
		}
		return db
	}),
	"db truncated":          editing(dbFile, func(db []byte, _ int) []byte { return db[:4*pageSize] }),
	"db deleted":            deleting(dbFile),
	"WAL bytes overwritten": editing(walFiles, changeValue),
	"WAL truncated":         editing(walFiles, cutAtMark),
	"WAL deleted":           deleting("wal"),
}

func TestADamagedMemberIsReplaced(t *testing.T) {
	t.Parallel()
	for name, damage := range harms {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, before := startMarked(t, 3)
			writer := c.StartWriter()
			h := c.Others(c.Leader())[0].Stop()
			damage(t, h)
			expectReplaced(t, c, before, h.Start())
			writer.Verify()
		})
	}
}

func TestALoneDamagedMemberIsLeftUntouched(t *testing.T) {
	t.Parallel()
	for name, damage := range harms {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, _ := startMarked(t, 1)
			h := c.Hosts[0].Stop()
			damage(t, h)
			expectUntouched := harness.Unchanged(t, filepath.Join(h.Dir, "member"))
			harness.Mentions(t, h.Start().AwaitState(status.Damaged).Next, "restore")
			harness.ExpectProbe(t, h, "/livez", http.StatusOK)
			harness.ExpectProbe(t, h, "/readyz", http.StatusServiceUnavailable)
			c.ExpectNothingSetAside()
			h.Stop()
			expectUntouched()
		})
	}
}

func TestDamagedDataIsKeptUntilTheOthersHoldQuorum(t *testing.T) {
	t.Parallel()
	c, before := startMarked(t, 3)
	c.Stop()
	h := c.Hosts[0]
	harms["db truncated"](t, h)
	expectUntouched := harness.Unchanged(t, filepath.Join(h.Dir, "member"))
	c.Start(h, c.Hosts[1])
	h.AwaitState(status.Damaged)
	c.ExpectNoService()
	expectUntouched()

	c.Start()
	expectReplaced(t, c, before, h)
	expectSetAside(t, h)
}

// A new leader does not know how long the log was, so Raft itself notices nothing.
func TestACutWALHealsUnderANewLeader(t *testing.T) {
	t.Parallel()
	c, before := startMarked(t, 3)
	c.Stop()
	h := c.Hosts[0]
	harms["WAL truncated"](t, h)
	c.Start(c.Hosts[1:]...)
	c.Hosts[1].Put("key", "value")
	h.Start()
	if after := c.AwaitHealthy(); !after.SameCluster(before) {
		t.Fatalf("%+v became %+v", before, after)
	}
	expectMarked(t, c)
	c.ExpectKey("key", "value")
	c.ExpectNothingSetAside(c.Others(h)...)
}

// Its files agree with each other, but lack entries that it has acknowledged.
func TestAMemberWhoseDiskWasRolledBackIsReplaced(t *testing.T) {
	t.Parallel()
	c, before := startMarked(t, 3)
	h := c.Others(c.Leader())[0].Stop()
	older := filepath.Join(t.TempDir(), "older")
	harness.Exec(t, "cp", "-Rp", h.Dir, older).Expect(0)
	h.Start().Put("key", "value")
	h.Put("other key", "value")
	harness.Must(t, os.RemoveAll(h.Stop().Dir))
	harness.Must(t, os.Rename(older, h.Dir))
	expectReplaced(t, c, before, h.Start())
	c.ExpectKey("key", "value")
}

func TestAFollowerWithAChangedValueIsReplaced(t *testing.T) {
	t.Parallel()
	c, before := startMarked(t, 3)
	writer := c.StartWriter()
	h := c.Others(c.Leader())[0].Stop()
	editing(dbFile, changeValue)(t, h)
	expectReplaced(t, c, before, h.Start())
	writer.Verify()
}

func TestALeaderWithAChangedValueIsReplaced(t *testing.T) {
	t.Parallel()
	c, before := startMarked(t, 3)
	c.Stop()
	h, other := c.Hosts[0], c.Hosts[1]
	editing(dbFile, changeValue)(t, h)
	// Two members cannot tell which is wrong, so there is time to make it lead.
	c.Start(h, other)
	c.ExpectKey(markedKey(markedKeys/2), changed, h)
	id, err := strconv.ParseUint(before.Voters[h], 16, 64)
	harness.Must(t, err)
	harness.Eventually(t, "the damaged member to lead", func() error {
		return c.Leader().Try(5*time.Second, func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.MoveLeader(ctx, id)
			return err
		})
	})

	c.Start()
	expectReplaced(t, c, before, h)
}

// The new member may copy either of the two, and so its hash says nothing of which is wrong.
func TestAMemberAndItsCopyDoNotOutvoteTheThird(t *testing.T) {
	t.Parallel()
	c, _ := startMarked(t, 3)
	c.Stop()
	damaged, sound, wiped := c.Hosts[0], c.Hosts[1], c.Hosts[2]
	editing(dbFile, changeValue)(t, damaged)
	wiped.Wipe()

	c.Start()
	for _, h := range c.Others(wiped) {
		h.AwaitStatus("name the copy", func(s status.Status) bool {
			return strings.Contains(strings.Join(s.Warnings, "\n"), wiped.Address()+" is only a copy of ")
		})
	}
	c.AwaitHealthy()
	c.ExpectKey(markedKey(markedKeys/2), marked, sound)
	c.ExpectNothingSetAside(damaged, sound)
}

func TestAMemberThatACorruptAlarmBlamesIsReplaced(t *testing.T) {
	t.Parallel()
	c, before := startMarked(t, 3)
	leader := c.Leader()
	h := c.Others(leader)[0]
	id, err := strconv.ParseUint(before.Voters[h], 16, 64)
	harness.Must(t, err)
	harness.Must(t, leader.Try(harness.Patience, func(ctx context.Context, client *clientv3.Client) error {
		alarm := &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_CORRUPT, MemberID: id}
		_, err := pb.NewMaintenanceClient(client.ActiveConnection()).Alarm(ctx, alarm)
		return err
	}))
	expectReplaced(t, c, before, h)
	h.Put("key", "value")
	harness.ExpectProbe(t, h, "/health", http.StatusOK)
}

func TestWhatIsNotDamageCostsNoData(t *testing.T) {
	t.Parallel()
	c, before := startMarked(t, 3, "--snapshot-count=10")
	h := c.Others(c.Leader())[0]
	expectWhole := func() {
		t.Helper()
		harness.ExpectSameMembers(t, before, c.AwaitHealthy())
		expectMarked(t, c)
		c.ExpectNothingSetAside()
	}

	// This is all that the kernel's out-of-memory killer does.
	for range 3 {
		pid := h.MemberPID()
		harness.Must(t, syscall.Kill(pid, syscall.SIGKILL))
		harness.AwaitGone(t, pid)
		h.Status()
	}
	expectWhole()

	good := h.Stop().Flags
	h.Flags = []string{"--heartbeat-interval=900", "--election-timeout=1000"}
	harness.ExpectRefusal(t, h, 2, "election-timeout")
	h.Flags = good
	h.Start()
	expectWhole()

	deleting("snap/*.snap")(t, h.Stop())
	h.Start()
	expectWhole()
}
