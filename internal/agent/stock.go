package agent

import (
	"context"
	"reflect"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// AskStock asks what only etcd's own routes can tell, of peers that may have no agent.
func (a *Agent) AskStock(ctx context.Context) {
	a.askVersions(ctx)
	a.askMemberships(ctx)
}

// askVersions asks the other members of stock data which etcd they run, before etcd starts here (rule 8).
func (a *Agent) askVersions(ctx context.Context) {
	h := a.host
	var others []model.Member
	h.update(func() {
		if h.run.etcd == nil {
			others = slices.DeleteFunc(slices.Clone(h.disk.Stock.Peers), func(m model.Member) bool { return m.ID == h.disk.ID })
		}
	})
	if len(others) > 0 {
		versions := h.Transport.PeerVersions(ctx, others)
		h.update(func() { h.versions = versions })
		a.Wake()
	}
}

// askMemberships lets a blank host find out that a person has added it beside stock members (rule 15).
func (a *Agent) askMemberships(ctx context.Context) {
	h := a.host
	var blank bool
	if h.update(func() { blank = h.disk.Disk == model.Blank }); !blank {
		return
	}
	var agentless []string
	peers, _ := a.peers.all()
	for _, p := range peers {
		if p.Report == nil && p.Problem != "" && !p.Off {
			agentless = append(agentless, p.Address)
		}
	}
	memberships := h.Transport.StockMemberships(ctx, agentless...)
	h.update(func() {
		if h.disk.Disk == model.Blank && !reflect.DeepEqual(memberships, h.stockMemberships) {
			h.stockMemberships = memberships
			a.Wake()
		}
	})
}
