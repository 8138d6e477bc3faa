//go:build system && linux

package system

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

func TestConformanceReplacingAMember(t *testing.T) {
	conform(t, 4, func(s *scenario) {
		a, b, c, d := s.Hosts[0], s.Hosts[1], s.Hosts[2], s.Hosts[3]
		s.found(s.Hosts[:3])
		s.remove(a, c)
		c.Wait().Expect(0)
		id := s.add(a, d, false)
		s.ExpectBatch("/kept/", s.join(d, a, b))

		s.t.Log("a restarts with its old flags, and the others keep quorum")
		a.Kill()
		b.Put("while", "a is off")
		a.Start()
		s.expectMembers(a, "a b d")
		if got := s.member(a, d).ID; got != id {
			s.t.Fatalf("d was given the ID %x, and has %x", id, got)
		}

		s.t.Log("an unrelated etcd at c's address stays a cluster of its own")
		s.run(c.Wipe(), c.StockFlags(c)...)
		s.expectMembers(c, "c")
		s.expectMembers(a, "a b d")
		if keys := c.Get("/kept/", clientv3.WithPrefix()).Count; keys > 0 {
			s.t.Fatalf("it was given %d keys", keys)
		}
		s.expectHealing(a, b) // its list names that address
	})
}

func TestConformanceARemovedMemberStaysOut(t *testing.T) {
	conform(t, 3, func(s *scenario) {
		a, b, c := s.Hosts[0], s.Hosts[1], s.Hosts[2]
		s.found(s.Hosts)
		s.remove(a, c)
		c.Wait().Expect(0)
		s.expectMembers(a, "a b")

		s.t.Log("also once it is blank, and the others have restarted")
		s.Kill(a, b)
		s.Start(a, b)
		s.join(c.Wipe(), a, b)
		s.expectMembers(a, "a b")

		s.t.Log("until a person adds it")
		c.Kill()
		s.add(a, c, false)
		s.ExpectBatch("/kept/", c.Start())
		s.expectHealing(a, c)
	})
}

func TestConformanceGrowingFromOneMember(t *testing.T) {
	conform(t, 2, func(s *scenario) {
		a, b := s.Hosts[0], s.Hosts[1]
		s.found(s.Hosts[:1])
		id := s.add(a, b, false)
		s.ExpectBatch("/kept/", s.join(b, a))
		s.expectMembers(a, "a b")
		if got := s.member(a, b).ID; got != id {
			s.t.Fatalf("b was given the ID %x, and has %x", id, got)
		}
	})
}

func TestConformanceALearnerWaitsForItsPromotion(t *testing.T) {
	conform(t, 4, func(s *scenario) {
		a, d := s.Hosts[0], s.Hosts[3]
		s.found(s.Hosts[:3])
		id := s.add(a, d, true)
		// This outlasts the time that the agents give a learner of their own.
		harness.Throughout(s.t, 11*time.Second, "the learner to stay", has(a, "(learner) a b c"))
		s.join(d, s.Hosts[:3:3]...)
		s.expectMembers(a, "a b c d(learner)")
		s.expectHealing(a, s.Hosts[2])

		s.promote(a, id)
		s.expectMembers(a, "a b c d")
		s.ExpectBatch("/kept/", d)
	})
}

func TestConformanceJoiningBesideStockMembers(t *testing.T) {
	conform(t, 4, func(s *scenario) {
		a, b, voter, learner := s.Hosts[0], s.Hosts[1], s.Hosts[2], s.Hosts[3]
		stock := *s
		stock.program = harness.StockEtcd(s.t)
		stock.found(s.Hosts[:2])
		s.add(a, voter, false)
		s.ExpectBatch("/kept/", s.join(voter, a, b))
		s.add(a, learner, true)
		s.join(learner, a, b, voter)
		s.expectMembers(a, "a b c d(learner)")
		s.ExpectBatch("/kept/", voter.Kill().Start())

		s.remove(a, voter)
		voter.Wait().Expect(0)
	})
}

func (s *scenario) update(through, h *harness.Host, urls ...string) {
	s.t.Helper()
	id := s.member(through, h).ID
	through.Await("update "+h.Name, func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.MemberUpdate(ctx, id, urls)
		return err
	})
}

func TestConformanceAnUpdatedPeerURLStands(t *testing.T) {
	conform(t, 3, func(s *scenario) {
		a, c := s.Hosts[0], s.Hosts[2]
		s.resolve(s.Hosts...)
		s.found(s.Hosts)
		byName := "http://" + c.Name + ":2380"
		s.update(a, c, byName)
		s.ExpectBatch("/kept/", c.Kill().Start())
		harness.Throughout(s.t, 2*time.Second, "the person's URL", func() error {
			if got := s.member(a, c).PeerURLs; !slices.Equal(got, []string{byName}) {
				return fmt.Errorf("it is %v", got)
			}
			return nil
		})
	})
}

func TestConformanceARollingChangeToPeerTLS(t *testing.T) {
	conform(t, 3, func(s *scenario) {
		certs := issue(s.t, s.t.TempDir(), s.addresses()...)
		s.found(s.Hosts, "--peer-cert-file="+certs.cert, "--peer-key-file="+certs.key, "--peer-trusted-ca-file="+certs.ca)
		for _, h := range s.Hosts {
			other, secure := s.Others(h)[0], "https://"+h.Address()
			h.Kill()
			s.update(other, h, secure)
			h.Argv = append(h.Argv, "--listen-peer-urls="+secure, "--initial-advertise-peer-urls="+secure)
			other.Put("changed", h.Name)
			s.ExpectKey("changed", h.Name, h.Start())
		}
		s.expectMembers(s.Hosts[0], "a b c")
		s.expectHealing(s.Hosts[0], s.Hosts[1])
	})
}

func TestConformanceSpentFlagsOnAMemberWithData(t *testing.T) {
	conform(t, 3, func(s *scenario) {
		a := s.Hosts[0]
		s.found(s.Hosts)
		withoutList := slices.Clip(a.StockFlags()[:6])
		for _, flags := range [][]string{
			withoutList,
			withoutList[:5],
			append(withoutList, "--discovery-srv=example.test"),
			append(withoutList, "--discovery-endpoints=127.0.0.1:1", "--discovery-token=spent"),
			append(withoutList, "--initial-cluster=gone=https://gone.example.test:2380", "--initial-cluster-token=other"),
			append(withoutList, "--initial-cluster=${UNSET}", "--initial-cluster-state=existing"),
		} {
			s.ExpectBatch("/kept/", s.run(a.Kill(), flags...))
		}
		s.expectMembers(a, "a b c")

		s.Kill()
		s.ExpectBatch("/kept/", s.run(a, append(withoutList, "--force-new-cluster")...))
		s.expectMembers(a, "a")
	})
}
