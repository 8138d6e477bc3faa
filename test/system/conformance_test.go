//go:build system && linux

package system

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

// The conformance suite plays each script on stock etcd, and on ours through the etcd link.
// A script asserts the same of both. Whatever works on stock and fails on ours belongs here.

// scenario is one play of a script, on hosts that each have an address of their own.
type scenario struct {
	*network
	program string
	// ours is for what a script expects beyond stock, such as healing.
	ours bool
}

func conform(t *testing.T, hosts int, script func(s *scenario)) {
	t.Parallel()
	for name, program := range map[string]string{"stock": harness.StockEtcd(t), "ours": harness.Link(t, "etcd")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			script(&scenario{newNetwork(t, hosts), program, name == "ours"})
		})
	}
}

// run starts a host with just these flags.
func (s *scenario) run(h *harness.Host, flags ...string) *harness.Host {
	h.Argv = append([]string{s.program}, flags...)
	return h.Start()
}

// found starts a new cluster, and writes a batch of keys to it.
func (s *scenario) found(hosts []*harness.Host, flags ...string) {
	s.t.Helper()
	for _, h := range hosts {
		s.run(h, slices.Concat(h.StockFlags(hosts...), flags)...)
	}
	s.fill(hosts...)
}

func (s *scenario) fill(hosts ...*harness.Host) {
	s.t.Helper()
	hosts[0].PutBatch("/kept/")
	s.ExpectBatch("/kept/", hosts...)
}

// join starts a host that a person has added, as `etcdctl member add` says to.
func (s *scenario) join(h *harness.Host, members ...*harness.Host) *harness.Host {
	return s.run(h, append(h.StockFlags(append(members, h)...), "--initial-cluster-state=existing")...)
}

// add waits out the five seconds for which etcd calls a cluster unhealthy after each change.
func (s *scenario) add(through, h *harness.Host, learner bool) (id uint64) {
	return s.addAt(through, h.PeerURL(), learner)
}

func (s *scenario) addAt(through *harness.Host, peerURL string, learner bool) (id uint64) {
	s.t.Helper()
	through.Await("add "+peerURL, func(ctx context.Context, client *clientv3.Client) error {
		add := client.MemberAdd
		if learner {
			add = client.MemberAddAsLearner
		}
		added, err := add(ctx, []string{peerURL})
		if err == nil {
			id = added.Member.ID
		}
		return err
	})
	return id
}

func (s *scenario) promote(through *harness.Host, id uint64) {
	s.t.Helper()
	through.Await("promote the learner", func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.MemberPromote(ctx, id)
		return err
	})
}

func (s *scenario) remove(through, h *harness.Host) {
	s.t.Helper()
	id := s.member(through, h).ID
	through.Await("remove "+h.Name, func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.MemberRemove(ctx, id)
		return err
	})
}

func (s *scenario) member(through, h *harness.Host) *pb.Member {
	s.t.Helper()
	members := through.Members().Members
	i := slices.IndexFunc(members, func(m *pb.Member) bool { return m.Name == h.Name })
	if i < 0 {
		s.t.Fatalf("%s is not among %v", h.Name, members)
	}
	return members[i]
}

// describe spells the members as "a b c(learner)".
func describe(through *harness.Host) string {
	var names []string
	for _, m := range through.Members().Members {
		name := strings.TrimPrefix(m.Name, "host-")
		if m.IsLearner {
			name += "(learner)"
		}
		names = append(names, name)
	}
	return strings.Join(slices.Sorted(slices.Values(names)), " ")
}

func has(through *harness.Host, want string) func() error {
	return func() error {
		if got := describe(through); got != want {
			return fmt.Errorf("the members are %q", got)
		}
		return nil
	}
}

// expectMembers waits for a membership, and checks that nothing then changes it.
func (s *scenario) expectMembers(through *harness.Host, want string) {
	s.t.Helper()
	harness.Eventually(s.t, "the members "+want, has(through, want))
	harness.Throughout(s.t, 2*time.Second, "the members "+want, has(through, want))
}

// expectHealing wipes a disk, if this is ours, and expects the host back as a voter under a new ID.
func (s *scenario) expectHealing(through, h *harness.Host) {
	s.t.Helper()
	if !s.ours {
		return
	}
	before, old := describe(through), s.member(through, h).ID
	h.Kill().Wipe().Start()
	harness.Eventually(s.t, h.Name+" to be replaced", func() error {
		if slices.ContainsFunc(through.Members().Members, func(m *pb.Member) bool { return m.ID == old }) {
			return fmt.Errorf("member %x is still there", old)
		}
		return has(through, before)()
	})
	s.ExpectBatch("/kept/", h)
}
