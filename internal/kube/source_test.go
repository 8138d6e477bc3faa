package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autoetcd/autoetcd/internal/roster"
)

func TestASourcePollsInTheBackgroundAndKeepsTheLastGoodRoster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Each poll waits to be told its outcome: a host's address, or "" to fail.
		polls := make(chan chan string, 8)
		s := newSource(daemonSets.at("ns/a"), roster.Nodes, nodeInterval, func(context.Context) (roster.Roster, error) {
			outcome := make(chan string)
			polls <- outcome
			if address := <-outcome; address != "" {
				return roster.New(roster.Host{Address: address}), nil
			}
			return roster.Roster{}, errors.New("down")
		})
		defer s.Close()
		expect := func(hosts, failure string) {
			t.Helper()
			synctest.Wait()
			r, err := s.Roster()
			if strings.Join(r.Addresses(), ",") != hosts || r.Kind != roster.Nodes || !strings.Contains(fmt.Sprint(err), failure) {
				t.Fatalf("got %+v, %v; want %q, %s", r, err, hosts, failure)
			}
		}
		nextPoll := func(want time.Duration) chan string {
			t.Helper()
			start := time.Now()
			poll := <-polls
			if got := time.Since(start); got != want {
				t.Errorf("the poll comes after %v, want %v", got, want)
			}
			return poll
		}

		if synctest.Wait(); len(polls) > 0 {
			t.Fatal("it polls before anyone asks")
		}
		expect("", "not yet answered")
		nextPoll(0) <- "a:1"
		expect("a:1", "<nil>")
		nextPoll(nodeInterval) <- ""
		expect("a:1", "down")

		slow := nextPoll(pollInterval)
		go s.Refresh(t.Context())
		nextPoll(0) <- "new:1"
		expect("new:1", "<nil>")
		slow <- "old:1"
		expect("new:1", "<nil>")
	})
}

// pollOnce describes what a source makes of the API's present answers.
func pollOnce(t *testing.T, s *Source) string {
	s.Close()
	s.Refresh(t.Context())
	r, err := s.Roster()
	var words []string
	for _, h := range r.Hosts {
		words = append(words, h.Name+"="+h.Address)
	}
	return fmt.Sprint(words, r.Warnings, err)
}

func TestOrdinals(t *testing.T) {
	for fields, want := range map[string]string{
		`"spec":{"replicas":2}`:                        "[etcd-0=etcd-0.peers.ns:7 etcd-1=etcd-1.peers.ns:7] [] <nil>",
		`"spec":{"replicas":2,"ordinals":{"start":9}}`: "[etcd-10=etcd-10.peers.ns:7 etcd-9=etcd-9.peers.ns:7] [] <nil>",
		`"spec":{"replicas":0}`:                        "[] [] <nil>",
		`"spec":{"replicas":2},"metadata":{"deletionTimestamp":"2026-01-01T00:00:00Z"}`: "[] [] <nil>",
		`"spec":{"replicas":1,"podManagementPolicy":"OrderedReady"}`:                    "[etcd-0=etcd-0.peers.ns:7] [StatefulSet ns/etcd has podManagementPolicy OrderedReady",
		`"spec":{"replicas":2000000000}`:                                                "[] [] StatefulSet ns/etcd has more than 256 replicas",
	} {
		serve(t, answer(200, `{"kind":"StatefulSet",`+fields+`}`))
		if got := pollOnce(t, StatefulSet("ns/etcd", "etcd-1.peers.ns:7", "")); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", fields, got, want)
		}
	}
}

func TestAPodTakesItsNodesZone(t *testing.T) {
	for code, want := range map[int]string{200: "eu-1a []", 403: ` [this host's zone is unknown: cannot get Node n1: forbidden; grant the service account "get" on "nodes" in a ClusterRole]`} {
		serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/api/v1/nodes/n1" {
				answer(code, `{"kind":"Node","metadata":{"labels":{"topology.kubernetes.io/zone":"EU-1a"}}}`)(w, r)
			} else {
				answer(200, `{"kind":"StatefulSet","spec":{"replicas":1}}`)(w, r)
			}
		})
		s := StatefulSet("ns/etcd", "etcd-0.peers.ns:7", "n1")
		s.Close()
		s.Refresh(t.Context())
		if r, err := s.Roster(); fmt.Sprint(r.Zone, " ", r.Warnings) != want || len(r.Hosts) != 1 || err != nil {
			t.Errorf("got %+v and %v, want %s", r, err, want)
		}
	}
}

func TestNodes(t *testing.T) {
	node := func(name, year string, ips ...string) string {
		addresses := `{"type":"ExternalIP","address":"192.0.2.1"}`
		for _, ip := range ips {
			addresses += fmt.Sprintf(`,{"type":"InternalIP","address":%q}`, ip)
		}
		return fmt.Sprintf(`{"metadata":{"name":%q,"creationTimestamp":"%s-01-01T00:00:00Z"},"status":{"addresses":[%s]}}`, name, year, addresses)
	}
	a, b := node("a", "2025", "10.0.0.1", "FD00::1"), node("b", "2025", "fd00::2", "10.0.0.2", "10.0.0.9")
	for _, c := range []struct {
		self  string
		pages []string
		want  string
	}{
		{"10.0.0.1:7", []string{a, "", b}, "[a=10.0.0.1:7 b=10.0.0.2:7] [] <nil>"},
		{"[fd00::1]:7", []string{a, b}, "[a=[fd00::1]:7 b=[fd00::2]:7] [] <nil>"},
		{"10.0.0.1:7", []string{a, node("c", "2025", "fd00::3")}, "[] [] DaemonSet ns/etcd selects Node c, which has no IPv4 InternalIP"},
		{"10.0.0.1:7", []string{a, node("c", "2026", "10.0.0.1")}, "[c=10.0.0.1:7] [Nodes c and a both have the address 10.0.0.1"},
		{"10.0.0.1:7", []string{a, node("c", "2025")}, "[a=10.0.0.1:7 c=192.0.2.1:7] [] <nil>"},
		{"10.0.0.1:7", []string{b}, "[b=10.0.0.2:7] [10.0.0.1 is not the InternalIP"},
		{"10.0.0.1:7", []string{""}, `[] [] DaemonSet ns/etcd selects no Node with ["master="]`},
	} {
		serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/api/v1/nodes" {
				answer(200, `{"kind":"DaemonSet","spec":{"template":{"spec":{"nodeSelector":{"master":""}}}}}`)(w, r)
				return
			}
			page, next := len(r.FormValue("continue")), ""
			if page+1 < len(c.pages) {
				next = strings.Repeat("x", page+1)
			}
			answer(200, fmt.Sprintf(`{"kind":"NodeList","metadata":{"continue":%q},"items":[%s]}`, next, c.pages[page]))(w, r)
		})
		if got := pollOnce(t, DaemonSet("ns/etcd", c.self)); !strings.HasPrefix(got, c.want) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
