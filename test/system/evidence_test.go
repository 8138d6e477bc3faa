//go:build system && linux

package system

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

func TestTheLastCopiesKeepRunningUnderEmptyVolumes(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, "--recover-after=1s", harness.Unhurried)
	before := c.AwaitHealthy()
	c.Hosts[0].PutBatch("/kept/")
	c.ExpectBatch("/kept/")
	c.AllAtOnce(func(h *harness.Host) {
		harness.Must(t, syscall.Mount("tmpfs", h.Dir, "tmpfs", 0, "size=300m,mode=0700"))
		t.Cleanup(func() { _ = syscall.Unmount(h.Dir, syscall.MNT_DETACH) })
	})

	c.ExpectBatchKept("/kept/")
	for _, h := range c.Hosts {
		h.AwaitState(status.Degraded)
	}

	c.AllAtOnce(func(h *harness.Host) { harness.Must(t, syscall.Unmount(h.Dir, syscall.MNT_DETACH)) })
	if after := c.AwaitHealthy(); !after.SameCluster(before) {
		t.Fatalf("%+v became %+v", before, after)
	}
	c.ExpectBatch("/kept/")
}

func TestASlowStoreIsNotTakenForAnEmptyOne(t *testing.T) {
	t.Parallel()
	s3 := harness.StartS3(t)
	behind, err := url.Parse(s3.Endpoint)
	harness.Must(t, err)
	pass := httputil.NewSingleHostReverseProxy(behind)
	pass.Transport = &http.Transport{}
	pass.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	var slow atomic.Bool
	relay := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if slow.Load() && r.URL.Query().Has("list-type") {
			time.Sleep(2 * time.Second)
		}
		pass.ServeHTTP(w, r)
	}))
	t.Cleanup(relay.Close)
	c := harness.NewCluster(t, 1, "--recover-after=1s", "--backup", fmt.Sprintf("s3://%s/slow?endpoint=%s", harness.BucketName, relay.URL))
	h := c.Hosts[0]
	h.Env = s3.Env
	before := c.AwaitHealthy(h.Start())
	h.PutBatch("/kept/")
	c.AwaitBackup()

	h.Kill().Wipe()
	slow.Store(true)
	h.Start()
	harness.Throughout(t, 12*time.Second, "no word of a missing backup", func() error {
		if s := h.Status(); harness.AdvisesEmpty(s) || strings.Contains(s.Reason, "no backup") {
			return fmt.Errorf("it says %q, and advises %q", s.Reason, s.Next)
		}
		return nil
	})
	slow.Store(false)
	c.AwaitSuccessor(before)
	c.ExpectBatch("/kept/")
}
