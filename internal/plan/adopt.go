package plan

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/autoetcd/autoetcd/internal/model"
)

const (
	// oldestPeer is the minor version of the oldest etcd that survives beside 3.7.
	oldestPeer = 5
	// shownV2Keys is how many keys a refusal names.
	shownV2Keys = 3
)

// Adoption is what a host knows of data that stock etcd wrote (rule 8).
type Adoption struct {
	model.Stock
	// Versions has what each member's peer port said when last asked: "" for nothing.
	Versions map[model.ID]string
	// Shortfall is how many bytes the disk lacks for the copy.
	Shortfall int64
}

// Adopt prepares stock data for its first start.
type Adopt struct{ action }

func (Adopt) String() string { return "keep a copy of the stock data" }

// beforeAdopting returns what must come before etcd starts on this disk, if anything.
// Every wait comes before the first write, so the old etcd can still be put back.
func (o Observation) beforeAdopting() (Decision, bool) {
	if refusal, ok := o.refuseStock(); ok {
		return refusal, true
	}
	if step, ok := o.awaitOldPeers(); ok {
		return step, true
	}
	return o.prepareStock()
}

// prepareStock returns what must come before etcd 3.7 reads this disk, if anything.
func (o Observation) prepareStock() (Decision, bool) {
	if refusal, ok := o.refuseStock(); ok || !o.Adoption.Pending {
		return refusal, ok
	}
	if lack := o.Adoption.Shortfall; lack > 0 {
		return wait(Waiting, "free that much on the data directory's disk, or enlarge it; adoption then goes on by itself",
			"%s has no room for a copy of stock etcd's data: it lacks %d MiB", o.Self.Address, (lack-1)>>20+1), true
	}
	return do(Waiting, Adopt{}, "autoetcd has no record of this data, and etcd 3.7 will change it"), true
}

func (o Observation) refuseStock() (Decision, bool) {
	stock := o.Adoption
	if stock.Problem != "" {
		return wait(Waiting, "start the old etcd on it once and stop it cleanly; if that fails and the other members are sound, empty the directory",
			"the data on %s cannot be adopted, and is untouched: %s", o.Self.Address, stock.Problem), true
	}
	if len(stock.V2Keys) == 0 {
		return Decision{}, false
	}
	keys := each(stock.V2Keys[:min(len(stock.V2Keys), shownV2Keys)], func(key string) string { return fmt.Sprintf("%.64q", key) })
	if more := len(stock.V2Keys) - len(keys); more > 0 {
		keys = append(keys, "and "+strconv.Itoa(more)+" more")
	}
	return wait(Waiting, "start the old etcd again, with --enable-v2, and save the keys: `curl -i 'http://HOST:PORT/v2/keys/?recursive=true&quorum=true' >FILE`, "+
		"and likewise each name that begins with _; delete each with `ETCDCTL_API=2 etcdctl rm --recursive KEY`; "+
		"start autoetcd again, with --enable-v2, and run `autoetcd import-v2 --from FILE --to URL`",
		"the data on %s holds v2 keys (%s), which etcd 3.7 would drop; it is untouched", o.Self.Address, list(keys)), true
}

// awaitOldPeers keeps Raft away from etcd 3.4 and older, which panics at the
// first entry that 3.7 proposes, and again at every restart.
func (o Observation) awaitOldPeers() (Decision, bool) {
	members := o.related(o.Self, sameCluster)
	var old []string
	var notAsked, unreachable []model.Member
	for _, m := range o.Adoption.Peers {
		version, asked := o.Adoption.Versions[m.ID]
		accounted := slices.ContainsFunc(members, func(r *model.Report) bool { return r.ID == m.ID || r.HasRemoved(m.ID) })
		switch {
		case m.ID == o.Self.ID || accounted || o.host(m.Address).Report != nil:
		case !asked:
			notAsked = append(notAsked, m)
		case version == "":
			unreachable = append(unreachable, m)
		case model.OlderThan(version, oldestPeer):
			old = append(old, fmt.Sprintf("%s runs etcd %s", m.Address, version))
		}
	}
	// A running member has already found every member accounted for.
	mayBeOld := o.Adoption.Version != "" && model.OlderThan(o.Adoption.Version, oldestPeer) &&
		!slices.ContainsFunc(members, func(r *model.Report) bool { return r.Running })
	switch {
	case len(old) > 0:
		return wait(Waiting, "stop etcd on every member and start autoetcd in its place; or first upgrade them all to 3.5",
			"%s, which etcd 3.7 would crash", list(old)), true
	case len(notAsked) > 0:
		return wait(Waiting, "", "asking %s for etcd's version", memberAddresses(notAsked)), true
	case len(unreachable) > 0 && mayBeOld:
		return wait(Waiting, "start autoetcd there, even on an empty disk; if a host is gone for good, run `etcdctl member remove` under the old etcd first",
			"the data is of an etcd %s cluster, and no agent answers for %s: the old etcd may come back there, and 3.7 would crash it",
			o.Adoption.Version, memberAddresses(unreachable)), true
	}
	return Decision{}, false
}
