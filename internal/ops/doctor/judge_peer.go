package doctor

import (
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/rpc"
	"github.com/autoetcd/autoetcd/internal/roster"
)

// From etcd's tuning guide, and its source.
const (
	tripsPerHeartbeat = 2  // at most
	tripsPerElection  = 10 // at least
	maxElection       = 50 * time.Second
	maxSkew           = time.Second
)

func judgePeers(f facts) (findings []Finding) {
	for _, p := range f.peers {
		findings = append(findings, judgeReach(p, f.Cluster, f.data.hasData))
		if p.roundTrip > 0 {
			findings = append(findings, judgeRoundTrip(p, f.Needs.Heartbeat, f.Needs.Election))
		}
		if p.answer.err == nil {
			findings = append(findings, judgeClock(p))
		}
	}
	if f.unchecked > 0 {
		findings = append(findings, finding(Note, "reach", "%d more hosts are not checked", f.unchecked))
	}
	return findings
}

func refused(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }

func blocked(err error) bool { return err != nil && !refused(err) }

// judgeReach takes a refusal for a peer that has yet to start, until this host has been in a cluster.
func judgeReach(p peer, cluster string, founded bool) Finding {
	const check = "reach"
	_, peerPort := roster.Split(p.address)
	answers, state := p.answer.err == nil, p.answer.State
	switch {
	case blocked(p.dialErr):
		return judgeBlocked(p.address, fmt.Sprint("port ", peerPort), p.dialErr)
	case refused(p.dialErr) && answers:
		return finding(Fail, check, "%s runs, but refuses this host on port %d", p.address, peerPort).
			fix("open that port in the firewall, and check its --listen-peer-urls")
	case refused(p.dialErr) && !founded:
		return finding(Note, check, "%s is not started yet: its host is up, and refuses connections", p.address)
	case refused(p.dialErr):
		return finding(Warn, check, "%s is not running: its host is up, and refuses connections", p.address).
			fix("start autoetcd there; if it does run, a firewall rejects port %d", peerPort)
	case errors.Is(p.agentErr, rpc.ErrNoAgent):
		return finding(Warn, check, "%s runs etcd, but has no agent on port %d", p.address, peerPort).
			fix("it is a stock etcd or an older autoetcd: give it this release in its turn")
	case answers && p.answer.Cluster != cluster:
		return finding(Fail, check, "%s is in cluster %.80q, not %q", p.address, p.answer.Cluster, cluster).
			fix("give every host the same --cluster, or take that host off the list")
	case errors.Is(p.agentErr, errNoCredentials):
		return finding(Note, check, "%s listens; trust is not checked, as %v", p.address, p.agentErr)
	case errors.Is(p.agentErr, errNoAnswer) || isTimeout(p.agentErr):
		return finding(Fail, check, "%s takes connections on port %d, but does not answer", p.address, peerPort).
			fix("run doctor there; if it finds nothing, check the MTU between the hosts")
	case p.agentErr != nil:
		return finding(Fail, check, "%s does not talk to this host on port %d: %.300s", p.address, peerPort, p.agentErr).
			fix("check that autoetcd runs there, and give both hosts the same CAs, or both --insecure")
	}
	return finding(OK, check, "%s answers, and its state is %.40s", p.address, state)
}

func isTimeout(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}

func judgeBlocked(address, ports string, err error) Finding {
	const check = "reach"
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return finding(Fail, check, "%s does not resolve", address).fix("correct the name, add it to DNS or the hosts file, or list IP addresses")
	}
	if isTimeout(err) {
		return finding(Fail, check, "%s is silent on %s for %v: a firewall drops the packets, or the host is off", address, ports, stepLimit).
			fix("allow TCP to %s between all hosts", ports)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return finding(Fail, check, "%s cannot be reached on %s: %.300s", address, ports, err).
		fix("check the address, that the host is on, and the routes and firewalls on the way")
}

func judgeRoundTrip(p peer, heartbeat, election time.Duration) Finding {
	found := finding(OK, "round-trip", "%s is %v away", p.address, short(p.roundTrip))
	switch {
	case p.roundTrip >= election:
		found.Level = Fail
	case p.roundTrip > tripsPerHeartbeat*heartbeat || tripsPerElection*p.roundTrip > election:
		found.Level = Warn
	default:
		return found
	}
	found.Message += fmt.Sprintf(", too far for a heartbeat of %v and an election timeout of %v", heartbeat, election)
	const step = 10 * time.Millisecond
	beat := max(heartbeat, (p.roundTrip + step - 1).Truncate(step))
	return found.fix("give every host --heartbeat-interval=%d --election-timeout=%d",
		beat.Milliseconds(), min(max(election, tripsPerElection*beat), maxElection).Milliseconds())
}

// judgeClock knows that the peer read its clock at some point between the question and the answer.
func judgeClock(p peer) Finding {
	const check = "clock"
	if p.answer.Time.IsZero() {
		return finding(Note, check, "%s does not tell its time", p.address)
	}
	doubt := p.answer.received.Sub(p.answer.sent) / 2
	skew, direction := p.answer.Time.Sub(p.answer.sent.Add(doubt)), "ahead of"
	if skew < 0 {
		direction = "behind"
	}
	switch skew = skew.Abs(); {
	case skew-doubt > maxSkew:
		return finding(Warn, check, "%s is %v %s this host (±%v), and etcd allows %v", p.address, short(skew), direction, short(doubt), maxSkew).
			fix("run NTP on both hosts, such as chrony or systemd-timesyncd")
	case skew+doubt > maxSkew:
		return finding(Note, check, "%s is %v %s this host (±%v), which may be over %v", p.address, short(skew), direction, short(doubt), maxSkew)
	}
	return finding(OK, check, "%s is within %v of this host", p.address, short(skew+doubt))
}
