// Package dev runs a cluster of real member processes on 127.0.0.1.
package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/sys/files"
)

const (
	startTimeout = 2 * time.Minute
	pollInterval = 50 * time.Millisecond
	pollTimeout  = 2 * time.Second
	stopGrace    = 15 * time.Second
)

// Run starts a cluster and keeps it until ctx ends, which is not an error. The
// members' logs and the instructions for using the cluster go to out.
func Run(ctx context.Context, o Options, out io.Writer) (err error) {
	if err := o.Validate(); err != nil {
		return err
	}
	if err := o.checkPorts(); err != nil {
		return err
	}
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	fate := "kept in " + o.Dir
	if o.Dir == "" {
		if o.Dir, err = os.MkdirTemp("", "autoetcd-dev-"); err != nil {
			return fmt.Errorf("%w; pass --dir to put the data elsewhere", err)
		}
		defer func() { err = errors.Join(err, files.RemoveScratch(o.Dir)) }()
		fate = "in " + o.Dir + " until then; pass --dir to keep it"
	} else if err := o.prepareDir(); err != nil {
		return err
	}

	// Linux sends the parent-death signal when the starting thread ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	group, err := newGroup()
	if err != nil {
		return err
	}
	defer group.close()

	c := &cluster{console: &console{out: out}, ended: make(chan *process, o.Members)}
	defer c.stop()
	for _, m := range o.members() {
		p, err := start(executable, m, o.arguments(m), group.attributes(), c.console, c.ended)
		if err != nil {
			return err
		}
		c.processes = append(c.processes, p)
	}
	if err := c.waitHealthy(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	c.console.printf("%s", c.instructions(invocation(executable, os.Args[0]), fate))
	return c.watch(ctx)
}

type cluster struct {
	console   *console
	processes []*process
	ended     chan *process
}

func (c *cluster) waitHealthy(ctx context.Context) error {
	deadline := time.After(startTimeout)
	for {
		unhealthy := c.check(ctx)
		if unhealthy == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case p := <-c.ended:
			return fmt.Errorf("%s failed to start: %s", p.name, p.failure())
		case <-deadline:
			return fmt.Errorf("the cluster is not healthy after %s: %w", startTimeout, unhealthy)
		case <-time.After(pollInterval):
		}
	}
}

// check returns the first reason why the cluster is not yet healthy.
func (c *cluster) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	for _, p := range c.processes {
		s, err := status.Fetch(ctx, "http://"+p.address(statusOffset))
		if err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		if s.State != status.Healthy {
			return fmt.Errorf("%s is %s: %s", p.name, s.State, s.Reason)
		}
	}
	return nil
}

func (c *cluster) instructions(program, fate string) string {
	var text strings.Builder
	var endpoints []string
	text.WriteString("\nThe cluster is healthy.\n\n")
	for _, p := range c.processes {
		endpoints = append(endpoints, p.address(clientOffset))
		fmt.Fprintf(&text, "  %s  http://%s  status http://%s  pid %d\n",
			p.name, p.address(clientOffset), p.address(statusOffset), p.cmd.Process.Pid)
	}
	text.WriteString("\nTry it from another terminal:\n\n")
	fmt.Fprintf(&text, "  %s etcdctl --endpoints %s put hello world\n", program, strings.Join(endpoints, ","))
	fmt.Fprintf(&text, "  %s status --member %s\n", program, c.processes[0].address(peerOffset))
	fmt.Fprintf(&text, "\nCtrl-C stops it. Its data is %s.\n\n", fate)
	return text.String()
}

// watch outlasts the death of a member: trying that is what a dev cluster is for.
func (c *cluster) watch(ctx context.Context) error {
	for left := len(c.processes); left > 0; left-- {
		select {
		case <-ctx.Done():
			return nil
		case p := <-c.ended:
			c.console.printf("%s has ended (%s); %d of %d still running\n", p.name, p.cmd.ProcessState, left-1, len(c.processes))
		}
	}
	return errors.New("every member has ended")
}

func (c *cluster) stop() {
	var stopping sync.WaitGroup
	for _, p := range c.processes {
		stopping.Go(func() { p.stop(stopGrace) })
	}
	stopping.Wait()
}
