package agent

import (
	"context"
	"slices"
	"testing"

	"github.com/autoetcd/autoetcd/internal/model"
)

func TestSurveyIgnoresAnOvertakenGreeting(t *testing.T) {
	s := newSurvey("self:2380", nil, nil, &timeline{}, func() {})
	say := func(instance model.ID, sequence uint64, disk model.Disk) model.Disk {
		s.hear(greeting{Instance: instance, Sequence: sequence, Report: model.Report{Address: "other:2380", Disk: disk}})
		peers, _ := s.peers()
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

// A leader that stops picks its heir from these hosts, after it has ended its calls.
func TestSurveyKeepsAHostWhoseCallWasCutByOurExit(t *testing.T) {
	const other = "127.0.0.1:1"
	stamp := func() (model.Report, uint64) { return model.Report{}, 0 }
	s := newSurvey("self:2380", NewClient("default", nil), stamp, &timeline{}, func() {})
	s.hear(greeting{Report: model.Report{Address: other}})
	s.hosts[other].Reachable = true

	exiting, exit := context.WithCancel(t.Context())
	exit()
	s.call(exiting, s.hosts[other])
	if peers, _ := s.peers(); !peers[0].Reachable || peers[0].Report == nil {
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
