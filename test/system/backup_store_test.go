//go:build system && linux

package system

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

func backupIsWell(s status.Status) bool { return s.Backup != nil && s.Backup.Problem == "" }

func TestNoStoreIsMadeUnderAShareThatIsNotMounted(t *testing.T) {
	t.Parallel()
	for name, share := range map[string]string{"another device": smallDisk(t, "32m"), "the same device": t.TempDir()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			point := t.TempDir()
			mount := func() { harness.Must(t, syscall.Mount(share, point, "", syscall.MS_BIND, "")) }
			mount()
			t.Cleanup(func() { _ = syscall.Unmount(point, syscall.MNT_DETACH) })
			c := harness.StartCluster(t, 1, "--backup", "file://"+point)
			h := c.Hosts[0]
			c.AwaitBackup()

			harness.Must(t, syscall.Unmount(point, syscall.MNT_DETACH))
			h.Put("key", "value")
			c.AwaitBackupProblem(point, "not mounted")
			h.Stop().Start()
			c.AwaitBackupProblem(point, "not mounted")
			if made, _ := os.ReadDir(point); len(made) > 0 {
				t.Fatalf("the bare mount point holds %v", made)
			}

			mount()
			revision := c.AwaitBackup()
			h.AwaitStatus("forget the problem", backupIsWell)
			harness.Run(t, "backup", "verify", "--backup", "file://"+point).Expect(0, fmt.Sprint("revision ", revision))
		})
	}
}

func TestAnIdleClusterNoticesAReadOnlyStore(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t, "32m")
	c := harness.StartCluster(t, 3, "--backup", "file://"+disk)
	c.AwaitBackup()
	harness.Eventually(t, "no file to be open for writing", func() error {
		return syscall.Mount("", disk, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, "")
	})
	c.AwaitBackupProblem("read-only")
	harness.Must(t, syscall.Mount("", disk, "", syscall.MS_REMOUNT, ""))
	for _, h := range c.Hosts {
		h.AwaitStatus("forget the problem", backupIsWell)
	}
}

// coldFront stands before an S3 server, and answers for archived objects as S3 does.
type coldFront struct {
	url               string
	written, archived sync.Map
	readOnly          atomic.Bool
}

func newColdFront(t *testing.T, s3 *harness.S3) *coldFront {
	target, err := url.Parse(s3.Endpoint)
	harness.Must(t, err)
	f, pass := &coldFront{}, httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, archived := f.archived.Load(r.URL.Path)
		switch {
		case r.Method == http.MethodGet && archived:
			http.Error(w, "<Error><Code>InvalidObjectState</Code></Error>", http.StatusForbidden)
			return
		case r.Method == http.MethodPut && f.readOnly.Load():
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
			return
		case r.Method == http.MethodPut:
			f.written.Store(r.URL.Path, true)
			f.archived.Delete(r.URL.Path)
		}
		pass.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	f.url = strings.Replace(s3.URL, s3.Endpoint, server.URL, 1)
	return f
}

func (f *coldFront) archive(suffix string) {
	for path := range f.written.Range {
		if strings.HasSuffix(path.(string), suffix) {
			f.archived.Store(path, true)
		}
	}
}

func TestAnArchivedOrReadOnlyBucketIsNamed(t *testing.T) {
	t.Parallel()
	s3 := harness.StartS3(t)
	front := newColdFront(t, s3)
	c := harness.NewCluster(t, 1, "--backup", front.url)
	h := c.Hosts[0]
	c.AdminEnv, h.Env = s3.Env, s3.Env
	h.Start().Put("key", "value")
	expectRestorable := func() {
		revision := fmt.Sprint(c.AwaitBackup())
		harness.Eventually(t, "a backup that restores", func() error {
			cmd := harness.Command(harness.Binary(t), "restore", "--backup", front.url, "--to-revision", revision, "--output", t.TempDir()+"/db")
			cmd.Env = append(cmd.Env, s3.Env...)
			if result := harness.Spawn(t, "command", cmd).Wait(); result.Code != 0 {
				return fmt.Errorf("it says %s", result.Output)
			}
			return nil
		})
	}
	expectRestorable()

	front.archive(".snapshot")
	c.AwaitBackupProblem("is archived")
	expectRestorable()

	h.Stop()
	front.archive("")
	h.Start().Put("key", "after a restart")
	expectRestorable()

	front.readOnly.Store(true)
	c.AwaitBackupProblem("access is denied")
}
