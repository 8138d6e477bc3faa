package plan

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// ErrNoEvidence is wrapped by every refusal of the gate.
var ErrNoEvidence = errors.New("a fresh observation does not allow it")

// IsGated reports whether an action can give up data or a voter, and so must pass Allow.
func IsGated(self *model.Report, action Action) bool {
	switch action.(type) {
	case SetAside, Copy, Join, WriteSeed, Abort, Adopt, SaveRecord, Retire, MarkCorrupt, Remove, Compact, Defragment:
		return true
	case Stop:
		return self.Vanished
	}
	return false
}

// Allow is the gate that holds rule 14. The agent asks it just before each gated action, on
// an observation made for the purpose. It returns the copy of the data that survives the action.
func Allow(o Observation, action Action) (survivor string, err error) {
	if survivor = o.survivorOf(action); survivor == "" {
		return "", fmt.Errorf("%w: no copy of the data is known to survive it", ErrNoEvidence)
	}
	// The evidence may hold, and yet the reason have passed: a volume has mounted, say.
	if now := Next(o); !sameAction(now.Action, action) {
		return "", fmt.Errorf("%w: %s", ErrNoEvidence, now.Reason)
	}
	return survivor, nil
}

// survivorOf is empty if there is no evidence that the data survives.
func (o Observation) survivorOf(action Action) string {
	self := o.Self
	const ownDisk = "the data on this disk"
	switch action := action.(type) {
	case SetAside:
		if !self.Running {
			return o.replacement()
		}
	case Stop:
		if request := o.requestThatNamesLoss(); request != 0 {
			return fmt.Sprintf("a snapshot that is set aside; request %s names the loss", request)
		}
		return o.replacement()
	case Copy:
		if self.Disk == model.Blank || self.Promise != nil && self.Promise.Bootstrap.Generation.ClusterID == action.From.Generation.ClusterID {
			return "the data of " + action.From.Address
		}
	case Join:
		if self.Disk == model.Blank {
			return "nothing, as this disk is blank"
		}
	case WriteSeed:
		return o.survivorOfSeed(action)
	case Remove:
		if c := o.cluster(self); self.Leads() && c.canSpare(action.Member) {
			return "the data of " + memberAddresses(filter(self.Voters(), func(m model.Member) bool { return m.ID != action.Member.ID }))
		}
	case MarkCorrupt:
		if others := filter(o.related(self, sameCluster), (*model.Report).Serves); !self.Vanished && len(others) >= quorum(len(self.Voters())) {
			return "the data of " + addresses(others)
		}
	case Compact:
		if !o.cluster(self).keepsHistory() {
			return fmt.Sprintf("every key, and its history from revision %d", action.Revision)
		}
	case Adopt:
		return "a copy of this disk, which is set aside first"
	case Abort:
		return ownDisk
	case SaveRecord, Retire, Defragment:
		// With the files gone, the directory may be another volume's.
		if !self.Vanished {
			return ownDisk
		}
	}
	return ""
}

// replacement names the data that takes the place of this host's, on evidence.
func (o Observation) replacement() string {
	self := o.Self
	for _, r := range o.others() {
		switch relation := relationOf(self, r); {
		case relation == sameCluster && r.HasRemoved(self.ID):
			return fmt.Sprintf("the data of %s, whose quorum has committed this member's removal", r.Address)
		case relation == descendant && r.Serves() && !o.outlivedItsFork(self):
			return fmt.Sprintf("generation %d on %s, which holds all that this disk does", r.Generation.Number, r.Address)
		case self.Promise != nil && r.Disk == model.Intact && r.Generation.ClusterID == self.Promise.Bootstrap.Generation.ClusterID:
			return fmt.Sprintf("generation %d on %s, to which this host has promised its data", r.Generation.Number, r.Address)
		// A damaged disk may not tell its member ID, or its cluster.
		case self.Disk == model.Damaged && (relation == sameCluster || relation == unknown) && r.Leads() && !r.Lists(self.ID) && !r.HasMemberAt(self.Address):
			return fmt.Sprintf("the data of %s, whose quorum has no member on this host", r.Address)
		}
	}
	if self.HasRemoved(self.ID) {
		return "the data of the quorum that has committed this member's removal"
	}
	return ""
}

// requestThatNamesLoss returns a request whose operator was shown that this host runs on deleted files.
func (o Observation) requestThatNamesLoss() model.ID {
	requests := []*model.Request{o.Request}
	for _, b := range filter(o.proposals(), func(b model.Bootstrap) bool { return b.Recovery != nil }) {
		requests = append(requests, b.Recovery.Request)
	}
	for _, request := range requests {
		if request != nil && slices.Contains(request.Shown, holdingOf(o.Self)) {
			return request.ID
		}
	}
	return 0
}

// survivorOfSeed checks the commit point: every host has promised, and the terms or the evidence still hold.
func (o Observation) survivorOfSeed(seed WriteSeed) string {
	promise := o.Self.Promise
	if promise == nil || !promise.Bootstrap.DecidedBy(o.Self) {
		return ""
	}
	b := promise.Bootstrap
	if b.Recovery == nil {
		if o.Self.HoldsData() {
			return ""
		}
		return "nothing, as there has been no data"
	}
	if len(o.undecided(b)) > 0 || o.reasonToAbort(b) != "" || o.doubtAtCommit(b, o.reportsOf(b)) != "" {
		return ""
	}
	if id := b.RequestID(); id != 0 {
		return fmt.Sprintf("%s; request %s names the loss", seed.Origin, id)
	}
	return fmt.Sprintf("%s, the most advanced copy that is left", seed.Origin)
}

// sameAction ignores what may differ between two observations of a busy cluster.
func sameAction(a, b Action) bool {
	switch a := a.(type) {
	case Compact:
		_, same := b.(Compact)
		return same
	case Copy:
		other, same := b.(Copy)
		return same && a.As == other.As && a.From.Generation.ClusterID == other.From.Generation.ClusterID
	case Remove:
		other, same := b.(Remove)
		return same && a.Member.ID == other.Member.ID
	case SaveRecord:
		// A new lineage is drawn afresh each time.
		other, same := b.(SaveRecord)
		other.Record.Generation.Lineage = a.Record.Generation.Lineage
		return same && reflect.DeepEqual(a, other)
	}
	return reflect.DeepEqual(a, b)
}
