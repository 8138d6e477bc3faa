package engine

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.etcd.io/etcd/client/pkg/v3/types"
)

const (
	// busyTime is how long after a write a member watches closely. A compaction may take that long to show.
	busyTime = 5 * time.Second
	// missedBeats is after how many heartbeats without a message a peer counts as unheard.
	missedBeats = 3
)

// link is Raft's traffic with one peer.
type link struct {
	sent, received flow
}

// flow is a count of bytes, and when it was last seen to grow.
type flow struct {
	counter prometheus.Counter
	bytes   float64
	at      time.Time
}

func (f *flow) poll(now time.Time) {
	if bytes := read(f.counter).GetCounter().GetValue(); bytes != f.bytes || f.at.IsZero() {
		f.bytes, f.at = bytes, now
	}
}

// traffic watches Raft's messages, and sets off the costlier checks only when those give reason to.
type traffic struct {
	*Engine
	links   map[types.ID]*link
	silence silence

	committed uint64
	// These are when the commit index last moved, and when each check was last made.
	wroteAt, checkedAt, sampledAt time.Time
	// syncs and syncSeconds are the totals at sampledAt.
	syncs       uint64
	syncSeconds float64
}

func (e *Engine) watchTraffic() {
	t := traffic{Engine: e, links: map[types.ID]*link{}, silence: silence{Engine: e}}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for due := time.Now(); ; {
		select {
		case <-timer.C:
		case <-e.server.StoppingNotify():
			return
		}
		now := time.Now()
		next := t.poll(now, now.Sub(due))
		due = time.Now().Add(next)
		timer.Reset(next)
	}
}

func (e *Engine) heartbeat() time.Duration {
	return time.Duration(e.server.Cfg.TickMs) * time.Millisecond
}

// poll takes how late it was run, and returns the time until the next.
func (t *traffic) poll(now time.Time, late time.Duration) time.Duration {
	if committed := t.server.CommittedIndex(); committed != t.committed || t.server.AppliedIndex() < committed {
		t.committed, t.wroteAt = committed, now
	}
	leader, busy := t.server.Leader(), now.Sub(t.wroteAt) < busyTime
	if busy {
		nudge(t.measureDue)
	}
	if now.Sub(t.checkedAt) >= readinessInterval {
		t.checkedAt = now
		if flows := t.flows(leader, now); busy || !flows {
			nudge(t.readDue)
		}
		t.checkPace(leader, now)
	}
	if leader == 0 || leader == t.server.MemberID() || !t.server.Cfg.PreVote {
		t.silence.follow(0)
		return readinessInterval
	}
	if !t.silence.follow(leader) {
		t.silence.noteLateness(late, now)
	}
	overdue := t.silence.poll(t.linkTo(leader, now).received.at, now)
	switch {
	case overdue:
		return t.heartbeat() / 10
	case now.Sub(t.wroteAt) < 2*t.heartbeat(): // under load the next message is due at once, so its absence shows sooner
		return t.heartbeat() / 4
	}
	return 2 * t.heartbeat()
}

func (t *traffic) linkTo(id types.ID, now time.Time) *link {
	l := t.links[id]
	if l == nil {
		l = &link{}
		l.sent.counter, l.received.counter = etcdsMetrics().sent.WithLabelValues(id.String()), etcdsMetrics().received.WithLabelValues(id.String())
		t.links[id] = l
	}
	l.sent.poll(now)
	l.received.poll(now)
	return l
}

// flows reports whether heartbeats and their answers pass between this member and its leader, or each of its followers.
// Sending waits for the disk, so a member whose disk has stalled falls silent.
func (t *traffic) flows(leader types.ID, now time.Time) bool {
	isSilent := func(id types.ID) bool {
		l, limit := t.linkTo(id, now), missedBeats*t.heartbeat()
		return !t.linked(id) || now.Sub(l.sent.at) > limit || now.Sub(l.received.at) > limit
	}
	unheard := 0
	if leader == t.server.MemberID() {
		for _, m := range t.server.Cluster().Members() {
			if m.ID != leader && isSilent(m.ID) {
				unheard++
			}
		}
	}
	t.pace.update(func() {
		if unheard != t.pace.unheard {
			t.pace.unheard = unheard
			t.changed()
		}
	})
	return leader != 0 && unheard == 0 && (leader == t.server.MemberID() || !isSilent(leader))
}

func (t *traffic) checkPace(leader types.ID, now time.Time) {
	waiting := t.pace.at(now).Waiting
	if waiting >= readinessInterval {
		t.probeDisk()
		t.changed()
	}
	// Without a leader the read is not slow. It will not be answered at all.
	if leader == 0 && waiting >= t.electionTimeout() {
		t.ready.Store(false)
	}
	if now.Sub(t.sampledAt) < time.Second || now.Sub(t.wroteAt) > busyTime {
		return
	}
	totals := read(etcdsMetrics().syncs).GetHistogram()
	if syncs := totals.GetSampleCount() - t.syncs; syncs > 0 {
		t.pace.addSync(time.Duration((totals.GetSampleSum() - t.syncSeconds) / float64(syncs) * float64(time.Second)))
	}
	t.sampledAt, t.syncs, t.syncSeconds = now, totals.GetSampleCount(), totals.GetSampleSum()
}
