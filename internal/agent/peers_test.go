package agent

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

func TestAnOvertakenMessageIsIgnored(t *testing.T) {
	a := newStub().agent(t)
	say := func(instance model.ID, sequence uint64, disk model.Disk) model.Disk {
		a.Hear(&model.Message{Instance: instance, Sequence: sequence, Report: model.Report{Address: "b", Disk: disk}})
		peers, _ := a.Peers()
		return peers[0].Report.Disk
	}
	say(1, 5, model.Intact)
	if got := say(1, 4, model.Blank); got != model.Intact {
		t.Errorf("an older report made the host %s", got)
	}
	if got := say(2, 1, model.Blank); got != model.Blank {
		t.Errorf("a new process's first report left the host %s", got)
	}
}

// A status request gives its calls only a moment, and must not make a slow host look unreachable.
func TestACallThatThisSideGivesUpSaysNothingOfTheHost(t *testing.T) {
	s := newStub("a", "b")
	s.answers["b"] = model.Report{Address: "b"}
	a := s.agent(t)
	a.Decide()
	a.Call(t.Context(), "b")

	ended, end := context.WithCancel(t.Context())
	end()
	a.Call(ended, "b")
	if peers, _ := a.Peers(); !peers[0].Answers() {
		t.Errorf("the host is now %+v", peers[0])
	}
}

func TestAHostThatIsOffKeepsOneProblem(t *testing.T) {
	const slow, off, stopped = "timed out", "no route to host", "connection refused"
	var problem string
	var said []string
	for _, now := range []string{slow, off, slow, off, slow, stopped, slow, off, ""} {
		problem = steadyProblem(problem, now)
		said = append(said, problem)
	}
	if want := []string{slow, off, stopped, slow, off, ""}; !slices.Equal(slices.Compact(said), want) {
		t.Errorf("it said %q, want %q", said, want)
	}
}

func TestAMemberThatCannotCallThisHostIsCalledOftenEvenAtRest(t *testing.T) {
	a := newStub("a", "b").agent(t)
	a.peers.rest(true)
	for want, reaches := range map[time.Duration][]string{restInterval: {"a", "c"}, CallInterval: {"c"}} {
		a.Hear(&model.Message{Instance: 1, Report: model.Report{Address: "b", Ready: true}, Reaches: reaches})
		a.peers.noteCall("b", "", &Answer{}, time.Now())
		if got := a.peers.intervalFor(a.peers.peers[0]); got != want {
			t.Errorf("one that reaches %q is called every %s, want %s", reaches, got, want)
		}
	}
}
