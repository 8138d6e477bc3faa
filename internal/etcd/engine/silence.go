package engine

import (
	"context"
	"io"
	"math"
	"net/http"
	"net/url"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/rafthttp"
)

const (
	// pingInterval keeps the connection open, which the peer port would close after five seconds, and the delay known.
	pingInterval = 4 * time.Second
	// delayMargin is how many times the longest recent delay a ping may take. Such a delay counts half after delayHalfLife.
	delayMargin   = 3
	delayHalfLife = 10 * time.Second
)

// silence notices a leader that is frozen or unplugged, which closes no connection. Its heartbeats wait for its disk, so their
// absence proves little. But a follower that misses one pings the leader's peer port, and that waits for nothing.
// Only watchTraffic's goroutine uses it.
type silence struct {
	*Engine
	// delay is the longest that a ping has lately taken, or that this process has waited to be run.
	delay   time.Duration
	delayAt time.Time

	// leader was pinged at pingedAt. answer is nil once that has ended.
	leader   types.ID
	pingedAt time.Time
	answer   chan time.Duration
	// suspected means that the present silence has had its election.
	suspected bool
}

// noteDelay lets no single delay count for more than twice the last: one long pause is a fault, and says little of the next.
func (s *silence) noteDelay(delay time.Duration, now time.Time) {
	if recent := s.recentDelay(now); delay >= recent {
		s.delay, s.delayAt = min(delay, 2*recent+s.heartbeat()/10), now
	}
}

// noteLateness takes how long this process has just waited to be run. The leader's answer may have waited with it.
func (s *silence) noteLateness(late time.Duration, now time.Time) {
	if s.noteDelay(late, now); s.answer != nil {
		s.pingedAt = s.pingedAt.Add(late)
	}
}

func (s *silence) recentDelay(now time.Time) time.Duration {
	return time.Duration(float64(s.delay) * math.Exp2(-now.Sub(s.delayAt).Seconds()/delayHalfLife.Seconds()))
}

// follow forgets the last leader's ping, and reports whether this is another.
func (s *silence) follow(leader types.ID) (changed bool) {
	if changed = leader != s.leader; changed {
		s.leader, s.pingedAt, s.answer, s.suspected = leader, time.Time{}, nil, false
	}
	return changed
}

// poll takes the time at which a message from the leader was last seen, and reports whether the next may be overdue.
func (s *silence) poll(heardAt, now time.Time) (overdue bool) {
	select {
	case took := <-s.answer:
		s.answer = nil
		s.noteDelay(took, now)
	default:
	}
	silentFor := now.Sub(heardAt)
	overdue = silentFor >= s.heartbeat()/2
	if s.answer == nil && (overdue && now.Sub(s.pingedAt) >= s.heartbeat()/2 || now.Sub(s.pingedAt) >= pingInterval) {
		s.pingedAt, s.answer = now, make(chan time.Duration, 1)
		go s.ping(s.leader, s.answer)
	}

	patience := max(s.electionTimeout()/10, delayMargin*s.recentDelay(now))
	lost := s.answer != nil && now.Sub(s.pingedAt) >= patience && silentFor >= s.heartbeat()/2+patience && silentFor >= s.heartbeat()*3/2
	if lost && !s.suspected {
		go s.suspect(s.leader)
	}
	s.suspected = lost
	return overdue
}

// ping sends how long the leader's host took to react. Even a refusal is a reaction; watchLeader deals with those.
func (e *Engine) ping(leader types.ID, took chan<- time.Duration) {
	began := time.Now()
	defer func() { took <- time.Since(began) }()
	peerURL, known := e.urlOf(leader)
	if !known {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), e.electionTimeout())
	defer cancel()
	_, _ = e.askPeer(ctx, peerURL, rafthttp.ProbingPrefix)
}

// askPeer returns the header of a peer port's answer.
func (e *Engine) askPeer(ctx context.Context, peerURL *url.URL, path string) (http.Header, error) {
	request := &http.Request{URL: peerURL.ResolveReference(&url.URL{Path: path}), Header: http.Header{}}
	response, err := e.peers.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 1<<10) // so that the connection is used again
	return response.Header, nil
}
