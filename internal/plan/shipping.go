package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Shipping is a host's part in the backup.
type Shipping struct {
	// Store tells a shared store from one on each host. It is empty until the store has answered.
	Store string `json:"store,omitempty"`
	// Revision is the last one in the store, and Lag how long the store has lacked something.
	Revision int64         `json:"revision,omitempty"`
	Lag      time.Duration `json:"lag,omitempty"`
	Warnings []string      `json:"warnings,omitempty"`
	// Problem is why this host cannot use its store now, and Loss what it has lately found missing there.
	Problem string `json:"problem,omitempty"`
	Loss    string `json:"loss,omitempty"`
	// Encrypted is nil unless this host ships, and has seen the store's latest state.
	Encrypted *bool `json:"encrypted,omitempty"`
}

// Shipper returns the one member that writes to this host's backup store: the
// leader if it shares that store, else the first ready voter that does.
func Shipper(o Observation) (*Report, bool) {
	sharers := filter(o.participants(), func(r *Report) bool {
		return o.countsOn(r) && r.Serves() && r.Generation.known() && r.Shipping.Store != "" && r.Shipping.Store == o.Self.Shipping.Store
	})
	if leader, ok := first(sharers, (*Report).leads); ok {
		return leader, true
	}
	return first(sharers, func(*Report) bool { return true })
}

// BackupProblem says what is wrong with the backup, on whichever host of the
// cluster it was seen, or is empty.
func BackupProblem(o Observation) string {
	firstOf := func(text func(Shipping) string) string {
		found := text(o.Self.Shipping)
		for _, r := range o.participants() {
			if o.countsOn(r) && text(r.Shipping) != "" {
				found = cmp.Or(found, "on "+r.Address+", "+text(r.Shipping))
			}
		}
		return found
	}
	problems := []string{OtherWriter(o), firstOf(func(s Shipping) string { return s.Problem }), firstOf(func(s Shipping) string { return s.Loss })}
	return strings.Join(slices.DeleteFunc(problems, func(text string) bool { return text == "" }), "; and ")
}

// OwnBackup returns the end of this host's generation in its store. For a host
// that has none, it is that of the store's newest.
func OwnBackup(o Observation) (Head, bool) {
	own := o.Self.Generation.ClusterID
	return first(o.Self.Backups, func(h Head) bool { return own == 0 || h.Generation.ClusterID == own })
}

// countsOn reports whether what a host ships is a backup of this host's cluster.
func (o Observation) countsOn(r *Report) bool {
	return r.Address == o.Self.Address || !o.Self.HoldsData() || o.Self.kinshipOf(r) == fellow
}
