// Package cluster tests how a cluster forms, changes its members and stays healthy.
// It runs real processes on loopback, and needs only Go.
package cluster

import (
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

func TestMain(m *testing.M) { harness.MainInTurn(m) }
