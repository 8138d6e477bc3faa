package engine

import (
	"slices"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/storage/schema"

	"github.com/autoetcd/autoetcd/internal/etcd/datadir"
	"github.com/autoetcd/autoetcd/internal/model"
)

// route overrides a member's URLs for as long as these are the recorded ones.
// When they change, etcd points the transport at the new record by itself.
type route struct{ recorded, to []string }

// removals caches the removed IDs, which are on disk, for one membership.
type removals struct{ members, removed []model.ID }

// View never waits for the cluster.
func (e *Engine) View() model.View {
	measured := e.measured.Load()
	view := model.View{
		Members:     e.members(),
		Leader:      model.ID(e.server.Lead()),
		Position:    model.Position{Term: e.server.Term(), Index: e.server.AppliedIndex(), Revision: measured.revision},
		Unpublished: e.unannounced.Load(),
		Space:       measured.space, Alarms: e.alarms(), Auth: e.AuthEnabled(),
		Routes: map[model.ID][]string{},
	}
	view.Pace, view.SteppedAside = e.pace.at(time.Now()), e.absence.asideSince.Load() != nil
	view.Ready = e.ready.Load() && e.inTouch() && !view.SteppedAside && !e.leaving.Load() && !e.absence.pausing.Load()

	e.mu.Lock()
	defer e.mu.Unlock()
	var ids []model.ID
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

func (e *Engine) members() []model.Member { return datadir.Members(e.server.Cluster().Members()) }

func (e *Engine) readRemoved() []model.ID {
	removed := slices.Clone(e.removals.removed)
	e.whileOpen(func() {
		_, onDisk := schema.NewMembershipBackend(e.server.Logger(), e.server.Backend()).MustReadMembersFromBackend()
		for id := range onDisk {
			removed = append(removed, model.ID(id))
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
func (e *Engine) Reroute(m model.Member, urls []string) error {
	if _, err := types.NewURLs(urls); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.transport.UpdatePeer(types.ID(m.ID), urls)
	e.routes[m.ID] = route{recorded: m.PeerURLs, to: urls}
	return nil
}
