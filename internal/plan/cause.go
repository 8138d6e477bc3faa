package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/model"
)

// Cause is what has been seen to be wrong with a host, in a word that metrics can carry (rule 19).
type Cause string

// The causes.
const (
	DiskStalled        Cause = "disk-stalled"
	DiskFull           Cause = "disk-full"
	DiskSlow           Cause = "disk-slow"
	CertificateExpired Cause = "certificate-expired"
	OneWayLink         Cause = "one-way-link"
	Unreachable        Cause = "unreachable"
)

// causeTexts has what is said of a host, and the next step. Neither changes with time, so a log has them once.
var causeTexts = map[Cause]struct{ problem, advice string }{
	DiskStalled:        {"has a stalled disk: a sync has not returned for over " + stallTime.String(), "check the disk of %s"},
	DiskFull:           {"has a full disk", "make room on the disk of %s"},
	DiskSlow:           {"has a disk that is much slower than the others'", "check the disk of %s, and what else uses it"},
	CertificateExpired: {"has an expired certificate", "renew the certificate of %s"},
	OneWayLink:         {"calls this host, but cannot be called", "let this host reach the peer port of %s"},
}

// cause returns the gravest that is known of a member, or nothing.
func (c cluster) cause(m model.Member) Cause {
	host, owned := c.owner(m)
	switch peer := c.host(m.Address); {
	case owned && stalled(host):
		return DiskStalled
	case owned && (host.DiskFull || host.Room != nil && host.Room.Full):
		return DiskFull
	case owned && host.Trust.Expired != "", peer.Expired:
		return CertificateExpired
	case peer.OneWay:
		return OneWayLink
	case !owned && peer.Off && !m.Unstarted:
		return Unreachable
	case owned && len(c.fasterVoters(host)) > 0:
		return DiskSlow
	}
	return ""
}

// disabling returns the cause that keeps a member from serving, if that is known and is not mere silence.
func (c cluster) disabling(m model.Member) Cause {
	if cause := c.cause(m); !c.ready(m) && (cause == DiskStalled || cause == DiskFull || cause == CertificateExpired) {
		return cause
	}
	return ""
}

// adviseOnCauses returns the next step for each known cause among members, and the members that have none.
func (c cluster) adviseOnCauses(members []model.Member) (advice []string, unexplained []model.Member) {
	for _, cause := range []Cause{DiskStalled, DiskFull, CertificateExpired} {
		if affected := filter(members, func(m model.Member) bool { return c.disabling(m) == cause }); len(affected) > 0 {
			advice = append(advice, fmt.Sprintf(causeTexts[cause].advice, memberAddresses(affected)))
		}
	}
	return advice, filter(members, func(m model.Member) bool { return c.disabling(m) == "" })
}

func joinAdvice(advice ...string) string {
	return strings.Join(slices.DeleteFunc(advice, func(step string) bool { return step == "" }), "; ")
}

// causeWarnings are for the causes that do not, or not yet, keep a member from serving.
func (c cluster) causeWarnings() (warnings []string) {
	for _, m := range c.view.Members {
		// An expired certificate has a warning of its own, which names the file.
		if cause := c.cause(m); cause != CertificateExpired && c.disabling(m) == "" && causeTexts[cause].problem != "" {
			warnings = append(warnings, m.Address+" "+causeTexts[cause].problem+"; "+fmt.Sprintf(causeTexts[cause].advice, m.Address))
		}
	}
	return warnings
}

// blameOwnCertificate corrects a wait for hosts that may well be running: they refuse this one.
func (o Observation) blameOwnCertificate(decision Decision) Decision {
	expired := o.Self.Trust.Expired
	refused := slices.ContainsFunc(o.Peers, func(p model.Peer) bool { return p.Problem != "" && !p.Off })
	if expired != "" && refused && decision.Action == nil && slices.Contains([]State{Waiting, Joining, Degraded, NoQuorum}, decision.State) {
		decision.Advice = "renew " + expired + ", which has expired, and likewise on the other hosts"
	}
	return decision
}
