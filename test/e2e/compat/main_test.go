// Package compat tests what other programs and earlier releases rely on.
// It runs real processes on loopback, and needs only Go.
package compat

import (
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

func TestMain(m *testing.M) { harness.MainInTurn(m) }
