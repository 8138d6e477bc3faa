package config

import (
	"os"
	"path/filepath"

	"github.com/autoetcd/autoetcd/internal/etcd/flags"
)

// Stock etcd reads its --initial-* and discovery flags only when it has no data.
// On a member with data they may be stale or spent, and must do no harm.

func (l *loader) hasData() bool {
	_, err := os.Stat(filepath.Join(l.DataDir, "member", "snap", "db"))
	return err == nil
}

func (l *loader) readDiscovery() error {
	given := l.stock.V2Discovery
	switch discovers := flags.Discovers(l.Etcd); {
	case l.here.discovered != "":
		l.Etcd.InitialCluster = l.here.discovered
	case l.hasData():
	case given != "":
		return usagef("%s: etcd 3.6 dropped v2 discovery; use --discovery-endpoints, or list the hosts with --initial-cluster", given)
	case discovers && (l.stock.IsSet("initial-cluster") || l.own.isSet("peers")):
		return usagef("discovery and a list both name the hosts; remove one of them")
	default:
		l.Discovers = discovers
	}
	return nil
}

// unlessSpent turns a fault of --initial-cluster into a warning on a member that has data.
func (l *loader) unlessSpent(err error) error {
	if l.Mode != Stock || l.listed.flag != initialCluster || !l.hasData() {
		return err
	}
	l.warnf("%v; it is ignored, since this member has data", err)
	l.listed = listing{}
	return nil
}

// unresolvedOwnEntry finds this host in --initial-cluster by its name, as stock etcd does, while
// the entry's host does not resolve: a container's name enters DNS only some time after it starts.
func (l *loader) unresolvedOwnEntry() (entry, bool) {
	for _, e := range l.listed.entries {
		if l.listed.flag == initialCluster && e.Name == l.Etcd.Name && !l.place(e.Address).Resolved() && !isSiblingPod(l.here.hostname, hostOf(e.Address)) {
			return e, true
		}
	}
	return entry{}, false
}
