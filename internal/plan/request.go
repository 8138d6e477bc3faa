package plan

import (
	"fmt"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

func holdingOf(r *model.Report) model.Holding {
	return model.Holding{Address: r.Address, Disk: r.Disk, ClusterID: r.Generation.ClusterID, Member: r.ID, Vanished: r.Vanished, Auth: r.Auth}
}

// changeAt says how a host differs from what the operator was shown; empty if it does not.
func changeAt(request model.Request, r *model.Report) string {
	now := holdingOf(r)
	shown, ok := first(request.Shown, func(h model.Holding) bool { return h.Address == r.Address })
	switch {
	case !ok && r.HoldsData():
		return r.Address + " has turned up, and holds data"
	case !ok, now == shown:
		return ""
	case shown.Vanished && r.Disk == model.Blank && !r.Running:
		return "" // the request itself has stopped that etcd
	case now.Auth != shown.Auth && now.Member == shown.Member && now.Disk == shown.Disk:
		return "auth has been turned on or off on " + r.Address
	}
	return "what a host holds has changed: now " + describeHolding(r)
}

// breachOf says which term of the request no longer holds; empty if all do.
func breachOf(request model.Request, o Observation) string {
	for _, r := range o.participants() {
		if change := changeAt(request, r); change != "" {
			return change
		}
	}
	if g, ok := first(o.knownGenerations(), func(g model.Generation) bool { return g.Number > request.Above }); ok {
		return "a later generation has turned up: " + g.String()
	}
	if backup, ok := o.newestBackup(); ok && request.History == nil && request.Snapshot == nil {
		return "a backup has turned up: " + backup.Generation.String()
	}
	return ""
}

// shortfallOf says why no copy in reach is the data that the operator was shown; empty if one is.
func shortfallOf(request model.Request, o Observation, hosts []*model.Report) string {
	history := request.History
	if history == nil {
		return ""
	}
	source, ok := bestCopy(copiesOf(*history, o, hosts))
	if ok && !source.Position.Before(history.Least) {
		return ""
	}
	why := fmt.Sprintf("no copy in reach holds %s up to log index %d any more", history.Generation, history.Least.Index)
	if w, ok := first(o.Witnesses, Witness.unreachable); ok && history.Backup {
		why += fmt.Sprintf(": %s does not answer (%s)", w.Name, w.Problem)
	}
	return why
}

func copiesOf(h model.History, o Observation, hosts []*model.Report) []dataCopy {
	return filter(o.copiesOn(hosts), func(c dataCopy) bool {
		named := c.origin == FromDisk && slices.Contains(h.Disks, c.address) || c.origin == FromBackup && h.Backup
		return named && c.Generation.ClusterID == h.Generation.ClusterID
	})
}
