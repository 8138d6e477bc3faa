//go:build kube

// Package kube installs autoetcd on the Kubernetes that KUBECONFIG names, with
// kubectl and helm as a user would. docs/images.md says how to run it.
//
// Each scenario is one file. A test that disturbs nodes leaves out t.Parallel,
// and so has the cluster to itself; the others run together afterwards.
package kube

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/test/harness"
)

var (
	image          = flag.String("image", "localhost/autoetcd:dev", "the image, as `REPOSITORY:TAG`; the compat image is that plus -compat")
	apiServerImage = flag.String("apiserver-image", "", "an `image` with kube-apiserver on its PATH")
	kubelab        = flag.String("kubelab", "", "the `path` of kubelab, if the cluster is its lab")
)

const (
	// patience allows for a kubelet's back-off. Only a failure uses it up.
	patience     = 2 * time.Minute
	pollInterval = 250 * time.Millisecond
)

func TestMain(m *testing.M) {
	if err := connect(); err != nil {
		fmt.Fprintln(os.Stderr, "cannot use the cluster:", err)
		os.Exit(1)
	}
	harness.Main(m)
}

func compatImage() string { return *image + "-compat" }

func splitImage(image string) (repository, tag string) {
	colon := strings.LastIndex(image, ":")
	return image[:max(colon, 0)], image[colon+1:]
}

// eventually polls until check returns nil, and logs how long that took.
func eventually(t *testing.T, what string, check func() error) {
	t.Helper()
	start := time.Now()
	for err := check(); err != nil; err = check() {
		if time.Since(start) > patience {
			t.Fatalf("waited %s for %s: %v", patience, what, err)
		}
		time.Sleep(pollInterval)
	}
	t.Logf("%5.1fs  %s", time.Since(start).Seconds(), what)
}

// step runs one part of a story. Each builds on the last, so a failure ends the story.
func step(t *testing.T, name string, run func(t *testing.T)) {
	t.Helper()
	if !t.Run(name, run) {
		t.FailNow()
	}
}

// unless returns an error unless ok.
func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}
