package plan

import (
	"fmt"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

// Witness is a create-only record of the lineage, away from the disks. It is
// what tells a wiped cluster from a first boot.
type Witness struct {
	Name string
	// Problem is why it has not answered; empty if it has.
	Problem string
	// Generation is nil if the witness is empty.
	Generation *model.Generation
}

func (w Witness) unreachable() bool { return w.Problem != "" }

func (w Witness) empty() bool { return !w.unreachable() && w.Generation == nil }

func (w Witness) attests(g model.Generation) bool {
	return w.Generation != nil && w.Generation.Lineage == g.Lineage
}

func (w Witness) contradicts(g model.Generation) bool { return w.Generation != nil && !w.attests(g) }

// WitnessNeeds says how much hangs on the witnesses' answers, and so how often to ask them.
type WitnessNeeds struct {
	// Serving is the cluster that serves with this host as a member or a spare. While there is none, a decision may hang on an answer.
	Serving model.ID
	// Doubtful means that the last answers show a problem, whose end only another answer can show.
	Doubtful bool
}

// witnessRest is how long a good answer stands while the cluster serves.
const witnessRest = 30 * time.Second

// Due reports whether to ask a witness again, given its last answer, the cluster that served then, and its age.
// A quiet one is a backup store that is spared the questions of a cluster that is well.
func (n WitnessNeeds) Due(last Witness, askedIn model.ID, age time.Duration, quiet bool) bool {
	if last.Generation == nil || last.unreachable() || n.Serving == 0 || n.Serving != askedIn {
		return true
	}
	return age > witnessRest && (!quiet || n.Doubtful)
}

// NeedsOfWitnesses is pure, as Next is.
func NeedsOfWitnesses(o Observation) (needs WitnessNeeds) {
	if len(o.Witnesses) == 0 {
		return needs
	}
	c, ok := o.visibleCluster()
	if ok && c.view.Ready && (o.Self.Ready || o.Self.Disk == model.Blank || o.Self.Disk == model.Retired) {
		needs.Serving = c.view.Generation.ClusterID
		needs.Doubtful = BackupProblem(o) != ""
	}
	return needs
}

func (o Observation) awaitWitness() (Decision, bool) {
	w, ok := first(o.Witnesses, Witness.unreachable)
	return wait(Waiting, "restore this host's access to it", "%s must say whether a cluster existed before, but %s", w.Name, w.Problem), ok
}

// witnessed finds a record that a cluster has existed. With a backup directory on
// each host, it may be another host's.
func (o Observation) witnessed() (Witness, bool) {
	if w, ok := first(o.Witnesses, func(w Witness) bool { return w.Generation != nil }); ok {
		return w, true
	}
	for _, r := range o.everyone() {
		if len(r.Backups) > 0 {
			return Witness{Name: "the backup store of " + r.Address, Generation: &r.Backups[0].Generation}, true
		}
	}
	return Witness{}, false
}

// witnessObjects keeps blank hosts from creating a cluster where one has been (rule 1).
func (o Observation) witnessObjects() (Decision, bool) {
	if w, ok := o.witnessed(); ok {
		return wait(NoQuorum, adviseRecover, "this host is blank, but %s records that a cluster existed", w.Name), true
	}
	return o.awaitWitness()
}

func (o Observation) witnessWarnings(g model.Generation) []string {
	var warnings []string
	for _, w := range o.Witnesses {
		switch {
		case w.unreachable():
			warnings = append(warnings, fmt.Sprintf("%s does not answer: %s", w.Name, w.Problem))
		case g.Known() && w.contradicts(g):
			warnings = append(warnings, fmt.Sprintf("%s records another cluster, %s, than this one, %s; if that one is gone for good, empty the witness",
				w.Name, w.Generation.Lineage, g.Lineage))
		}
	}
	return warnings
}
