//go:build system && linux

// Package system holds the tests that need root, other programs or the files in ../shared.
package system

import (
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

func TestMain(m *testing.M) { harness.MainIsolated(m) }
