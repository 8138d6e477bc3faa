package dev

import "syscall"

// A group ties the members' lives to ours. They are outside our process group,
// or Ctrl-C and our own SIGTERM would add up to the second signal that kills.
type group struct{}

func newGroup() (group, error) { return group{}, nil }

// attributes uses SIGKILL, since the kernel may repeat the signal for each of
// our threads, and nobody is left to read the log of an orderly stop.
func (group) attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func (group) close() {}
