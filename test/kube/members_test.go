//go:build kube

package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

// members are the pods of one etcd cluster.
type members struct {
	namespace, selector string
	statusPort          int
}

// identity is what a restart must not change.
type identity struct {
	clusterID, lineage string
	generation         uint64
	voters             []string // member IDs, sorted
}

// follows returns how many voters are new since before, or -1 for another cluster.
func (i identity) follows(before identity) int {
	if i.clusterID != before.clusterID || i.lineage != before.lineage || i.generation != before.generation {
		return -1
	}
	return len(slices.DeleteFunc(slices.Clone(i.voters), func(id string) bool { return slices.Contains(before.voters, id) }))
}

func (m members) podsPath() string { return "/api/v1/namespaces/" + m.namespace + "/pods" }

func (m members) pods() ([]object, error) { return cluster.list(m.podsPath(), m.selector) }

func (m members) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return kubectl(t, append([]string{"-n", m.namespace}, args...)...)
}

func (m members) status(pod string) (s status.Status, err error) {
	err = cluster.get(fmt.Sprintf("%s/%s:%d/proxy/status", m.podsPath(), pod, m.statusPort), &s)
	if err != nil { // called as etcd, a member has no status port
		err = cluster.get(fmt.Sprintf("%s/%s:%d/proxy%s", m.podsPath(), pod, m.statusPort-1, status.PeerPortPath), &s)
	}
	if err != nil && strings.Contains(err.Error(), "HTTP request to an HTTPS server") { // only the pod has the certificate
		var out string
		if out, err = try("", "kubectl", "-n", m.namespace, "exec", pod, "--", "autoetcd", "status", "-o", "json"); err == nil {
			err = json.Unmarshal([]byte(out), &s)
		}
	}
	return s, err
}

// awaitHealthy waits for exactly n pods, which are ready and agree that they are the voters.
func (m members) awaitHealthy(t *testing.T, n int) (agreed identity) {
	t.Helper()
	eventually(t, fmt.Sprint(n, " healthy voters"), func() (err error) {
		agreed, err = m.agree(n)
		return err
	})
	return agreed
}

// awaitChange is awaitHealthy for the same cluster as before, with so many new member IDs.
func (m members) awaitChange(t *testing.T, before identity, n, newcomers int) (agreed identity) {
	t.Helper()
	eventually(t, fmt.Sprintf("%d healthy voters, %d of them new", n, newcomers), func() (err error) {
		if agreed, err = m.agree(n); err != nil {
			return err
		}
		return unless(agreed.follows(before) == newcomers, "the cluster was %+v and is %+v", before, agreed)
	})
	return agreed
}

func (m members) agree(n int) (agreed identity, err error) {
	pods, err := m.pods()
	if err != nil {
		return agreed, err
	}
	if len(pods) != n {
		return agreed, fmt.Errorf("there are %d pods", len(pods))
	}
	if i := slices.IndexFunc(pods, func(pod object) bool { return !pod.ready() }); i >= 0 {
		return agreed, fmt.Errorf("%s is not ready", pods[i].Metadata.Name)
	}
	for i, pod := range pods {
		seen, err := m.identify(pod.Metadata.Name)
		if err != nil {
			return agreed, fmt.Errorf("%s: %w", pod.Metadata.Name, err)
		}
		if len(seen.voters) != n || i > 0 && seen.follows(agreed) != 0 {
			return agreed, fmt.Errorf("%s sees %+v, and those before it %+v", pod.Metadata.Name, seen, agreed)
		}
		agreed = seen
	}
	return agreed, nil
}

func (m members) identify(pod string) (identity, error) {
	s, err := m.status(pod)
	if err != nil {
		return identity{}, err
	}
	if s.State != status.Healthy || s.Lineage == "" {
		return identity{}, fmt.Errorf("%s: %s", s.State, s.Reason)
	}
	seen := identity{clusterID: s.ClusterID, lineage: s.Lineage, generation: s.Generation}
	for _, member := range s.Members {
		if !member.Healthy || member.Role != status.Leader && member.Role != status.Voter {
			return identity{}, fmt.Errorf("it lists the member %+v", member)
		}
		seen.voters = append(seen.voters, member.ID)
	}
	slices.Sort(seen.voters)
	return seen, nil
}

// expectCleanStops runs stop, which ends every pod, and fails if a member had to be killed.
func (m members) expectCleanStops(t *testing.T, stop func()) {
	t.Helper()
	pods, err := m.pods()
	harness.Must(t, err)
	streaming := &http.Client{Transport: cluster.client.Transport, Timeout: 2 * patience}
	logs := make([]io.Reader, len(pods))
	for i, pod := range pods {
		response, err := streaming.Get(cluster.url + m.podsPath() + "/" + pod.Metadata.Name + "/log?follow=true")
		harness.Must(t, err)
		defer response.Body.Close()
		harness.Must(t, unless(response.StatusCode == http.StatusOK, "the log of %s: %s", pod.Metadata.Name, response.Status))
		logs[i] = response.Body
	}
	stop()
	for i, pod := range pods {
		log, err := io.ReadAll(logs[i])
		harness.Must(t, err)
		if strings.Contains(string(log), "did not stop") {
			t.Errorf("%s did not stop by itself:\n%s", pod.Metadata.Name, log)
		}
	}
}

// expectTwoRunning fails the test if, before stop is called, fewer than two members' containers run.
func (m members) expectTwoRunning(t *testing.T) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	watching.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(pollInterval) {
			pods, err := m.pods()
			running := slices.DeleteFunc(pods, func(pod object) bool {
				return len(pod.Status.ContainerStatuses) == 0 || pod.Status.ContainerStatuses[0].State.Running == nil
			})
			if err == nil && len(running) < 2 {
				t.Errorf("%d members run", len(running))
				return
			}
		}
	})
	t.Cleanup(watching.Wait)
	return func() {
		cancel()
		watching.Wait()
	}
}

// explainFailure prints the pods' state and logs if the test fails. Call it
// after installing them, so that it runs before they are removed.
func (m members) explainFailure(t *testing.T) {
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		show := func(args ...string) {
			out, err := try("", append([]string{"kubectl", "-n", m.namespace}, args...)...)
			if err == nil {
				t.Logf("kubectl %v\n%s", args, out)
			}
		}
		show("get", "pods,persistentvolumeclaims", "-o", "wide")
		show("get", "events", "--field-selector", "type=Warning")
		pods, _ := cluster.list(m.podsPath(), m.selector)
		for _, pod := range pods {
			s, err := m.status(pod.Metadata.Name)
			t.Logf("status of %s: %+v (%v)", pod.Metadata.Name, s, err)
			show("logs", pod.Metadata.Name, "--tail=20", "--previous")
			show("logs", pod.Metadata.Name, "--tail=60")
		}
	})
}

// expectZonesOfNodes makes each of the lab's nodes a zone of its own. Another cluster's labels are left alone.
func (m members) expectZonesOfNodes(t *testing.T) {
	t.Helper()
	if *kubelab == "" {
		return
	}
	pods, err := m.pods()
	harness.Must(t, err)
	var want []string
	for _, pod := range pods {
		want = append(want, "zone-of-"+pod.Spec.NodeName)
		kubectl(t, "label", "node", "--overwrite", pod.Spec.NodeName, "topology.kubernetes.io/zone="+want[len(want)-1])
	}
	slices.Sort(want)
	eventually(t, "each member to have its Node's zone", func() error {
		s, err := m.status(pods[0].Metadata.Name)
		var got []string
		for _, member := range s.Members {
			got = append(got, member.Zone)
		}
		slices.Sort(got)
		return errors.Join(err, unless(slices.Equal(got, want), "the zones are %q, not %q", got, want))
	})
}
