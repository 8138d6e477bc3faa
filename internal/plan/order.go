package plan

import (
	"fmt"
	"slices"
)

// Order is an operator's request to begin a new generation. It states what the
// operator was shown, and is carried out on those terms or not at all (rule 13).
type Order struct {
	ID ID `json:"id"`
	// Shown are the hosts that take part, sorted by address.
	Shown []Holding `json:"shown"`
	// Above is the highest generation that was known.
	Above uint64 `json:"above"`

	// The source is a History or a Snapshot. With neither, the operator has accepted an empty cluster.
	History  *History  `json:"history,omitempty"`
	Snapshot *Snapshot `json:"snapshot,omitempty"`
}

// Holding says which data a host has, but not how much of it.
type Holding struct {
	Address   string `json:"address"`
	Disk      Disk   `json:"disk"`
	ClusterID ID     `json:"cluster_id,omitempty"`
	Member    ID     `json:"member,omitempty"`
	Vanished  bool   `json:"vanished,omitempty"`
	Auth      bool   `json:"auth,omitempty"`
}

// History names the copies that a recovery may start from. The most advanced one is the source.
type History struct {
	Generation Generation `json:"generation"`
	// Disks are addresses. The cluster ID is not enough, as stock etcd gives unrelated clusters the same one.
	Disks []string `json:"disks,omitempty"`
	// Backup means that the backup of this generation counts too.
	Backup bool `json:"backup,omitempty"`
	// Least is the position that the source must have reached.
	Least Position `json:"least"`
}

// Snapshot describes a database that an operator uploads to the host that takes the order.
type Snapshot struct {
	SHA256   string `json:"sha256"`
	Size     int64  `json:"size"`
	Revision int64  `json:"revision"`
	// Highest is the highest revision that its backup has seen.
	Highest int64 `json:"highest"`
	Auth    bool  `json:"auth,omitempty"`
}

func holdingOf(r *Report) Holding {
	return Holding{Address: r.Address, Disk: r.Disk, ClusterID: r.Generation.ClusterID, Member: r.ID, Vanished: r.Vanished, Auth: r.Auth}
}

func (order Order) addresses() []string {
	return each(order.Shown, func(h Holding) string { return h.Address })
}

func (order Order) binds(r *Report) bool {
	return r.Promise != nil && r.Promise.Attempt.OrderID() == order.ID
}

// changeAt says how a host differs from what the operator was shown; empty if it does not.
func (order Order) changeAt(r *Report) string {
	now := holdingOf(r)
	shown, ok := first(order.Shown, func(h Holding) bool { return h.Address == r.Address })
	switch {
	case !ok && r.HoldsData():
		return r.Address + " has turned up, and holds data"
	case !ok, now == shown:
		return ""
	case shown.Vanished && r.Disk == Blank && !r.Running:
		return "" // the order itself has stopped that etcd
	case now.Auth != shown.Auth && now.Member == shown.Member && now.Disk == shown.Disk:
		return "auth has been turned on or off on " + r.Address
	}
	return "what a host holds has changed: now " + describeHolding(r)
}

// breach says which term of the order no longer holds; empty if all do.
func (order Order) breach(o Observation) string {
	for _, r := range o.participants() {
		if change := order.changeAt(r); change != "" {
			return change
		}
	}
	if g, ok := first(o.knownGenerations(), func(g Generation) bool { return g.Number > order.Above }); ok {
		return "a later generation has turned up: " + g.String()
	}
	if backup, ok := o.newestBackup(); ok && order.History == nil && order.Snapshot == nil {
		return "a backup has turned up: " + backup.Generation.String()
	}
	return ""
}

// shortfall says why no copy in reach is the data that the operator was shown; empty if one is.
func (order Order) shortfall(o Observation, hosts []*Report) string {
	history := order.History
	if history == nil {
		return ""
	}
	source, ok := bestCopy(history.copies(o, hosts))
	if ok && !source.Position.before(history.Least) {
		return ""
	}
	why := fmt.Sprintf("no copy in reach holds %s up to log index %d any more", history.Generation, history.Least.Index)
	if w, ok := first(o.Witnesses, Witness.silent); ok && history.Backup {
		why += fmt.Sprintf(": %s does not answer (%s)", w.Name, w.Problem)
	}
	return why
}

func (h History) copies(o Observation, hosts []*Report) []dataCopy {
	return filter(o.copiesOn(hosts), func(c dataCopy) bool {
		named := c.origin == FromDisk && slices.Contains(h.Disks, c.address) || c.origin == FromBackup && h.Backup
		return named && c.Generation.ClusterID == h.Generation.ClusterID
	})
}
