package plan

import (
	"fmt"
	"slices"
)

// loss is proof that waiting will not bring a quorum back: every voter has
// answered, and too few of them have their data (rule 6).
type loss struct {
	what string
	// objection, if any, is why rebuilding still takes a person.
	objection, advice string
}

const adviseRecover = "if their volumes are not mounted, mount them; otherwise run `autoetcd recover`"

func (o Observation) provenLoss() (loss, bool) {
	if !o.Surveyed || slices.ContainsFunc(o.everyone(), func(r *Report) bool { return r.Ready }) {
		return loss{}, false
	}
	prove := o.lossOfEveryDisk
	if len(o.survivors()) > 0 {
		prove = o.lossOfQuorum
	}
	l, proven := prove()
	if l.objection == "" {
		l.objection = o.objectionToRecovery()
	}
	if l.advice == "" {
		l.advice = adviseRecover
	}
	return l, proven
}

// survivors leaves out removed members, whose data may be weeks old.
func (o Observation) survivors() []*Report {
	return filter(o.everyone(), func(r *Report) bool { return r.Disk == Intact && !o.knownRemoved(r, r.ID) })
}

func (o Observation) lossOfQuorum() (loss, bool) {
	c := o.cluster(mostAuthoritative(o.survivors()))
	if len(o.rivals(c.view)) > 0 {
		return loss{}, false
	}
	// Survivors may disagree about the membership, so whoever any of them counts must answer.
	for _, survivor := range append(o.kin(c.view, fellow), c.view) {
		for _, m := range survivor.voters() {
			if !c.claimed(m) && !c.isLost(m) && !o.knownRemoved(c.view, m.ID) {
				return loss{}, false
			}
		}
	}
	voters := c.view.voters()
	lost := filter(voters, func(m Member) bool { return c.isLost(m) || o.knownRemoved(c.view, m.ID) })
	l := loss{what: fmt.Sprintf("a quorum is %d of %d voters, but %s", quorum(len(voters)), len(voters), c.describe(lost))}
	l.objection = c.doubtOfSurvivors()
	if r, ok := first(o.survivors(), func(r *Report) bool { return r.Vanished }); ok {
		l.objection = r.Address + " runs on deleted files, which stopping it would lose"
		l.advice = "do not restart it; save its data with `etcdctl snapshot save`, and give that file to `autoetcd restore`"
	}
	return l, len(voters) > 0 && len(voters)-len(lost) < quorum(len(voters))
}

// doubtOfSurvivors finds signs that the cluster has gone on without the survivors.
func (c cluster) doubtOfSurvivors() string {
	generation := c.identify(c.view.Generation)
	if w, ok := first(c.Witnesses, func(w Witness) bool { return w.contradicts(generation) }); ok {
		return w.Name + " records another cluster than the survivors hold"
	}
	if heirs := c.kin(c.view, descendant); len(heirs) > 0 {
		return heirs[0].Address + " holds a later generation than the survivors"
	}
	if r, ok := first(c.survivors(), c.outlivedItsFork); ok {
		return r.Address + " holds an earlier generation that served after the fork"
	}
	disk := &Head{Generation: generation, Position: c.view.Position}
	for _, r := range c.hosts {
		if _, backup := c.holdings(r, generation.Lineage); best(disk, backup) != disk {
			if doubt := c.doubtOfBackup(backup); doubt != "" {
				return doubt
			}
		}
	}
	return ""
}

// doubtOfBackup checks a backup that is ahead of the survivors.
func (c cluster) doubtOfBackup(backup *Head) string {
	fork, descends := backup.Generation.forkFrom(c.view.Generation)
	outlived := slices.ContainsFunc(append(c.kin(c.view, fellow), c.view), fork.outlivedBy)
	if backup.Generation.ClusterID != c.view.Generation.ClusterID && (!descends || outlived) {
		return fmt.Sprintf("the backup holds %s, which lacks the survivors' last writes; `autoetcd recover --keep` keeps those", backup.Generation)
	}
	unknown := filter(backup.Voters, func(address string) bool {
		return !c.view.hasSeatAt(address)
	})
	if silent := c.silent(unknown); len(silent) > 0 {
		return "the backup's voters " + list(silent) + " do not answer"
	}
	return ""
}

func (o Observation) lossOfEveryDisk() (loss, bool) {
	witness, ok := o.testimony()
	if !ok || !slices.Contains(o.Self.Roster, o.Self.Address) || len(o.silent(o.Self.Roster)) > 0 {
		return loss{}, false
	}
	l := loss{what: fmt.Sprintf("no host (%s) has usable data, but %s records that a cluster existed", list(o.Self.Roster), witness.Name)}
	backup, ok := o.newestBackup()
	// With wholly new hosts the old voters are not expected; with some of the old ones, they are.
	sameHosts := slices.ContainsFunc(backup.Voters, func(address string) bool { return slices.Contains(o.Self.Roster, address) })
	switch silent := o.silent(backup.Voters); {
	case !ok:
		l.objection = "there is no backup"
		l.advice = "if the volumes are not mounted, mount them; otherwise run `autoetcd restore` with a snapshot, or `autoetcd recover` to begin again with no data"
	case !witness.attests(backup.Generation):
		l.objection = "the newest backup is of another cluster than that"
	case sameHosts && len(silent) > 0:
		l.objection = "the backup's voters " + list(silent) + " do not answer"
	case !all(o.Self.Roster, func(address string) bool { return slices.Equal(o.host(address).Report.Roster, o.Self.Roster) }):
		l.objection = "the hosts' rosters differ"
	}
	return l, true
}

func (o Observation) objectionToRecovery() string {
	expected := slices.Clone(o.Self.Roster)
	for _, p := range o.Peers {
		if p.HeldData && !slices.Contains(expected, p.Address) {
			expected = append(expected, p.Address)
		}
	}
	witness, unheard := first(o.Witnesses, Witness.silent)
	switch silent := o.silent(expected); {
	case o.Policy.RecoverAfter == 0:
		return "--recover-after is 0"
	case o.Self.RosterProblem != "":
		return o.Self.RosterProblem
	case len(silent) > 0:
		return "there is no answer from " + list(silent)
	case unheard:
		return witness.Name + " does not answer: " + witness.Problem
	}
	return ""
}

// silent describes those of the addresses that do not answer.
func (o Observation) silent(addresses []string) []string {
	return each(filter(each(addresses, o.host), func(p Peer) bool { return !p.answers() }), Peer.silence)
}

func (l loss) verdict(o Observation) Verdict {
	if l.objection != "" {
		return Verdict{State: NoQuorum, Reason: l.what + "; it is not rebuilt unasked, as " + l.objection, Advice: l.advice}
	}
	v := Verdict{
		State:  NoQuorum,
		Reason: fmt.Sprintf("%s; it is rebuilt once that has lasted %s", l.what, o.Policy.RecoverAfter),
		Advice: "if their volumes are not mounted, mount them now; `autoetcd recover` skips the wait",
	}
	if failed, ok := first(o.everyone(), func(r *Report) bool { return r.Failure != nil && r.Failure.Order == 0 }); ok {
		v.Reason += fmt.Sprintf("; the last try failed on %s: %s", failed.Address, failed.Failure.Cause)
		v.Advice = "mend that, or choose another source with `autoetcd recover --keep` or `autoetcd restore`"
	}
	return v
}
