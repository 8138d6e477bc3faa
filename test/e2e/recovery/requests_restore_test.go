package recovery

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

// These tests hold `restore` to its three outcomes.

// snapshotWith returns a snapshot file in which "key" has the value. The cluster is left with "present".
func snapshotWith(t *testing.T, h *harness.Host, value string) string {
	t.Helper()
	h.Put("key", value)
	path := filepath.Join(t.TempDir(), "snapshot.db")
	harness.Run(t, "etcdctl", "--endpoints", h.ClientURL(), "snapshot", "save", path).Expect(0)
	h.Put("key", "present")
	return path
}

// expectNoLateEffect checks that the cluster is as it was, and stays so for longer than a restore takes.
func expectNoLateEffect(t *testing.T, c *harness.Cluster, before harness.Identity) {
	t.Helper()
	harness.Throughout(t, 3*time.Second, "the same cluster", func() error {
		if now := c.AwaitHealthy(); !now.Equal(before) {
			return fmt.Errorf("%+v has become %+v", before, now)
		}
		return nil
	})
	c.ExpectKey("key", "present")
	c.ExpectNothingSetAside()
}

func TestARestoreIsRefusedIfAnotherEndsAtItsPrompt(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1)
	h := c.Hosts[0]
	first, second := snapshotWith(t, h, "first"), snapshotWith(t, h, "second")
	question := h.Ask("restore", "--backup", first)
	done := h.Admin("restore", "--backup", second, "--yes").Expect(harness.Done)

	question.Confirm().Wait().Expect(harness.Refused)
	c.AwaitRequest(done)
	c.ExpectKey("key", "second")
}

func TestOfTwoRestoresAtOnceAtMostOneIsDone(t *testing.T) {
	t.Parallel()
	for name, between := range map[string]func(second *harness.Host){
		"together":                     func(*harness.Host) {},
		"while the first is under way": func(second *harness.Host) { second.Process.AwaitLog("stop etcd") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.StartCluster(t, 3)
			before, a, b := c.AwaitHealthy(), c.Hosts[0], c.Hosts[2]
			ofA, ofB := snapshotWith(t, a, a.Name), snapshotWith(t, b, b.Name)
			first, second := a.Ask("restore", "--backup", ofA), b.Ask("restore", "--backup", ofB)
			first.Confirm()
			between(b)
			second.Confirm()

			results := map[*harness.Host]harness.Result{a: first.Wait(), b: second.Wait()}
			winner, loser := a, b
			if results[a].Code != harness.Done {
				winner, loser = b, a
			}
			results[loser].Expect(harness.Refused)
			if results[winner].Code == harness.Refused && name == "together" {
				expectNoLateEffect(t, c, before)
				return
			}
			c.AwaitRequest(results[winner].Expect(harness.Done))
			c.ExpectKey("key", winner.Name)
		})
	}
}

// uploadAndPause leaves a restore between its upload and its request, until resume is closed.
func uploadAndPause(t *testing.T, h *harness.Host, snapshot string) (command *harness.Process, resume chan struct{}) {
	t.Helper()
	uploaded, resume := make(chan struct{}), make(chan struct{})
	paused := sync.OnceFunc(func() { close(uploaded) })
	command = h.Relayed(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		paused()
		select {
		case <-resume:
			pass.ServeHTTP(w, r)
		case <-t.Context().Done():
		}
	}).StartAdmin("restore", "--backup", snapshot, "--yes")
	select {
	case <-uploaded:
	case <-time.After(harness.Patience):
		t.Fatal("the command has uploaded nothing")
	}
	return command, resume
}

func TestARestoreUsesItsOwnUpload(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1)
	h := c.Hosts[0]
	ofFirst, ofSecond := snapshotWith(t, h, "first"), snapshotWith(t, h, "second")
	first, resume := uploadAndPause(t, h, ofFirst)
	second, _ := uploadAndPause(t, h, ofSecond)
	second.Kill()

	close(resume)
	result := first.Wait().Expect(harness.Done)
	c.ExpectKey("key", "first")
	c.AwaitRequest(result)
}

func TestARestoreThatAStalledFollowerRefusesNeverTakesEffect(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	before, followers := c.AwaitHealthy(), c.Others(c.Leader())
	asked, stalled := followers[0], followers[1]
	command, resume := uploadAndPause(t, asked, snapshotWith(t, asked, "restored"))
	stalled.Freeze()
	close(resume)
	command.Wait().Expect(harness.Refused, stalled.Address())

	stalled.Thaw()
	expectNoLateEffect(t, c, before)
}

func TestARestoreThatLosesContactSaysThatItsOutcomeIsUnknown(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1)
	h := c.Hosts[0]
	losesAnswers := h.Relayed(func(_ http.ResponseWriter, r *http.Request, pass http.Handler) {
		pass.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	})
	result := losesAnswers.Admin("restore", "--backup", snapshotWith(t, h, "restored"), "--yes").Expect(harness.Unknown)
	c.AwaitRequest(result)
	c.ExpectKey("key", "restored")
}

func TestASecondRestoreBringsBackEveryWriteOfABusyCluster(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 3)
	c.Hosts[0].Put("key", "early")
	early, asked := c.AwaitBackup(), c.Leader()
	writers := make([]*harness.Writer, 6)
	for i := range writers {
		writers[i] = c.StartWriter(c.Hosts[i%len(c.Hosts)])
	}
	asked.Admin("restore", "--backup", url, "--to-revision", fmt.Sprint(early), "--yes").Expect(harness.Done)
	var undone []harness.Write
	var last int64
	for _, w := range writers {
		w.Stop()
		for _, put := range w.Acknowledged() {
			if put.Revision < harness.RevisionLeap {
				undone, last = append(undone, put), max(last, put.Revision)
			}
		}
	}
	c.AwaitHealthy()

	asked.Admin("restore", "--backup", url, "--to-revision", fmt.Sprint(last), "--yes").Expect(harness.Done)
	live := readLive(asked)
	if lost := slices.DeleteFunc(undone, func(put harness.Write) bool { return live.keys[put.Key].value == put.Value }); len(lost) > 0 {
		t.Fatalf("%d acknowledged writes have not come back: %v", len(lost), lost)
	}
}

func TestARestoreKeepsToTheMembersOwnLineage(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 1)
	other, otherURL := startWithBackup(t, 1)
	h, foreign := c.Hosts[0], other.AwaitHealthy().Lineage
	h.Put("key", "own")
	c.AwaitBackup()
	other.Hosts[0].Put("key", "foreign")
	other.AwaitBackup()
	other.Stop()
	harness.Must(t, os.CopyFS(filepath.Join(directoryOf(url), foreign), os.DirFS(filepath.Join(directoryOf(otherURL), foreign))))
	restore := []string{"restore", "--backup", url, "--to-time", time.Now().Format(time.RFC3339Nano), "--yes"}

	h.Admin(restore...).Expect(harness.Done)
	c.ExpectKey("key", "own")
	h.Admin(append(restore, "--lineage", foreign)...).Expect(harness.Done)
	c.ExpectKey("key", "foreign")
}

func TestTheOutputFormatOfStatusDoesNotRedirectARestore(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1)
	h := c.Hosts[0]
	cmd := harness.Command(harness.Binary(t), "restore", "--backup", snapshotWith(t, h, "restored"), "--yes")
	cmd.Env, cmd.Dir = append(cmd.Env, "AUTOETCD_OUTPUT=json", "AUTOETCD_MEMBER="+h.Address()), t.TempDir()
	expectNoFile := harness.Unchanged(t, cmd.Dir)
	harness.Spawn(t, "command", cmd).Wait().Expect(harness.Done)
	c.ExpectKey("key", "restored")
	expectNoFile()
}

func TestADryRunOfRestoreChangesNothing(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1)
	before, h := c.AwaitHealthy(), c.Hosts[0]
	snapshot := snapshotWith(t, h, "restored")
	h.Admin("restore", "--backup", snapshot, "--dry-run").Expect(0, h.Address())
	h.Admin("restore", "--backup", snapshot, "--dry-run", "--yes").Expect(0)
	expectNoLateEffect(t, c, before)
	if s := h.AwaitState(status.Healthy); s.RequestID != "" {
		t.Fatalf("its status names the request %s", s.RequestID)
	}
}
