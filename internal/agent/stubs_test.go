package agent

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
	"github.com/autoetcd/autoetcd/internal/roster"
)

// stub is just enough of every part to test the agent's goroutines. What the agent
// decides and does is tested in the simulator, which has none.
type stub struct {
	Transport
	Disk

	ids     atomic.Uint64
	stopped chan struct{}
	// start and stop are what the engine does.
	start func() error
	stop  func()

	mu       sync.Mutex
	contents model.Contents
	listed   []string
	// answers are the hosts that answer, and calls when each host was called.
	answers map[string]model.Report
	calls   map[string][]time.Time
}

func newStub(listed ...string) *stub {
	self := model.Member{ID: 7, Name: "a", Address: "a"}
	return &stub{
		contents: model.Contents{Disk: model.Intact, ID: self.ID, Members: []model.Member{self}, Record: model.Record{Generation: model.Generation{ClusterID: 9, Lineage: "l"}}},
		listed:   listed, answers: map[string]model.Report{}, calls: map[string][]time.Time{},
		stopped: make(chan struct{}), start: func() error { return nil }, stop: func() {},
	}
}

func (s *stub) agent(t *testing.T) *Agent {
	t.Helper()
	settings := Settings{Address: "a", Roster: s, Policy: plan.Policy{MaxVoters: 3}}
	a, err := New(settings, Parts{Clock: s, Transport: s, Disk: s, Engine: s}, slog.New(slog.DiscardHandler), func(plan.Observation, plan.Decision) {})
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func (s *stub) change(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *stub) callsTo(address string) (calls []time.Time) {
	s.change(func() { calls = slices.Clone(s.calls[address]) })
	return calls
}

func (*stub) Now() time.Time    { return time.Now() }
func (s *stub) NewID() model.ID { return model.ID(s.ids.Add(1)) }

func (s *stub) Roster() (listed roster.Roster, _ error) {
	s.change(func() {
		for _, address := range s.listed {
			listed.Hosts = append(listed.Hosts, roster.Host{Address: address})
		}
	})
	return listed, nil
}

func (s *stub) Exchange(ctx context.Context, _ model.Message, addresses ...string) (answers []Answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, address := range addresses {
		s.calls[address] = append(s.calls[address], time.Now())
		answer := Answer{Err: errors.New("connection refused")}
		if report, ok := s.answers[address]; ok {
			answer = Answer{Message: model.Message{Instance: 1, Report: report}, Err: ctx.Err()}
		}
		answers = append(answers, answer)
	}
	return answers
}

func (*stub) RaftCaller() model.ID { return 0 }

func (*stub) HoldRequests(context.Context, model.ID, ...string) func() { return func() {} }

func (*stub) FinishInstall() error                 { return nil }
func (*stub) Pauses() ([]model.StoredPause, error) { return nil, nil }
func (*stub) Vanished() bool                       { return false }
func (*stub) Room() (model.Room, error)            { return model.Room{}, errors.ErrUnsupported }
func (*stub) FreeRoom() (int64, error)             { return 0, nil }

func (s *stub) Inspect() (contents model.Contents, _ error) {
	s.change(func() { contents = s.contents })
	return contents, nil
}

func (s *stub) Start(string, func()) (Etcd, error) { return stubEtcd{stub: s}, s.start() }

type stubEtcd struct {
	Etcd
	stub *stub
}

func (stubEtcd) View() model.View           { return model.View{} }
func (stubEtcd) Leave(context.Context)      {}
func (e stubEtcd) Stop()                    { e.stub.stop() }
func (e stubEtcd) Stopped() <-chan struct{} { return e.stub.stopped }
