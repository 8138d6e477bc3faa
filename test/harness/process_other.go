//go:build !linux

package harness

import (
	"fmt"
	"os/exec"
	"strings"
)

func dieWithTest(*exec.Cmd) {}

// livingProcesses maps each process to its parent.
func livingProcesses() map[int]int {
	parents := map[int]int{}
	table, _ := exec.Command("ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "state=").Output()
	for line := range strings.Lines(string(table)) {
		var pid, parent int
		var state string
		if _, err := fmt.Sscan(line, &pid, &parent, &state); err == nil && state[0] != 'Z' {
			parents[pid] = parent
		}
	}
	return parents
}

// stillRuns reports whether a process is alive and not suspended.
func stillRuns(pid int) bool {
	state, err := exec.Command("ps", "-o", "state=", "-p", fmt.Sprint(pid)).Output()
	return err == nil && !strings.Contains(string(state), "T")
}
