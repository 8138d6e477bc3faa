//go:build system && linux

// Package browser tests the pages in Chromium. Chromium fails the requests that it is
// connecting whenever an interface's address changes, so no test here may change one.
package browser

import (
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

func TestMain(m *testing.M) { harness.MainIsolated(m) }
