//go:build system && linux

package system

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

// kubernetes-sigs/kubespray#980
func TestAnArbitraryUserOnAGroupWritableMount(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3)
	for _, h := range c.Hosts {
		// As OpenShift runs a pod: a user that no file names, in root's group.
		h.Wrapper = []string{"setpriv", "--reuid=54321", "--regid=0", "--clear-groups", "--pdeathsig=keep"}
		volume := filepath.Dir(h.Dir)
		harness.Must(t, os.Mkdir(h.Dir, 0o700))
		harness.Must(t, os.Chmod(h.Dir, 0o770|fs.ModeSetgid))
		harness.Must(t, os.Chmod(volume, 0o755))
		harness.Must(t, os.Chmod(filepath.Dir(volume), 0o755))
	}
	c.Start()
	c.AwaitHealthy()
	h := c.Hosts[0]
	h.Put("key", "value")
	h.Kill().Wipe().Start()
	before := c.AwaitHealthy()

	// An unreadable disk is not a blank one: taking it for that would cost the member.
	h.Stop()
	member := filepath.Join(h.Dir, "member")
	harness.Must(t, os.Chmod(member, 0))
	expectUntouched := harness.Unchanged(t, h.Dir)
	h.Start().Wait().Expect(1, member, "permission denied")
	expectUntouched()

	harness.Must(t, os.Chmod(member, 0o700))
	h.Start()
	if after := c.AwaitHealthy(); !after.Equal(before) {
		t.Fatalf("an unreadable disk changed %+v to %+v", before, after)
	}
	c.ExpectKey("key", "value")
}
