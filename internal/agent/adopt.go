package agent

import (
	"context"

	"github.com/autoetcd/autoetcd/internal/plan"
)

// adopter finds out what plan must know before it starts stock data.
type adopter struct{}

// followAdoption runs on each turn of the loop, and must not block.
func (a *Agent) followAdoption(context.Context, plan.Observation) {}

// adoptionLocked is called with a.mu held.
func (a *Agent) adoptionLocked() plan.Adoption { return plan.Adoption{} }

func (a *Agent) adopt(context.Context, plan.Adopt) error { return nil }
