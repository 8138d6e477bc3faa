//go:build !linux

package keeper

import (
	"os"
	"syscall"
)

// executable is a path here, so a restart runs whatever binary is there by then.
func executable() (string, error) { return os.Executable() }

func childAttributes() *syscall.SysProcAttr { return nil }

func processName() string { return "" }

func setProcessName(string) {}

// holdsDeletedDatabase cannot tell here.
func holdsDeletedDatabase(int) bool { return false }
