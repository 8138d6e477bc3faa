// Package recovery tests backups, restores and recovery from lost or damaged data.
// It runs real processes on loopback, and needs only Go.
package recovery

import (
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

func TestMain(m *testing.M) { harness.MainInTurn(m) }
