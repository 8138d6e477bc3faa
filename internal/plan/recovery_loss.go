package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// loss is proof that waiting will not bring a quorum back: every voter has
// answered, and too few of them have their data (rule 6).
type loss struct {
	what string
	// objection, if any, is why rebuilding still takes a person.
	objection, advice string
	// held means that the only objection is a pause.
	held bool
}

const adviseRecover = "if their volumes are not mounted, mount them; otherwise run `autoetcd recover`"

func (o Observation) provenLoss() (loss, bool) {
	if !o.CalledAll || slices.ContainsFunc(o.everyone(), func(r *model.Report) bool { return r.Ready }) {
		return loss{}, false
	}
	prove := o.lossOfEveryDisk
	if len(o.survivors()) > 0 {
		prove = o.lossOfQuorum
	}
	l, proven := prove()
	if !proven {
		return loss{}, false
	}
	// Whatever has not answered is named first, since it may hold what the rest lacks.
	if missing := o.unheard(); missing != "" {
		l.objection, l.advice = missing, "bring that back; if it is gone for good, `autoetcd recover` shows what can be kept"
	}
	l.objection = cmp.Or(l.objection, o.objectionToRecovery())
	if l.held = l.objection == "" && o.paused(); l.held {
		l.objection, l.advice = "an operator has paused the automation", adviseRecover+", or `autoetcd resume`"
	}
	if l.advice == "" {
		l.advice = adviseRecover
	}
	return l, true
}

// survivors leaves out removed members, whose data may be weeks old.
func (o Observation) survivors() []*model.Report {
	return filter(o.everyone(), func(r *model.Report) bool {
		return r.Disk == model.Intact && !awaitsData(r) && !o.knownRemoved(r, r.ID)
	})
}

func (o Observation) lossOfQuorum() (loss, bool) {
	c := o.cluster(mostAuthoritative(o.survivors()))
	if len(o.conflicting(c.view)) > 0 {
		return loss{}, false
	}
	// Survivors may disagree about the membership, so whoever any of them counts must answer.
	for _, survivor := range append(o.related(c.view, sameCluster), c.view) {
		for _, m := range survivor.Voters() {
			if !c.owned(m) && !c.isLost(m) && !o.knownRemoved(c.view, m.ID) {
				return loss{}, false
			}
		}
	}
	voters := c.view.Voters()
	lost := filter(voters, func(m model.Member) bool { return c.isLost(m) || o.knownRemoved(c.view, m.ID) })
	if len(voters) == 0 || len(voters)-len(lost) >= quorum(len(voters)) {
		return loss{}, false
	}
	l := loss{what: fmt.Sprintf("a quorum is %d of %d voters, but %s", quorum(len(voters)), len(voters), c.describe(lost))}
	l.objection = c.doubtOfSurvivors()
	if m, ok := first(voters, func(m model.Member) bool { host, ok := c.owner(m); return ok && host.Address != m.Address }); ok {
		l.objection = "the voter at " + m.Address + " answers at another address"
	}
	if r, ok := first(o.survivors(), func(r *model.Report) bool { return r.Vanished }); ok {
		l.objection = r.Address + " runs on deleted files, which stopping it would lose"
		l.advice = adviseSnapshot
	}
	return l, true
}

// doubtOfSurvivors finds signs that the cluster has gone on without the survivors.
func (c cluster) doubtOfSurvivors() string {
	generation := c.identify(c.view.Generation)
	if w, ok := first(c.Witnesses, func(w Witness) bool { return w.contradicts(generation) }); ok {
		return w.Name + " records another cluster than the survivors hold"
	}
	if successors := c.related(c.view, descendant); len(successors) > 0 {
		return successors[0].Address + " holds a later generation than the survivors"
	}
	if r, ok := first(c.hosts, c.outlivedItsFork); ok {
		return r.Address + " holds an earlier generation whose log goes past the fork"
	}
	source, _ := bestCopy(c.copiesOfOneLineage(c.hosts))
	if r, ok := first(c.survivors(), func(r *model.Report) bool { return !source.Contains(c.headOf(r)) }); ok {
		return fmt.Sprintf("the best copy, of %s, lacks the last writes of %s; `autoetcd recover --keep` keeps those", source.Generation, r.Address)
	}
	return c.doubtOfBackup(source, func(address string) bool { return !c.view.HasMemberAt(address) })
}

// doubtOfBackup checks that the store shows no other writer. If the backup is the
// source, those of its voters that the survivors do not account for must answer.
func (o Observation) doubtOfBackup(source dataCopy, unaccounted func(address string) bool) string {
	if head, ok := o.branchBeside(source.Generation); ok {
		return describeBranch(head)
	}
	if source.origin != FromBackup {
		return ""
	}
	if len(source.Voters) == 0 {
		return "the backup does not say which hosts wrote it"
	}
	if unreachable := o.unreachable(filter(source.Voters, unaccounted)); len(unreachable) > 0 {
		return "the backup's voters " + list(unreachable) + " do not answer here, and may be running"
	}
	return ""
}

func (o Observation) lossOfEveryDisk() (loss, bool) {
	witness, ok := o.witnessed()
	if !ok || !slices.Contains(o.Self.Roster, o.Self.Address) || len(o.unreachable(o.Self.Roster)) > 0 {
		return loss{}, false
	}
	l := loss{what: fmt.Sprintf("no host (%s) has usable data, but %s records that a cluster existed", list(o.Self.Roster), witness.Name)}
	switch source, _ := bestCopy(o.copiesOfOneLineage(o.everyone())); {
	case len(o.backups()) == 0:
		l.objection = "there is no backup"
		l.advice = "if the volumes are not mounted, mount them; otherwise give a snapshot to `autoetcd restore`, or see what `autoetcd recover` can keep"
	case source.origin != FromBackup:
		l.objection = "the newest copy is that of " + source.address + ", whose member was removed"
	case !witness.attests(source.Generation):
		l.objection = "the backup is of another cluster than that"
	case !all(o.Self.Roster, func(address string) bool { return slices.Equal(o.host(address).Report.Roster, o.Self.Roster) }):
		l.objection = "the hosts' rosters differ"
	default:
		l.objection = o.doubtOfBackup(source, func(string) bool { return true })
		if l.objection != "" {
			l.advice = "if that cluster is another one, give these hosts a --backup of their own; if these hosts replace it, make sure that it is stopped, and run `autoetcd recover`"
		}
	}
	return l, true
}

// unheard names a host or a witness that must answer before anything is given up.
func (o Observation) unheard() string {
	expected := slices.Clone(o.Self.Roster)
	for _, p := range o.Peers {
		if p.HeldData && !slices.Contains(expected, p.Address) {
			expected = append(expected, p.Address)
		}
	}
	if unreachable := o.unreachable(expected); len(unreachable) > 0 {
		return "there is no answer from " + list(unreachable)
	}
	if w, ok := first(o.Witnesses, Witness.unreachable); ok {
		return w.Name + " does not answer: " + w.Problem
	}
	return ""
}

func (o Observation) objectionToRecovery() string {
	if r, ok := first(o.everyone(), func(r *model.Report) bool { return r.Disk == model.Damaged }); ok {
		return "the damaged disk of " + r.Address + " may hold later writes"
	}
	if r, ok := first(o.everyone(), func(r *model.Report) bool { return r.Vanished }); ok {
		return r.Address + " runs on deleted files, which stopping it would lose"
	}
	if r, ok := first(o.participants(), func(r *model.Report) bool { return r.ManualRecovery }); ok {
		if r.CalledAsEtcd() {
			return r.Address + " is called as etcd, for which --recover-after is 0 unless it is given"
		}
		return "--recover-after is 0 on " + r.Address
	}
	return o.Self.RosterProblem
}

// unreachable describes those of the addresses that do not answer.
func (o Observation) unreachable(addresses []string) []string {
	return each(filter(each(addresses, o.host), func(p model.Peer) bool { return !p.Answers() }), model.Peer.Describe)
}

func (l loss) verdict(o Observation) Verdict {
	if l.objection != "" {
		return Verdict{State: NoQuorum, Reason: l.what + "; it is not rebuilt automatically, as " + l.objection, Advice: l.advice}
	}
	v := Verdict{
		State:  NoQuorum,
		Reason: fmt.Sprintf("%s; it is rebuilt once that has lasted %s", l.what, o.Policy.RecoverAfter),
		Advice: "if their volumes are not mounted, mount them now; `autoetcd recover` skips the wait",
	}
	if failure, ok := o.failure(func(f model.Failure) bool { return f.RequestID == 0 }); ok {
		v.Reason += "; the last try failed, as " + failure.Cause
		v.Advice = "mend that, or choose another source with `autoetcd recover --keep` or `autoetcd restore`"
	}
	return v
}
