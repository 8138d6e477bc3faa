package engine

import (
	"slices"

	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/storage/schema"

	"github.com/autoetcd/autoetcd/internal/etcd/datadir"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// View is the cluster as this member has applied it.
type View struct {
	Members []plan.Member
	Removed []plan.ID
	Leader  plan.ID
	Ready   bool
	// Unannounced means that it has caught up, yet does not serve.
	Unannounced bool
	// Position is what has been applied; its revision may be a moment old.
	Position plan.Position
	Space    plan.Space
	Alarms   []plan.Alarm
	// Routes are the members that have been rerouted.
	Routes map[plan.ID][]string
}

// route overrides a member's URLs for as long as these are the recorded ones.
// When they change, etcd points the transport at the new record by itself.
type route struct{ recorded, to []string }

// removals caches the removed IDs, which are on disk, for one membership.
type removals struct{ members, removed []plan.ID }

// View never waits for the cluster.
func (e *Engine) View() View {
	measured := e.measured.Load()
	view := View{
		Members:     e.members(),
		Leader:      plan.ID(e.server.Lead()),
		Position:    plan.Position{Term: e.server.Term(), Index: e.server.AppliedIndex(), Revision: measured.revision},
		Unannounced: e.unannounced.Load(),
		Space:       measured.space, Alarms: e.alarms(),
		Routes: map[plan.ID][]string{},
	}
	view.Ready = e.ready.Load() && e.inTouch() && !e.gate.away.Load()

	e.mu.Lock()
	defer e.mu.Unlock()
	var ids []plan.ID
	for i, m := range view.Members {
		ids = append(ids, m.ID)
		view.Members[i].Linked = e.linked(types.ID(m.ID))
		if r, ok := e.routes[m.ID]; ok && slices.Equal(r.recorded, m.PeerURLs) {
			view.Routes[m.ID] = r.to
		} else {
			delete(e.routes, m.ID)
		}
	}
	if !slices.Equal(ids, e.removals.members) {
		e.removals = removals{members: ids, removed: e.readRemoved()}
	}
	view.Removed = e.removals.removed
	return view
}

func (e *Engine) members() []plan.Member { return datadir.Members(e.server.Cluster().Members()) }

func (e *Engine) readRemoved() []plan.ID {
	removed := slices.Clone(e.removals.removed)
	e.whileOpen(func() {
		_, onDisk := schema.NewMembershipBackend(e.server.Logger(), e.server.Backend()).MustReadMembersFromBackend()
		for id := range onDisk {
			removed = append(removed, plan.ID(id))
		}
	})
	slices.Sort(removed)
	return slices.Compact(removed)
}

// whileOpen runs f and keeps etcd from closing its database meanwhile. It
// reports false, without running f, if etcd is already stopping.
func (e *Engine) whileOpen(f func()) bool {
	done := make(chan struct{})
	e.server.GoAttach(func() {
		defer close(done)
		f()
	})
	select {
	case <-done:
		return true
	case <-e.Stopped():
		return false
	}
}

// Reroute sends Raft traffic for a member to other URLs than the recorded ones.
func (e *Engine) Reroute(m plan.Member, urls []string) error {
	if _, err := types.NewURLs(urls); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.transport.UpdatePeer(types.ID(m.ID), urls)
	e.routes[m.ID] = route{recorded: m.PeerURLs, to: urls}
	return nil
}
