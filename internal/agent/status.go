package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/plan"
)

const (
	// liveTimeout is far longer than any turn of the loop, which never waits for the cluster.
	liveTimeout = time.Minute
	// statusPatience is how long a status request waits for fresh reports.
	statusPatience = 250 * time.Millisecond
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
func (a *Agent) Status(ctx context.Context) status.Status {
	if obstacle := a.obstacle.Load(); obstacle != nil {
		return status.Status{
			Cluster: a.config.Cluster, Name: a.config.Name, Address: a.config.Address,
			State: status.Waiting, Reason: *obstacle, Next: "mend that; this host keeps trying", Time: time.Now().UTC(),
		}
	}
	if !a.askers.crowded() {
		a.survey.refresh(ctx, statusPatience)
	}
	observation := a.observe()
	decision, summary := plan.Next(observation), plan.Summarize(observation)
	s := status.Status{
		Version: status.Version, Cluster: a.config.Cluster, Name: observation.Self.Name, Address: a.config.Address,
		Lineage: summary.Generation.Lineage, Generation: summary.Generation.Number, MayHaveLost: summary.Generation.Loss,
		State: string(decision.State), Reason: decision.Reason, Next: decision.Advice,
		CanLose: summary.CanLose, Warnings: a.warnings(summary), Decisions: a.timeline.all(), Backup: a.backups.status(observation),
		Roster: observation.Self.Roster, Certificates: a.credentials.certificates(), Time: time.Now().UTC(),
	}
	if id := summary.Generation.ClusterID; id != 0 {
		s.ClusterID = id.String()
	}
	if id := summary.Generation.RequestID; id != 0 {
		s.RequestID = id.String()
	}
	if failure := a.journal.failure(decision.Action); failure != "" {
		s.Reason = fmt.Sprintf("cannot %s: %s", decision.Action, failure)
		s.Next = "remove the cause; autoetcd keeps trying"
	}
	if progress := a.journal.latestProgress(); progress != "" {
		s.Reason += "; " + progress
	}
	for _, host := range summary.Hosts {
		member := status.Member{Name: host.Name, Address: host.Address, Role: host.Role, Healthy: host.Healthy, Note: host.Note, ClientURLs: host.ClientURLs}
		member.DBBytes, member.DBInUseBytes, member.QuotaBytes = host.Space.Size, host.Space.InUse, host.Space.Quota
		member.Version, member.Revision, member.Lag = host.Version, host.Revision, host.Lag
		if host.ID != 0 {
			member.ID = host.ID.String()
		}
		s.Members = append(s.Members, member)
	}
	for _, aside := range a.dir.ListAside() {
		s.SetAside = append(s.SetAside, status.SetAside{Path: aside.Path, Reason: aside.Reason, Time: aside.Time, Bytes: aside.Bytes})
	}
	return s
}

func (a *Agent) warnings(summary plan.Summary) []string {
	listed, err := a.config.Roster.Roster()
	warnings := slices.Concat(a.config.Warnings, listed.Warnings, summary.Warnings, a.credentials.warnings(), a.spare.warnings())
	if err != nil {
		warnings = append(warnings, "the last good roster stays in force: "+err.Error())
	}
	return warnings
}

// Live fails only if the loop has stopped turning (rule 11).
func (a *Agent) Live() error {
	if turned := a.turned.Load(); turned != nil && time.Since(*turned) > liveTimeout {
		return fmt.Errorf("the agent has been stuck for %s; restart it", time.Since(*turned).Round(time.Second))
	}
	return nil
}

// Ready succeeds if this host's client port serves linearizable reads (rule 11).
func (a *Agent) Ready(ctx context.Context) error {
	if obstacle := a.obstacle.Load(); obstacle != nil {
		return errors.New(*obstacle)
	}
	e := a.runningEngine()
	if e != nil && new(a.report()).Serves() {
		return e.Check(ctx)
	}
	if a.spare.serves() {
		return nil
	}
	decision := plan.Next(a.observe())
	return errors.New(string(decision.State) + ": " + decision.Reason)
}

// Health is Ready, but also fails while etcd has raised an alarm.
func (a *Agent) Health(ctx context.Context) error {
	var kinds []string
	if e := a.runningEngine(); e != nil {
		for _, alarm := range e.View().Alarms {
			kinds = append(kinds, alarm.Kind)
		}
	}
	if len(kinds) > 0 {
		return errors.New("ALARM " + strings.Join(slices.Compact(kinds), ", "))
	}
	return a.Ready(ctx)
}
