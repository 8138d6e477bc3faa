package gateway

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/roster"
)

const (
	askInterval = time.Second
	// leastInterval holds however many dials fail.
	leastInterval = 200 * time.Millisecond
)

// Cluster says which cluster to follow.
type Cluster struct {
	Name    string // "" is any
	Seeds   roster.Source
	DataDir string // "" remembers nothing
}

type follower struct {
	Cluster
	gateway      *Gateway
	known, saved membership
	inherited    []roster.Host // from stock etcd's proxy
	backends     []Backend
	troubles     map[string]bool // by warning
}

// Follow keeps the backends in step with the cluster's voters until ctx ends.
func (g *Gateway) Follow(ctx context.Context, c Cluster) {
	f := &follower{Cluster: c, gateway: g, troubles: map[string]bool{}}
	f.recall()
	if seeds, ok := c.Seeds.(roster.Refresher); ok {
		// Or the one warning about them would say only that there is no answer yet.
		first, cancel := context.WithTimeout(ctx, askTimeout)
		seeds.Refresh(first)
		cancel()
	}
	for ctx.Err() == nil {
		f.askAll(ctx)
		pause(ctx, leastInterval, nil)
		pause(ctx, askInterval-leastInterval, g.failed)
	}
}

func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
}

func (f *follower) recall() {
	if f.DataDir == "" {
		return
	}
	var err error
	if f.known, err = recall(f.DataDir, f.Name); err != nil {
		f.gateway.log.Warn("the remembered members are not used", "file", filepath.Join(f.DataDir, memoryFile), "error", err)
	}
	f.saved, f.inherited = f.known, recallStock(f.DataDir)
	if errors.Is(err, errNewer) {
		f.DataDir = "" // that file is not ours to replace
	}
	f.route(conclude(f.known, f.Name, nil, 0).backends)
}

func (f *follower) askAll(ctx context.Context) {
	hosts := f.hosts()
	views, failures := make([]view, len(hosts)), make([]error, len(hosts))
	var asking sync.WaitGroup
	for i, h := range hosts {
		asking.Go(func() { views[i], failures[i] = ask(ctx, h) })
	}
	asking.Wait()
	if ctx.Err() != nil {
		return
	}
	views = filter(views, func(v view) bool { return v.host != "" })
	o := conclude(f.known, f.Name, views, len(hosts))
	f.known = o.membership
	f.route(o.backends)

	var silence, strays error
	if len(views) == 0 {
		silence = errors.Join(failures...)
	}
	if len(o.strays) > 0 {
		strays = fmt.Errorf("%v; if that is the right cluster, correct --cluster, or delete %s from the data directory and restart", o.strays, memoryFile)
	}
	f.note("no host says who the members are", silence)
	f.note("hosts of another cluster get no clients", strays)
	if f.DataDir != "" && !f.known.equal(f.saved) {
		err := remember(f.DataDir, f.Name, f.known)
		if f.note("the members cannot be remembered for the next start", err); err == nil {
			f.saved = f.known
		}
	}
}

// hosts lists whom to ask: the seeds and the known members.
func (f *follower) hosts() (hosts []roster.Host) {
	seeds, err := f.Seeds.Roster()
	f.note("the list of hosts cannot be read; the known ones are asked", err)
	all := slices.Clone(seeds.Hosts)
	for _, m := range f.known.Members {
		all = append(all, roster.Host{Address: m.Peer})
	}
	if len(f.known.Members) == 0 {
		all = append(all, f.inherited...)
	}
	for _, h := range all {
		if !slices.ContainsFunc(hosts, func(other roster.Host) bool { return other.Address == h.Address }) {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

func (f *follower) route(backends []Backend) {
	if slices.Equal(backends, f.backends) {
		return
	}
	f.backends = backends
	f.gateway.SetBackends(backends)
	byReadiness := map[bool][]string{}
	for _, b := range backends {
		byReadiness[b.Ready] = append(byReadiness[b.Ready], b.Address)
	}
	f.gateway.log.Info("forward clients to the voters", "ready", byReadiness[true], "unready", byReadiness[false])
}

// note warns when a trouble begins, and not again while it lasts.
func (f *follower) note(warning string, err error) {
	if err != nil && !f.troubles[warning] {
		f.gateway.log.Warn(warning, "error", err)
	}
	f.troubles[warning] = err != nil
}
