package server

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/rafthttp"
)

// RaftCaller is an etcd member that sent Raft traffic here while no etcd ran. Its cluster
// has a member at this host's peer URL. Such a member calls several times a second.
type RaftCaller struct {
	ClusterID uint64
	// MemberID and PeerURLs are the caller's own, if it gave them.
	MemberID uint64
	PeerURLs []string
	// At is when it last called.
	At time.Time
}

// RaftCallers returns those that have called since a time, by cluster and member ID.
func (p *Ports) RaftCallers(since time.Time) []RaftCaller { return p.peers.callers.since(since) }

type raftCallers struct {
	mu sync.Mutex
	// latest has the most recent caller last.
	latest []RaftCaller
}

func (c *raftCallers) note(request *http.Request, now time.Time) {
	cluster, err := types.IDFromString(request.Header.Get("X-Etcd-Cluster-ID"))
	if err != nil || cluster == 0 || !strings.HasPrefix(request.URL.Path, rafthttp.RaftPrefix) {
		return
	}
	caller := RaftCaller{ClusterID: uint64(cluster), At: now}
	if member, err := types.IDFromString(request.Header.Get("X-Server-From")); err == nil {
		caller.MemberID = uint64(member)
	}
	if text := request.Header.Get("X-PeerURLs"); len(text) <= maxCallerURLs {
		if urls, err := types.NewURLs(strings.Split(text, ",")); err == nil {
			caller.PeerURLs = urls.StringSlice()
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest = append(slices.DeleteFunc(c.latest, func(old RaftCaller) bool { return byID(old, caller) == 0 }), caller)
	c.latest = c.latest[max(0, len(c.latest)-maxRaftCallers):]
}

func (c *raftCallers) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest = nil
}

func (c *raftCallers) since(t time.Time) []RaftCaller {
	c.mu.Lock()
	defer c.mu.Unlock()
	recent := slices.DeleteFunc(slices.Clone(c.latest), func(caller RaftCaller) bool { return caller.At.Before(t) })
	slices.SortFunc(recent, byID)
	return recent
}

func byID(a, b RaftCaller) int {
	return slices.Compare([]uint64{a.ClusterID, a.MemberID}, []uint64{b.ClusterID, b.MemberID})
}
