//go:build system && linux

package system

import (
	"fmt"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

func startWithS3(t *testing.T) (*harness.Cluster, *harness.S3) {
	t.Helper()
	s3 := harness.StartS3(t)
	c := harness.NewCluster(t, 3, "--backup", s3.URL, "--recover-after=1s", "--bcrypt-cost=4")
	c.AdminEnv = s3.Env
	for _, h := range c.Hosts {
		h.Env = s3.Env
	}
	c.Start()
	c.AwaitHealthy()
	return c, s3
}

func verifyS3(t *testing.T, s3 *harness.S3, moreEnv ...string) harness.Result {
	t.Helper()
	cmd := harness.Command(harness.Binary(t), "backup", "verify", "--backup", s3.URL)
	cmd.Env = append(append(cmd.Env, s3.Env...), moreEnv...)
	return harness.Spawn(t, "command", cmd).Wait()
}

func TestEveryDiskLostComesBackFromS3(t *testing.T) {
	t.Parallel()
	c, s3 := startWithS3(t)
	c.LoseEverything()
	c.AwaitBackup()
	verifyS3(t, s3).Expect(0)

	const wrong = "not-the-secret"
	if refusal := verifyS3(t, s3, "AWS_SECRET_ACCESS_KEY="+wrong).Expect(1, "AWS_"); strings.Contains(refusal.Output, wrong) {
		t.Errorf("the refusal shows the secret: %s", refusal.Output)
	}
}

func TestAnS3OutageOnlyDelaysTheBackup(t *testing.T) {
	t.Parallel()
	c, s3 := startWithS3(t)
	before := c.AwaitHealthy()
	c.AwaitBackup()
	s3.Stop()
	writer := c.StartWriter()
	c.Leader().AwaitStatus("show the lag", func(s status.Status) bool { return s.Backup != nil && s.Backup.AgeSeconds > 2 })

	// Members stop and start without the store.
	c.Leader().Stop().Start()
	c.AwaitHealthy()
	writer.AwaitProgress()
	writer.Stop()
	c.Hosts[0].Put("key", "good")
	good := c.Hosts[0].Get("key").Header.GetRevision()
	c.Hosts[0].Put("key", "bad")

	s3.Start()
	c.AwaitBackup()
	verifyS3(t, s3).Expect(0)
	c.Hosts[0].Admin("restore", "--backup", s3.URL, "--to-revision", fmt.Sprint(good), "--yes").Expect(0)
	c.AwaitSuccessor(before)
	c.ExpectKey("key", "good")
	writer.Verify()
}
