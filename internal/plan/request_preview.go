package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// PrepareRequest checks an operator's request, and says what it would do.
func PrepareRequest(o Observation, command model.Command) (model.Preview, error) {
	hosts := o.participants()
	if !slices.ContainsFunc(hosts, func(r *model.Report) bool { return r.Address == o.Self.Address }) {
		return model.Preview{}, fmt.Errorf("%s is out of the cluster; ask another host with --member", o.Self.Address)
	}
	request := model.Request{ID: o.Fresh.ClusterID, Shown: each(hosts, holdingOf), Above: o.highestGeneration(), Snapshot: command.Snapshot}
	holdings := each(hosts, describeHolding)
	for _, head := range o.backups() {
		holdings = append(holdings, fmt.Sprintf("the backup holds %s, up to revision %d", head.Generation, head.Position.Revision))
	}
	if command.Snapshot == nil {
		var err error
		if request.History, err = o.historyToKeep(command, hosts, holdings); err != nil {
			return model.Preview{}, err
		}
	}
	if turnsAuthOff(request) && !command.AllowAuthOff {
		return model.Preview{}, errors.New("auth is on, and it is off in the data that would be served, so that anyone could read and write; " +
			"choose a later point, or pass --allow-auth-off")
	}
	// The host that takes the request holds the upload, too, until it has written the seed member.
	var upload int64
	if command.Snapshot != nil {
		upload = command.Snapshot.Size
	}
	if why := o.obstacleTo(request, hosts, upload); why != "" {
		return model.Preview{}, errors.New(why)
	}
	return model.Preview{Request: request, Holdings: holdings, Effects: o.effects(request, hosts)}, nil
}

// historyToKeep returns nil if the cluster is to begin empty.
func (o Observation) historyToKeep(command model.Command, hosts []*model.Report, holdings []string) (*model.History, error) {
	copies := o.copiesOfOneLineage(hosts)
	if command.Keep != "" {
		kept, ok := hostNamed(hosts, command.Keep)
		if !ok || kept.Disk != model.Intact {
			return nil, fmt.Errorf("--keep %q must name exactly one host that answers and has intact data: %s", command.Keep, list(holdings))
		}
		copies = filter(copies, func(c dataCopy) bool { return c.origin == FromDisk && sameHistory(kept, o.host(c.address).Report) })
	}
	if err := o.refuseRecovery(command, holdings); err != nil {
		return nil, err
	}
	source, ok := bestCopy(copies)
	if !ok {
		return nil, o.refuseEmpty(command, hosts)
	}
	history := &model.History{Generation: source.Generation, Backup: command.Keep == "", Least: source.Position}
	for _, c := range copies {
		if c.origin != FromDisk || c.Generation.ClusterID != source.Generation.ClusterID {
			continue
		}
		if o.host(c.address).Report.Vanished {
			return nil, fmt.Errorf("%s runs on deleted files, which stopping it would lose: %s", c.address, adviseSnapshot)
		}
		history.Disks = append(history.Disks, c.address)
	}
	return history, nil
}

func sameHistory(a, b *model.Report) bool {
	return a.Address == b.Address || relationOf(a, b) == sameCluster
}

func hostNamed(hosts []*model.Report, name string) (*model.Report, bool) {
	if exact, ok := first(hosts, func(r *model.Report) bool { return r.Address == name }); ok {
		return exact, true
	}
	named := filter(hosts, func(r *model.Report) bool {
		return model.Member{Name: r.Name, Address: r.Address, ID: r.ID}.GoesBy(name)
	})
	if len(named) != 1 {
		return nil, false
	}
	return named[0], true
}

func (o Observation) refuseRecovery(command model.Command, holdings []string) error {
	survivors := o.survivors()
	switch {
	case slices.ContainsFunc(survivors, func(r *model.Report) bool { return len(o.conflicting(r)) > 0 }),
		len(survivors) > 0 && slices.ContainsFunc(o.everyone(), o.outlivedItsFork):
		if command.Keep == "" {
			return fmt.Errorf("the hosts hold different histories, so say which to keep with --keep ADDRESS: %s", list(holdings))
		}
	case slices.ContainsFunc(survivors, func(r *model.Report) bool { return r.Serves() && o.successorInBackup(r) == nil }):
		return errors.New("the cluster has quorum, so there is nothing to recover; to drop a dead voter, use `autoetcd member remove`")
	case o.highestGeneration() == 0 && !slices.ContainsFunc(o.everyone(), (*model.Report).HoldsData):
		return errors.New("no host, backup or witness in reach knows of a cluster, so there is nothing to recover; `autoetcd status` says what it waits for")
	}
	return nil
}

// refuseEmpty lets a cluster begin empty only where it is known that no copy is left.
func (o Observation) refuseEmpty(command model.Command, hosts []*model.Report) error {
	unknown := o.unreachable(o.expectedBy(hosts))
	for _, w := range filter(o.Witnesses, Witness.unreachable) {
		unknown = append(unknown, fmt.Sprintf("%s (%s)", w.Name, w.Problem))
	}
	for _, r := range filter(hosts, (*model.Report).HoldsData) {
		unknown = append(unknown, fmt.Sprintf("the %s disk of %s", r.Disk, r.Address))
	}
	if len(unknown) == 0 || command.AllowEmpty {
		return nil
	}
	return fmt.Errorf("no usable copy of the data is in reach, but there may be one at %s; bring that back, or give a snapshot to `autoetcd restore`; "+
		"only --allow-empty gives up every key", list(unknown))
}

// expectedBy returns every address in this host's roster, in a membership or among the backup's voters.
func (o Observation) expectedBy(hosts []*model.Report) []string {
	backup, _ := o.newestBackup()
	expected := slices.Concat(o.Self.Roster, backup.Voters)
	for _, r := range hosts {
		expected = append(expected, each(r.Members, func(m model.Member) string { return m.Address })...)
	}
	slices.Sort(expected)
	return slices.Compact(expected)
}

// turnsAuthOff is false for a backup that is newer than every disk, whose auth is the cluster's last.
func turnsAuthOff(request model.Request) bool {
	on := filter(request.Shown, func(h model.Holding) bool { return h.Auth })
	switch {
	case len(on) == 0:
		return false
	case request.Snapshot != nil:
		return !request.Snapshot.Auth
	case request.History != nil:
		return len(request.History.Disks) > 0 && !slices.ContainsFunc(on, func(h model.Holding) bool { return slices.Contains(request.History.Disks, h.Address) })
	}
	return true
}

func describeHolding(r *model.Report) string {
	if r.Disk != model.Intact {
		return fmt.Sprintf("%s is %s", r.Address, r.Disk)
	}
	holding := fmt.Sprintf("%s holds %s, up to revision %d (term %d, log index %d)", r.Address, r.Generation, r.Position.Revision, r.Position.Term, r.Position.Index)
	if r.Vanished {
		holding += ", on deleted files"
	}
	return holding
}

func (o Observation) effects(request model.Request, hosts []*model.Report) []string {
	effects := []string{fmt.Sprintf("generation %d begins on %s, with a new cluster ID and a revision 10^9 higher; the present data is set aside", max(1, request.Above)+1, addresses(hosts))}
	switch history := request.History; {
	case request.Snapshot != nil:
		effects = append(effects, fmt.Sprintf("the data is rolled back to revision %d: every later write is lost", request.Snapshot.Revision))
	case history != nil:
		effects = append(effects, fmt.Sprintf("the most advanced copy of %s is kept, up to revision %d at least", history.Generation, history.Least.Revision))
		effects = append(effects, o.lossesBeside(*history, hosts)...)
	default:
		effects = append(effects, "no copy of the data is in reach: the cluster begins EMPTY, and all its keys are lost")
	}
	if turnsAuthOff(request) && request.Snapshot == nil { // restore lists every change to auth
		effects = append(effects, "auth is turned OFF")
	}
	for _, r := range filter(hosts, func(r *model.Report) bool { return r.Vanished }) {
		effects = append(effects, r.Address+" runs on deleted files: it cannot start on them again even if the request is refused, so its database is set aside first")
	}
	if unreachable := o.unreachable(o.expectedBy(hosts)); len(unreachable) > 0 {
		effects = append(effects, fmt.Sprintf("there is no answer from %s: they may hold newer writes, and if they are running out of sight, two clusters will serve; make sure that they are stopped", list(unreachable)))
	}
	for _, w := range filter(o.Witnesses, Witness.unreachable) {
		effects = append(effects, fmt.Sprintf("%s does not answer (%s), so nothing in it is used", w.Name, w.Problem))
	}
	return effects
}

// lossesBeside names each copy in reach that may have writes which the history lacks.
func (o Observation) lossesBeside(history model.History, hosts []*model.Report) (losses []string) {
	kept := model.Head{Generation: history.Generation, Position: history.Least}
	for _, r := range hosts {
		held := model.Head{Generation: r.Generation, Position: r.Position}
		sibling := held.Generation.ClusterID == kept.Generation.ClusterID
		switch {
		case r.Disk == model.Damaged:
			losses = append(losses, fmt.Sprintf("the writes that only the damaged disk of %s has are lost", r.Address))
		case r.Disk == model.Intact && !slices.Contains(history.Disks, r.Address) && (sibling || !kept.Contains(held)):
			losses = append(losses, fmt.Sprintf("the writes that only %s has are lost", r.Address))
		}
	}
	for _, head := range filter(o.backups(), func(head model.Head) bool { return !kept.Contains(head) }) {
		losses = append(losses, fmt.Sprintf("the writes that only the backup of %s has are left in the store", head.Generation))
	}
	return losses
}
