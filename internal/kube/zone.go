package kube

import (
	"context"
	"strings"
	"sync"
	"time"
)

const zoneLabel = "topology.kubernetes.io/zone"

func (n node) zone() string { return strings.ToLower(n.Metadata.Labels[zoneLabel]) }

// nodeZone follows the zone of one Node, or of none if it has no name.
type nodeZone struct {
	name string

	mu      sync.Mutex
	zone    string
	problem error
	readAt  time.Time
}

// get keeps the last zone that it read. A cluster works without one, so a failure is only a warning.
func (z *nodeZone) get(ctx context.Context) (zone string, warnings []string) {
	z.mu.Lock()
	defer z.mu.Unlock()
	if z.name != "" && time.Since(z.readAt) >= nodeInterval {
		var n node
		if z.problem, z.readAt = (object{resource: nodes, name: z.name}).get(ctx, &n), time.Now(); z.problem == nil {
			z.zone = n.zone()
		}
	}
	if z.problem != nil && z.zone == "" {
		warnings = []string{"this host's zone is unknown: " + z.problem.Error()}
	}
	return z.zone, warnings
}
