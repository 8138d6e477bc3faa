package plan

import "time"

// Shipping is a host's part in the backup.
type Shipping struct {
	// Store tells a shared store from one on each host. It is empty until the store has answered.
	Store string `json:"store,omitempty"`
	// Revision is the last one in the store, and Lag how long the store has lacked something.
	Revision int64         `json:"revision,omitempty"`
	Lag      time.Duration `json:"lag,omitempty"`
	Warnings []string      `json:"warnings,omitempty"`
}

// Shipper returns the one member that writes to this host's backup store: the
// leader if it shares that store, else the first ready voter that does.
func Shipper(o Observation) (*Report, bool) {
	sharers := filter(o.participants(), func(r *Report) bool {
		ours := r.Address == o.Self.Address || !o.Self.HoldsData() || o.Self.kinshipOf(r) == fellow
		return ours && r.Serves() && r.Generation.known() && r.Shipping.Store != "" && r.Shipping.Store == o.Self.Shipping.Store
	})
	if leader, ok := first(sharers, (*Report).leads); ok {
		return leader, true
	}
	return first(sharers, func(*Report) bool { return true })
}
