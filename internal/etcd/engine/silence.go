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

func (s *silence) noteDelay(delay time.Duration, now time.Time) {
	if delay >= s.recentDelay(now) {
		s.delay, s.delayAt = delay, now
	}
}

func (s *silence) recentDelay(now time.Time) time.Duration {
	return time.Duration(float64(s.delay) * math.Exp2(-now.Sub(s.delayAt).Seconds()/delayHalfLife.Seconds()))
}

// poll takes the time at which a message from the leader was last seen, and reports whether the next is overdue.
func (s *silence) poll(leader types.ID, heardAt, now time.Time) (overdue bool) {
	if leader != s.leader {
		s.leader, s.pingedAt, s.answer = leader, time.Time{}, nil
	}
	select {
	case took := <-s.answer:
		s.answer = nil
		s.noteDelay(took, now)
	default:
	}
	silentFor := now.Sub(heardAt)
	overdue = silentFor >= s.heartbeat()*3/4
	if s.answer == nil && (overdue && now.Sub(s.pingedAt) >= s.heartbeat()/2 || now.Sub(s.pingedAt) >= pingInterval) {
		s.pingedAt, s.answer = now, make(chan time.Duration, 1)
		go s.ping(leader, s.answer)
	}

	patience := max(s.electionTimeout()/10, delayMargin*s.recentDelay(now))
	lost := s.answer != nil && now.Sub(s.pingedAt) >= patience && silentFor >= s.heartbeat()*3/4+patience
	if lost && !s.suspected {
		go s.suspect(leader)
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
