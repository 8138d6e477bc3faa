package harness

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// S3Reader is an access key that may only read. Its secret key is that in Env.
const S3Reader = "test-read-only-key"

// BucketName is that of the one bucket on each server.
const BucketName = "backups"

const (
	s3AccessKey = "test-access-key"
	s3SecretKey = "test-secret-key"
	s3Region    = "us-east-1"
)

// s3Parts are the services of SeaweedFS. Each takes two ports.
var s3Parts = []string{"s3", "master", "volume", "filer"}

// S3 is a SeaweedFS server on loopback with one bucket. Tests that use it need the tag system.
type S3 struct {
	Bucket

	t       testing.TB
	dir     string
	port    int
	process *Process
}

// StartS3 starts a server, and waits until it takes writes.
func StartS3(t testing.TB) *S3 {
	t.Helper()
	s := &S3{t: t, port: Ports(t, 1), dir: t.TempDir()}
	endpoint := "http://" + Loopback(s.port)
	s.Bucket = newBucket("s3://"+BucketName, "?endpoint="+endpoint, endpoint, "AWS_ACCESS_KEY_ID="+s3AccessKey, "AWS_SECRET_ACCESS_KEY="+s3SecretKey,
		"AWS_SESSION_TOKEN=", "AWS_REGION="+s3Region, "AWS_EC2_METADATA_DISABLED=true")
	identities := fmt.Sprintf(`{"identities": [{"name": "test", "credentials": [{"accessKey": %q, "secretKey": %q}],
		"actions": ["Admin", "Read", "Write", "List"]},
		{"name": "reader", "credentials": [{"accessKey": %q, "secretKey": %[2]q}], "actions": ["Read", "List"]}]}`, s3AccessKey, s3SecretKey, S3Reader)
	Must(t, os.WriteFile(filepath.Join(s.dir, "s3.json"), []byte(identities), 0o600))
	t.Cleanup(func() {
		// Their place cannot be set.
		for i, part := range s3Parts {
			_ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", part, s.port+2*i+1))
		}
	})
	return s.Start()
}

// Stop kills the server. Its objects stay.
func (s *S3) Stop() *S3 {
	s.t.Helper()
	s.process.signalAll(os.Kill)
	<-s.process.done
	return s
}

// Start starts a stopped server again, at the same address.
func (s *S3) Start() *S3 {
	s.t.Helper()
	args := []string{
		"-logtostderr", "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=" + s.dir, "-master.telemetry=false",
		"-master.volumeSizeLimitMB=256", "-master.raftHashicorp", "-master.electionTimeout=200ms", "-master.heartbeatInterval=100ms",
		"-volume.max=64", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock",
		"-s3", "-s3.ip.bind=127.0.0.1", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.iam=false", "-s3.localSocket=s3.sock",
	}
	for i, part := range s3Parts {
		args = append(args, fmt.Sprintf("-%s.port=%d", part, s.port+2*i), fmt.Sprintf("-%s.port.grpc=%d", part, s.port+2*i+1))
	}
	cmd := exec.Command(findTool(s.t, "conda/bin/weed"), args...)
	cmd.Dir, cmd.Env = s.dir, []string{"HOME=" + s.dir, "TMPDIR=" + s.dir}
	s.process = Spawn(s.t, "the S3 server", cmd)

	client, err := minio.New(Loopback(s.port), &minio.Options{
		Creds: credentials.NewStaticV4(s3AccessKey, s3SecretKey, ""), Region: s3Region, MaxRetries: 1,
	})
	Must(s.t, err)
	Eventually(s.t, "the S3 server to take writes", func() error {
		if s.process.Exited() {
			s.t.Fatal("the S3 server exited")
		}
		ctx, cancel := context.WithTimeout(context.Background(), Patience)
		defer cancel()
		write := func() error {
			_, err := client.PutObject(ctx, BucketName, ".ready", strings.NewReader("yes"), 3, minio.PutObjectOptions{})
			return err
		}
		// A new server takes one write, and holds up the next until it is 15 seconds old.
		err := cmp.Or(write(), write(), write())
		if minio.ToErrorResponse(err).Code == minio.NoSuchBucket {
			err = cmp.Or(client.MakeBucket(ctx, BucketName, minio.MakeBucketOptions{}), err)
		}
		return err
	})
	return s
}
