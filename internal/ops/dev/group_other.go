//go:build !linux

package dev

import (
	"fmt"
	"io"
	"os/exec"
	"syscall"
)

// A group ties the members' lives to ours. With no parent-death signal here, a
// shell leads their process group and kills it when our end of a pipe closes.
type group struct {
	leader   *exec.Cmd
	lifeline io.Closer
}

func newGroup() (group, error) {
	leader := exec.Command("/bin/sh", "-c", "read line; kill -s KILL 0")
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := leader.StdinPipe()
	if err == nil {
		err = leader.Start()
	}
	if err != nil {
		return group{}, fmt.Errorf("start the members' process group: %w", err)
	}
	return group{leader: leader, lifeline: lifeline}, nil
}

func (g group) attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pgid: g.leader.Process.Pid}
}

func (g group) close() {
	_ = g.lifeline.Close()
	_ = g.leader.Wait()
}
