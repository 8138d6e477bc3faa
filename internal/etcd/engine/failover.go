package engine

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"slices"
	"syscall"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/raft/v3"

	"github.com/autoetcd/autoetcd/internal/etcd/server"
	"github.com/autoetcd/autoetcd/internal/model"
)

// sentinelLife is under the five seconds after which etcd drops, and logs, an idle peer connection.
const sentinelLife = 3 * time.Second

// watchLeader keeps an idle connection to the leader's peer port. When a process
// dies the kernel closes its connections and refuses new ones, and when only its etcd
// stops it closes this one. Raft would notice a whole election timeout later.
func (e *Engine) watchLeader() {
	for e.server.Cfg.PreVote && e.pause(0) {
		newLeader := e.server.LeaderChangedNotify()
		leader := e.server.Leader()
		ctx, cancel := context.WithTimeout(context.Background(), sentinelLife)
		go func() {
			defer cancel()
			select {
			case <-newLeader:
			case <-e.server.StoppingNotify():
			case <-ctx.Done():
			}
		}()
		if peerURL, ok := e.urlOf(leader); ok && leader != e.server.MemberID() && e.seesStop(ctx, peerURL) {
			e.suspect(leader)
		}
		<-ctx.Done()
		cancel()
	}
}

// seesStop reports true as soon as the port refuses a connection, or says that its etcd has stopped.
func (e *Engine) seesStop(ctx context.Context, peerURL *url.URL) bool {
	var dialer net.Dialer
	address := peerURL.Host
	for attempt := 0; ctx.Err() == nil; attempt++ {
		conn, err := dialer.DialContext(ctx, "tcp", address)
		switch {
		case errors.Is(err, syscall.ECONNRESET):
		case err != nil:
			return errors.Is(err, syscall.ECONNREFUSED)
		case attempt > 0 && e.saysStopped(ctx, peerURL):
			_ = conn.Close()
			return true
		default:
			address = conn.RemoteAddr().String() // no name lookup when every millisecond counts
			unwatch := context.AfterFunc(ctx, func() { _ = conn.Close() })
			_, _ = io.Copy(io.Discard, conn)
			unwatch()
			_ = conn.Close()
		}
		// A proxy may accept and close for ever.
		time.Sleep(time.Duration(attempt*attempt) * time.Millisecond)
	}
	return false
}

func (e *Engine) saysStopped(ctx context.Context, peerURL *url.URL) bool {
	header, err := e.askPeer(ctx, peerURL, "/version")
	return err == nil && header.Get(server.StoppedHeader) != ""
}

func (e *Engine) urlOf(id types.ID) (*url.URL, bool) {
	m := e.server.Cluster().Member(id)
	if m == nil || len(m.PeerURLs) == 0 {
		return nil, false
	}
	urls := m.PeerURLs
	e.mu.Lock()
	defer e.mu.Unlock()
	if r, ok := e.routes[model.ID(id)]; ok {
		urls = r.to
	}
	u, err := url.Parse(urls[0])
	return u, err == nil
}

// suspect lets this follower vote at once, and asks the others by pre-vote. If
// the leader is alive they refuse, and its next heartbeat sets all as it was.
func (e *Engine) suspect(leader types.ID) {
	ctx := context.Background()
	before := e.node.Status()
	following := before.RaftState == raft.StateFollower && before.Lead != raft.None && before.Lead == uint64(leader)
	if !following || !e.server.Cfg.PreVote || e.node.ForgetLeader(ctx) != nil {
		return
	}
	e.inFlight.forewarn(e.electionTimeout())
	others := slices.DeleteFunc(e.voters(), func(m *membership.Member) bool { return m.ID == leader })
	if e.campaignInTurns(others, before.GetTerm(), 1) == leader {
		e.inFlight.dropWarning()
	}
}
