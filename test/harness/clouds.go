package harness

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

// Bucket is an empty one on a server on loopback. Tests that use it need the tag system.
type Bucket struct {
	URL      string   // for --backup
	Endpoint string   // http://127.0.0.1:port
	Env      []string // fixed credentials, as NAME=value

	// base is the URL without a prefix, and options is what follows one.
	base, options string
}

// Buckets starts a server of each kind, by the scheme of its URLs.
var Buckets = map[string]func(testing.TB) Bucket{
	"s3": func(t testing.TB) Bucket { return StartS3(t).Bucket }, "azblob": StartAzurite, "gs": StartGCS,
}

func newBucket(base, options, endpoint string, env ...string) Bucket {
	b := Bucket{Endpoint: endpoint, Env: env, base: base, options: options}
	b.URL = b.URLOf("etcd")
	return b
}

// URLOf returns the URL of another prefix in the bucket.
func (b Bucket) URLOf(prefix string) string { return b.base + "/" + prefix + b.options }

// Setenv gives the credentials to this process, for a test that is not parallel.
func (b Bucket) Setenv(t testing.TB) {
	for _, variable := range b.Env {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// Through returns the bucket as it is reached at another endpoint, such as a proxy's.
func (b Bucket) Through(endpoint string) Bucket {
	move := strings.NewReplacer(b.Endpoint, endpoint).Replace
	return newBucket(b.base, move(b.options), endpoint, strings.Split(move(strings.Join(b.Env, "\n")), "\n")...)
}

// StartAzurite starts Microsoft's emulator of Azure Blob Storage.
func StartAzurite(t testing.TB) Bucket {
	t.Helper()
	const account = "test"
	port, key := Ports(t, 1), base64.StdEncoding.EncodeToString([]byte("test-secret-key"))
	cmd := exec.Command(findTool(t, "npm/node_modules/.bin/azurite-blob"), "--blobHost", "127.0.0.1", "--blobPort", strconv.Itoa(port),
		"--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent")
	cmd.Dir, cmd.Env = t.TempDir(), []string{"PATH=" + os.Getenv("PATH"), "AZURITE_ACCOUNTS=" + account + ":" + key}
	Spawn(t, "Azurite", cmd).AwaitLog("successfully listens")
	endpoint := "http://" + Loopback(port)
	connection := fmt.Sprintf("AccountName=%s;AccountKey=%s;BlobEndpoint=%s/%[1]s", account, key, endpoint)
	client, err := container.NewClientFromConnectionString(connection, BucketName, nil)
	Must(t, err)
	_, err = client.Create(context.Background(), nil)
	Must(t, err)
	return newBucket("azblob://"+BucketName, "", endpoint, "AZURE_STORAGE_CONNECTION_STRING="+connection)
}

// StartGCS starts fake-gcs-server, an emulator of Google Cloud Storage.
func StartGCS(t testing.TB) Bucket {
	t.Helper()
	port, dir := Ports(t, 1), t.TempDir()
	endpoint := "http://" + Loopback(port)
	Must(t, os.Mkdir(filepath.Join(dir, BucketName), 0o700))
	cmd := exec.Command(findTool(t, "fake-gcs/bin/fake-gcs-server"), "-scheme", "http", "-host", "127.0.0.1", "-port", strconv.Itoa(port),
		"-external-url", endpoint, "-backend", "memory", "-data", dir, "-log-level", "error")
	cmd.Env = []string{"HOME=" + dir}
	Spawn(t, "fake-gcs-server", cmd)
	Eventually(t, "fake-gcs-server to answer", func() error {
		_, _, err := Fetch(endpoint + "/storage/v1/b")
		return err
	})
	return newBucket("gs://"+BucketName, "", endpoint, "STORAGE_EMULATOR_HOST="+endpoint)
}

// findTool looks where .ci/run installs programs, and then on the PATH.
func findTool(t testing.TB, installed string) string {
	t.Helper()
	path, err := exec.LookPath(filepath.Join(cmp.Or(os.Getenv("AUTOETCD_TOOLS"), "/var/tmp/autoetcd-tools"), installed))
	if err != nil {
		path, err = exec.LookPath(filepath.Base(installed))
	}
	if err != nil {
		t.Fatalf("this test needs %s: install it as .ci/run does", filepath.Base(installed))
	}
	return path
}
