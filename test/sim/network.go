package sim

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/agent"
	"github.com/autoetcd/autoetcd/internal/model"
)

// wiring is what is wrong with a host's place in the network.
type wiring struct {
	// A host that is cut off reaches nobody, and one that is split off only others that are.
	cut, split bool
	// blocked are the addresses that it cannot dial. They may still dial it.
	blocked []string
	// The agents of others cannot call a walled host, and Raft does not reach a deaf one.
	walled, deaf bool
}

func (f wiring) sound() bool {
	return !f.cut && !f.split && !f.walled && !f.deaf && len(f.blocked) == 0
}

func (h *host) dials(other *host) bool {
	return h.awake() && other.awake() && !h.cut && !other.cut && h.split == other.split && !slices.Contains(h.blocked, other.address)
}

func (h *host) canCall(other *host) bool { return h.dials(other) && !other.walled }

// hears reports whether either of two agents calls the other.
func (h *host) hears(other *host) bool {
	return h.canCall(other) && h.lists(other.address) || other.canCall(h) && other.lists(h.address)
}

func (h *host) lists(address string) bool {
	peers, _ := h.agent.Peers()
	return slices.ContainsFunc(peers, func(p model.Peer) bool { return p.Address == address })
}

// linked needs only one of the two to dial, as etcd's transport does.
func (h *host) linked(other *host) bool {
	if h == other || !h.running || !other.running || h.clusterID() != other.clusterID() || h.deaf || other.deaf {
		return false
	}
	return (h.dials(other) || other.dials(h)) && h.sendsTo(other) && other.sendsTo(h)
}

// sendsTo reports whether h's Raft transport accepts the other, and has its present address.
func (h *host) sendsTo(other *host) bool {
	if urls, ok := h.routes[other.disk.id]; ok && !slices.Contains(h.disk.applied.removed, other.disk.id) {
		return addressIn(urls) == other.address
	}
	if m, ok := h.disk.applied.member(other.disk.id); ok {
		return m.Address == other.address
	}
	return !slices.Contains(h.disk.applied.removed, other.disk.id)
}

func urlsOf(address string) []string { return []string{"http://" + address + ":2380"} }

func addressIn(urls []string) string {
	address, _, _ := strings.Cut(strings.TrimPrefix(urls[0], "http://"), ":")
	return address
}

var (
	errNoAnswer = errors.New("timed out")
	errNoAgent  = errors.New("its peer port has no agent")
)

// transport is the fake agent.Transport.
type transport struct{ *host }

func (t transport) Exchange(_ context.Context, ours model.Message, addresses ...string) []agent.Answer {
	answers := make([]agent.Answer, len(addresses))
	for i, address := range addresses {
		callee := t.world.at(address)
		if callee == nil || !t.dials(callee) {
			answers[i] = agent.Answer{Err: errNoAnswer, Off: true}
			continue
		}
		if callee.walled {
			answers[i].Err = errNoAgent
			continue
		}
		if !slices.Contains(callee.staleAbout, t.address) {
			callee.agent.Hear(&ours)
		}
		answers[i].Message = callee.agent.Message()
	}
	return answers
}

// snapshot is a database on its way. Only the fakes can read it.
type snapshot struct {
	io.ReadCloser
	log     *entry
	corrupt string
	auth    bool
}

func (h *host) snapshot() snapshot {
	return snapshot{io.NopCloser(strings.NewReader("")), h.disk.applied, h.disk.corrupt, h.disk.auth}
}

func (t transport) FetchSnapshot(_ context.Context, address string, cluster model.ID) (io.ReadCloser, error) {
	switch source := t.world.at(address); {
	case source == nil || !t.canCall(source):
		return nil, errNoAnswer
	case !source.running || source.clusterID() != cluster:
		return nil, errors.New("it is not running that cluster")
	default:
		return source.snapshot(), nil
	}
}

// HoldRequests has nothing to do, since a write takes no time here.
func (transport) HoldRequests(context.Context, model.ID, ...string) (wait func()) { return func() {} }

// PeerVersions is not asked, since no disk here has stock etcd's data.
func (transport) PeerVersions(context.Context, []model.Member) map[model.ID]string { return nil }

// StockMemberships is empty, since every etcd here has an agent.
func (transport) StockMemberships(context.Context, ...string) []model.Membership { return nil }

func (t transport) RaftCaller() model.ID {
	if t.running || t.deaf {
		return 0
	}
	if caller := t.world.find(func(other *host) bool {
		return other.running && other.dials(t.host) && slices.ContainsFunc(other.disk.applied.members, func(m model.Member) bool {
			return m.Address == t.address && m.ID != other.disk.id
		})
	}); caller != nil {
		return caller.clusterID()
	}
	return 0
}
