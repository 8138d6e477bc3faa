package plan

import (
	"fmt"
	"slices"
)

// Trust is how far a host has come in a rotation of the CAs. Each rotation makes
// an edition, cross-signed by the one before, so a host may issue from the newest
// at once; what has to wait is dropping the old.
type Trust struct {
	// Editions are those in the host's CA directory, newest first.
	Editions []string `json:"editions"`
	// Issuer is the edition of its present certificates.
	Issuer string `json:"issuer"`
	// Floor is the oldest edition that is still trusted; empty for all.
	Floor string `json:"floor,omitempty"`
	// Reload means that etcd started with CAs that it should no longer trust.
	Reload bool `json:"reload,omitempty"`
	// Outdated means that none of those CAs is among Editions, so that etcd
	// refuses every present certificate.
	Outdated bool `json:"outdated,omitempty"`
	// OldClients means that clients with older certificates are connected.
	OldClients bool `json:"old_clients,omitempty"`
}

// WithLoaded sets what follows from the editions that etcd loaded when it started,
// given those that it would load now.
func (t Trust) WithLoaded(loaded, trusted []string) Trust {
	// A new edition needs no restart: it is cross-signed by the one that etcd has loaded.
	t.Reload = slices.ContainsFunc(loaded, func(edition string) bool { return !slices.Contains(trusted, edition) })
	t.Outdated = len(loaded) > 0 && !slices.ContainsFunc(loaded, func(edition string) bool { return slices.Contains(t.Editions, edition) })
	return t
}

// age is how many editions are newer; all of them, for one that is not there.
func (t Trust) age(edition string) int {
	if i := slices.Index(t.Editions, edition); i >= 0 {
		return i
	}
	return len(t.Editions)
}

func (t Trust) rotating() bool { return len(t.Editions) > 1 && t.age(t.Floor) > 0 }

// trustFloor returns the oldest edition that this host should go on trusting.
func (c cluster) trustFloor() string {
	trust := c.Self.Trust
	if trust.rotating() && c.Self.leads() && len(c.holdingOldTrust()) == 0 {
		return trust.Editions[0]
	}
	floor := trust.Floor
	for _, r := range c.kin(c.Self, fellow) {
		if trust.age(r.Trust.Floor) < trust.age(floor) {
			floor = r.Trust.Floor
		}
	}
	return floor
}

// holdingOldTrust describes whoever has not yet moved to the newest edition.
func (c cluster) holdingOldTrust() []string {
	var holders []string
	for _, m := range c.view.Members {
		if !c.ready(m) {
			holders = append(holders, m.Address+" "+c.ailment(m))
		}
	}
	for _, r := range c.everyone() {
		switch {
		case r.Disk == Retired:
		case r.Trust.Issuer != c.Self.Trust.Editions[0]:
			holders = append(holders, r.Address+" does not have the new CAs")
		case r.Trust.OldClients:
			holders = append(holders, r.Address+" may still have clients with old certificates")
		}
	}
	return holders
}

func (c cluster) trustWarnings() []string {
	if !c.Self.Running || !c.Self.Trust.rotating() {
		return nil
	}
	holders := c.holdingOldTrust()
	if len(holders) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the old CAs stay trusted, as %s; give every host the new CA directory, and reissue the clients' certificates", list(holders))}
}
