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
	c := startWithBucket(t, s3.Bucket, 3)
	c.AwaitHealthy()
	return c, s3
}

func verifyBucket(t *testing.T, b harness.Bucket, moreEnv ...string) harness.Result {
	t.Helper()
	cmd := harness.Command(harness.Binary(t), "backup", "verify", "--backup", b.URL)
	cmd.Env = append(append(cmd.Env, b.Env...), moreEnv...)
	return harness.Spawn(t, "command", cmd).Wait()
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
	verifyBucket(t, s3.Bucket).Expect(0)
	c.Hosts[0].Admin("restore", "--backup", s3.URL, "--to-revision", fmt.Sprint(good), "--yes").Expect(0)
	c.AwaitSuccessor(before)
	c.ExpectKey("key", "good")
	writer.Verify()

	const wrong = "not-the-secret"
	if refusal := verifyBucket(t, s3.Bucket, "AWS_SECRET_ACCESS_KEY="+wrong).Expect(1, "AWS_"); strings.Contains(refusal.Output, wrong) {
		t.Errorf("the refusal shows the secret: %s", refusal.Output)
	}
}
