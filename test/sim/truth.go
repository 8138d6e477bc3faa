package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

// truth is what has really happened. The checks go by it, and never by a host's word.
type truth struct {
	generations map[model.ID]*generation
	// families are by lineage. A lost record can give one family several.
	families map[string]*family
	// usedIDs are the Raft identities that some disk has had.
	usedIDs  map[model.ID]bool
	askedOut map[model.ID]bool
	// unstarted are the members that a person added, until they publish themselves.
	unstarted map[model.ID]bool
	requests  map[model.ID]*terms
	// followedAt is when a member was added, or last ended a wait with a leader.
	followedAt map[membership]time.Time

	lastWrite writeSet
	// owed are the acknowledged writes that no fault or operator has given up.
	owed writeSet
}

// membership names its cluster too, since an ID that was promised twice is a member of two.
type membership struct{ cluster, member model.ID }

// generation is a bootstrap, and once it has its seed member, a Raft history.
type generation struct {
	// roster is its proposer's, and promised are the addresses that have promised.
	roster, promised []string
	// named are the addresses in any roster or on any disk of those that promised.
	named []string

	family    *family
	committed *entry
}

// family is the generations that descend from one new cluster.
type family struct {
	writes   writeSet
	servedAt time.Time
	// forced means that two of them may serve, through no fault of ours. excused means that they have.
	forced, excused bool
	// rebuilding means that a recovery has been proposed.
	rebuilding bool
}

func newTruth() truth {
	return truth{
		generations: map[model.ID]*generation{}, families: map[string]*family{},
		usedIDs: map[model.ID]bool{}, askedOut: map[model.ID]bool{}, followedAt: map[membership]time.Time{},
		requests: map[model.ID]*terms{}, unstarted: map[model.ID]bool{},
	}
}

func (w *World) familyOf(cluster model.ID) *family {
	if g := w.truth.generations[cluster]; g != nil {
		return g.family
	}
	return nil
}

func (w *World) notePromise(h *host) {
	bootstrap := h.disk.promise.Bootstrap
	g := w.truth.generations[bootstrap.Generation.ClusterID]
	if g == nil {
		g = &generation{roster: h.step.roster, named: slices.Clone(h.step.roster)}
		w.truth.generations[bootstrap.Generation.ClusterID] = g
	}
	g.promised, g.named = append(g.promised, h.address), append(g.named, h.address)
	if bootstrap.Recovery == nil && h.disk.state != model.Blank {
		violated("1", "%s promised to create a cluster, but is %s", h.name, h.disk.state)
	}
	for _, f := range []*family{w.familyOf(h.clusterID()), w.truth.families[bootstrap.Generation.Lineage]} {
		if f != nil && bootstrap.Recovery != nil {
			f.rebuilding = true
		}
	}
}

// write has a client write through a host, which acknowledges it if it is committed.
func (w *World) write(h *host) {
	if w.catchUp(); !h.serves() {
		w.say("%s does not serve", h.name)
		return
	}
	write := w.proposeWrite(h.leader)
	w.truth.owed |= write
	w.familyOf(h.clusterID()).writes |= write
	w.changed()
	w.catchUp()
}

func (w *World) proposeWrite(leader *host) writeSet {
	if w.truth.lastWrite = max(1, w.truth.lastWrite<<1); w.truth.lastWrite == 1<<63 {
		panic("a script has at most 63 writes")
	}
	leader.propose(func(e *entry) { e.writes |= w.truth.lastWrite })
	return w.truth.lastWrite
}

// liveness stands for the rule that a cluster heals, or says truly why it cannot.
const liveness = "liveness"

// Violation is a broken rule of docs/architecture.md.
type Violation struct{ Rule, What string } //nolint:errname // it reads better so

func (v Violation) Error() string { return fmt.Sprintf("rule %s is broken: %s", v.Rule, v.What) }

// violated ends the script.
func violated(rule, format string, args ...any) {
	panic(Violation{rule, fmt.Sprintf(format, args...)})
}

func catch(run func()) (err error) {
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case Violation:
			err = thrown
		default:
			panic(thrown)
		}
	}()
	run()
	return nil
}
