package daemon

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/config"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

const (
	// liveTimeout is far longer than any turn of the loop, which never waits for the cluster.
	liveTimeout = time.Minute
	// refreshTimeout is how long a status request waits for fresh reports.
	refreshTimeout = 250 * time.Millisecond
	// probeTimeout is how long a probe waits for a read of its own. Kubernetes waits a second for the probe.
	probeTimeout = 500 * time.Millisecond
	// crowd is the status requests a second beyond which none calls the peers.
	crowd = 100
)

// askers counts status requests. Hundreds of gateways may each make one a second.
type askers struct {
	mu            sync.Mutex
	since         time.Time
	count, before int
}

func (a *askers) crowded() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.since) >= time.Second {
		a.since, a.count, a.before = time.Now(), 0, a.count
	}
	a.count++
	return max(a.count, a.before) > crowd
}

// Status says how the cluster stands now.
func (d *Daemon) Status(ctx context.Context) status.Status {
	if obstacle := d.obstacle.Load(); obstacle != nil {
		return status.Status{
			Version: status.Version, Cluster: d.config.Cluster, Name: d.config.Name, Address: d.config.Address, Lineage: d.disk.Record.Generation.Lineage,
			State: status.Waiting, Reason: *obstacle, Next: "mend that; this host keeps trying", Time: time.Now().UTC(),
		}
	}
	if !d.askers.crowded() {
		ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
		defer cancel()
		d.agent.Refresh(ctx)
	}
	observation := d.agent.Observe()
	decision, summary := plan.Next(observation), plan.Summarize(observation)
	s := status.Status{
		Version: status.Version, Cluster: d.config.Cluster, Name: observation.Self.Name, Address: d.config.Address,
		Lineage: summary.Generation.Lineage, Generation: summary.Generation.Number, MayHaveLost: summary.Generation.Loss,
		State: string(decision.State), Reason: decision.Reason, Next: decision.Advice,
		CanLose: summary.CanLose, Needed: plan.NeededForQuorum(observation), Warnings: d.warnings(summary), Decisions: d.agent.Decisions(), Backup: d.backups.status(observation),
		Roster: observation.Self.Roster, Certificates: d.credentials.certificates(), Time: time.Now().UTC(),
	}
	s.AdminFlags, s.LeaderZone = adminFlags(d.config, observation.Self.Auth), observation.Self.LeaderZone
	if left := observation.Self.PausedFor(); left > 0 {
		s.PausedUntil, s.HeldBack = s.Time.Add(left).Round(time.Second), summary.HeldBack
	}
	if id := summary.Generation.ClusterID; id != 0 {
		s.ClusterID = id.String()
	}
	if id := summary.Generation.RequestID; id != 0 {
		s.RequestID = id.String()
	}
	if trouble := observation.Self.Trouble; trouble != "" {
		s.Reason = trouble
		s.Next = "remove the cause; autoetcd keeps trying"
	}
	if progress := d.agent.Progress(); progress != "" {
		s.Reason += "; " + progress
	}
	s.Reason, s.Next = plan.ShortNames(observation, s.Reason), plan.ShortNames(observation, s.Next)
	for i, warning := range s.Warnings {
		s.Warnings[i] = plan.ShortNames(observation, warning)
	}
	for _, host := range summary.Hosts {
		member := status.Member{Name: host.Name, Address: host.Address, Role: host.Role, Healthy: host.Healthy, Note: host.Note, ClientURLs: host.ClientURLs}
		member.DBBytes, member.DBInUseBytes, member.QuotaBytes = host.Space.Size, host.Space.InUse, host.Space.Quota
		member.Version, member.Revision, member.Lag, member.Cause = host.Version, host.Revision, host.Lag, string(host.Cause)
		member.Zone, member.StatusURL = host.Zone, host.StatusURL
		if host.ID != 0 {
			member.ID = host.ID.String()
		}
		s.Members = append(s.Members, member)
	}
	for _, aside := range d.dir.ListAside() {
		s.SetAside = append(s.SetAside, status.SetAside{Path: aside.Path, Reason: aside.Reason, Time: aside.Time, Bytes: aside.Bytes})
	}
	return s
}

func (d *Daemon) warnings(summary plan.Summary) []string {
	listed, err := d.config.Roster.Roster()
	warnings := slices.Concat(d.config.Warnings, d.portWarnings, listed.Warnings, summary.Warnings, d.credentials.warnings(), d.users.warnings(), d.spare.warnings())
	if stock := d.disk.Stock; d.disk.Auth && stock.Pending && model.OlderThan(stock.Version, 7) {
		warnings = append(warnings, "auth is on, and etcd 3.7 lists the members and renews leases only for a client that has logged in; "+
			"one that asks first, such as Patroni up to 4.1.0, needs an upgrade")
	}
	if err != nil {
		warnings = append(warnings, "the last good roster stays in force: "+err.Error())
	}
	return warnings
}

// Live fails only if the loop has stopped turning, or etcd hangs (rule 11).
func (d *Daemon) Live() error {
	if d.obstacle.Load() != nil {
		return nil
	}
	if d.hangs.Load() {
		return errors.New("etcd has long answered nothing, although its disk and its links work; restart it")
	}
	if decided := d.agent.DecidedAt(); !decided.IsZero() && time.Since(decided) > liveTimeout {
		return fmt.Errorf("the agent has been stuck for %s; restart it", time.Since(decided).Round(time.Second))
	}
	return nil
}

// Ready succeeds if this host's client port serves linearizable reads (rule 11).
func (d *Daemon) Ready(ctx context.Context) error {
	if obstacle := d.obstacle.Load(); obstacle != nil {
		return errors.New(*obstacle)
	}
	e := d.runningEngine()
	if e != nil && new(d.agent.Report()).Serves() {
		if d.users != nil && !e.AuthEnabled() {
			return errors.New("auth is not on yet")
		}
		// A read that is merely slow is no failure: when all members are slow, none may go unready (rule 18).
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		err := e.Check(ctx)
		if errors.Is(err, context.DeadlineExceeded) && e.View().Ready {
			return nil
		}
		return err
	}
	if d.spare.serves() {
		return nil
	}
	decision := plan.Next(d.agent.Observe())
	return errors.New(string(decision.State) + ": " + decision.Reason)
}

// Health is Ready, but also fails while etcd has raised an alarm.
func (d *Daemon) Health(ctx context.Context) error {
	var kinds []string
	if e := d.runningEngine(); e != nil {
		for _, alarm := range e.View().Alarms {
			kinds = append(kinds, alarm.Kind)
		}
	}
	if len(kinds) > 0 {
		return errors.New("ALARM " + strings.Join(slices.Compact(kinds), ", "))
	}
	return d.Ready(ctx)
}

// Probes returns stock etcd's own health routes, unless etcd is stopped or has sent its clients away.
func (d *Daemon) Probes() (routes http.Handler, preferred bool) {
	if d.obstacle.Load() == nil {
		if e := d.runningEngine(); e != nil {
			routes = e.Probes()
		}
	}
	return routes, d.config.Mode == config.Stock
}
