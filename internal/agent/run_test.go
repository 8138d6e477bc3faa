package agent

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// These tests run on synctest's clock, so their sleeps take no time and their counts are exact.

// run returns a function that ends Run, and returns its error.
func run(t *testing.T, a *Agent) (exit func() error) {
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error, 1)
	go func() { result <- a.Run(ctx) }()
	synctest.Wait()
	return func() error {
		cancel()
		return <-result
	}
}

func runUntilEnd(t *testing.T, a *Agent) (exit func()) {
	stop := run(t, a)
	return func() {
		if err := stop(); err != nil {
			t.Error(err)
		}
	}
}

func TestPeersAreCalledEachIntervalAndAtOnceAfterAChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStub("a", "b")
		a := s.agent(t)
		defer runUntilEnd(t, a)()
		time.Sleep(2*time.Second + time.Millisecond)
		before := len(s.callsTo("b"))
		time.Sleep(10 * CallInterval)
		if calls := len(s.callsTo("b")) - before; calls != 10 {
			t.Errorf("%d calls in 10 intervals", calls)
		}

		s.change(func() { s.listed = append(s.listed, "c") })
		a.Wake()
		synctest.Wait()
		for _, address := range []string{"b", "c"} {
			if calls := s.callsTo(address); len(calls) == 0 || !calls[len(calls)-1].Equal(time.Now()) {
				t.Errorf("%s was not told of the new roster at once: %v", address, calls)
			}
		}
	})
}

func TestAHostThatNobodyListsIsNoLongerCalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStub("a", "b")
		a := s.agent(t)
		defer runUntilEnd(t, a)()
		s.change(func() { s.listed = []string{"a"} })
		time.Sleep(2 * forgetAfter)
		before := len(s.callsTo("b"))
		time.Sleep(time.Minute)
		if peers, _ := a.Peers(); len(peers) > 0 || len(s.callsTo("b")) != before {
			t.Errorf("it still has the peers %+v, or calls them", peers)
		}
	})
}

func TestTheAgentKeepsDecidingDuringALongAction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStub("a")
		var starts atomic.Int32
		s.start = func() error {
			starts.Add(1)
			time.Sleep(time.Hour)
			return nil
		}
		a := s.agent(t)
		defer runUntilEnd(t, a)()
		time.Sleep(10 * time.Minute)
		if since := time.Since(a.DecidedAt()); since > CallInterval || starts.Load() != 1 {
			t.Errorf("it last decided %s ago, and has begun %d starts", since, starts.Load())
		}
	})
}

func TestAFailingActionIsTriedLessAndLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStub("a")
		var tries atomic.Int32
		s.start = func() error {
			tries.Add(1)
			return errors.New("no luck")
		}
		a := s.agent(t)
		defer runUntilEnd(t, a)()
		time.Sleep(time.Minute)
		tries.Store(0)
		time.Sleep(time.Minute)
		if n := tries.Load(); n < 11 || n > 12 {
			t.Errorf("%d tries in a minute, at one each %s", n, lastRetry)
		}
		if trouble, decisions := a.Report().Trouble, a.Decisions(); trouble != "cannot start etcd: no luck" || len(decisions) != 1 {
			t.Errorf("it reports %q, and the decisions %+v", trouble, decisions)
		}
	})
}

type fatalError struct{ error }

func (fatalError) Fatal() {}

func TestAFatalErrorEndsRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, taken := newStub("a"), fatalError{errors.New("the port is taken")}
		s.start = func() error { return taken }
		if err := s.agent(t).Run(t.Context()); !errors.Is(err, taken) {
			t.Errorf("Run returned %v", err)
		}
	})
}

func TestAnExitDoesNotWaitForEverForEtcd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, stuck := newStub("a"), make(chan struct{})
		defer close(stuck)
		s.stop = func() { <-stuck }
		exit, began := run(t, s.agent(t)), time.Now()
		if err := exit(); err != nil || time.Since(began) != exitTimeout {
			t.Errorf("Run returned %v after %s", err, time.Since(began))
		}
	})
}
