// Package tls tests TLS, certificates and access control.
// It runs real processes on loopback, and needs only Go.
package tls

import (
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

func TestMain(m *testing.M) { harness.MainInTurn(m) }
