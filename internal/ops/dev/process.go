package dev

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A process is a started member.
type process struct {
	member
	cmd  *exec.Cmd
	log  *prefixer
	done chan struct{}
}

// start runs a member, and sends it to ended when it has exited.
func start(executable string, m member, args []string, attributes *syscall.SysProcAttr, out *console, ended chan<- *process) (*process, error) {
	p := &process{
		member: m,
		cmd:    exec.Command(executable, args...),
		log:    &prefixer{name: m.name, console: out},
		done:   make(chan struct{}),
	}
	p.cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "AUTOETCD_") || strings.HasPrefix(v, "ETCD_")
	})
	p.cmd.Stdout, p.cmd.Stderr = p.log, p.log
	p.cmd.SysProcAttr = attributes
	p.cmd.WaitDelay = 5 * time.Second
	if err := p.cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", m.name, err)
	}
	go func() {
		_ = p.cmd.Wait() // ProcessState has the outcome
		p.log.flush()
		close(p.done)
		ended <- p
	}()
	return p, nil
}

// failure describes a process that has ended, in its own last words if it had any.
func (p *process) failure() string {
	if p.log.last == "" {
		return p.cmd.ProcessState.String()
	}
	return fmt.Sprintf("%s (%s)", p.log.last, p.cmd.ProcessState)
}

func (p *process) stop(grace time.Duration) {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // fails only if it has ended
	select {
	case <-p.done:
	case <-time.After(grace):
		_ = p.cmd.Process.Kill()
		<-p.done
	}
}
