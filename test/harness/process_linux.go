package harness

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

// dieWithTest covers a test binary that panics or times out, and so skips its cleanups.
func dieWithTest(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}

// livingProcesses maps each process to its parent.
func livingProcesses() map[int]int {
	parents := map[int]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		const state, parent, threads = 0, 1, 17
		// A zombie's files stay open until its last thread has gone.
		if len(fields) > threads && (string(fields[state]) != "Z" || string(fields[threads]) != "1") {
			parents[pid], _ = strconv.Atoi(string(fields[parent]))
		}
	}
	return parents
}

// stillRuns reports whether a process has a thread that is not suspended.
func stillRuns(pid int) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
	for _, thread := range threads {
		if stat, err := os.ReadFile(thread); err == nil && !bytes.Contains(stat, []byte(") T ")) {
			return true
		}
	}
	return false
}
