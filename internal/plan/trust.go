package plan

import (
	"fmt"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// minCAVersion returns the oldest CA version that this host should go on trusting.
func (c cluster) minCAVersion() string {
	trust := c.Self.Trust
	if trust.Rotating() && c.Self.Leads() && len(c.holdingOldTrust()) == 0 {
		return trust.Versions[0]
	}
	minVersion := trust.MinVersion
	for _, r := range c.related(c.Self, sameCluster) {
		if trust.Age(r.Trust.MinVersion) < trust.Age(minVersion) {
			minVersion = r.Trust.MinVersion
		}
	}
	return minVersion
}

// holdingOldTrust describes whoever has not yet moved to the newest CA version.
func (c cluster) holdingOldTrust() []string {
	var holders []string
	for _, m := range c.view.Members {
		if !c.ready(m) {
			holders = append(holders, m.Address+" "+c.problem(m))
		}
	}
	for _, r := range c.everyone() {
		switch {
		case r.Disk == model.Retired:
		case r.Trust.Issuer != c.Self.Trust.Versions[0]:
			holders = append(holders, r.Address+" does not have the new CAs")
		case r.Trust.OldClients:
			holders = append(holders, r.Address+" may still have clients with old certificates")
		}
	}
	return holders
}

func (c cluster) trustWarnings() []string {
	if !c.Self.Running || !c.Self.Trust.Rotating() {
		return nil
	}
	holders := c.holdingOldTrust()
	if len(holders) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the old CAs stay trusted, as %s; give every host the new CA directory, and reissue the clients' certificates", list(holders))}
}

func (c cluster) newCAWarnings() []string {
	if slices.ContainsFunc(c.hosts, func(r *model.Report) bool { return r.Trust.NewerThanData }) {
		return []string{"the data is restored, but the CAs are new, so the clients' earlier certificates are refused; " +
			"issue them again with `autoetcd pki issue`, or put back your copy of the CA Secret"}
	}
	return nil
}
