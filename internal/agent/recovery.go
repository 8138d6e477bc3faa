package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/autoetcd/autoetcd/internal/backup"
	"github.com/autoetcd/autoetcd/internal/datadir"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// build writes the first disk of the promised generation.
func (a *Agent) build(ctx context.Context, promise plan.Promise, build plan.Build) error {
	attempt := promise.Attempt
	record := datadir.Record{Cluster: a.config.Cluster, Generation: build.Generation, TrustFloor: a.report().Trust.Floor}
	if attempt.Recovery == nil {
		return a.dir.Found(promise.Offer, attempt.Voters(), record)
	}
	sources := map[plan.Origin]datadir.Source{
		plan.FromNothing: datadir.FromNothing, plan.FromDisk: a.dir.FromDisk, plan.FromSnapshot: a.dir.FromUpload,
		plan.FromBackup: func(path string) error {
			target := backup.Target{Lineage: build.Source.Generation.Lineage, ClusterID: build.Source.Generation.ClusterID}
			_, err := a.backups.repository.Restore(ctx, target, path, a.journal.progress)
			return err
		},
	}
	err := a.dir.Rebuild(promise.Offer, attempt.Voters(), record, sources[build.Origin], build.Highest)
	if ctx.Err() != nil {
		return err // the promise stands, and the next start goes on with it
	}
	if err != nil {
		a.update(func() {
			a.failure = &plan.Failure{Attempt: attempt.Generation.ClusterID, Order: attempt.OrderID(), Cause: err.Error()}
		})
	}
	return errors.Join(err, a.dir.DropUpload())
}

func (a *Agent) preview(ctx context.Context, request recoveryRequest) (plan.Preview, error) {
	a.witnesses.refresh(ctx)
	a.survey.refresh(ctx, callTimeout)
	return plan.PrepareOrder(a.observe(), request.Keep, request.Snapshot)
}

// receiveUpload stores the snapshot that an order to restore will use.
func (a *Agent) receiveUpload(w http.ResponseWriter, r *http.Request) {
	if !a.admit(w, r) {
		return
	}
	if !a.ordering.TryLock() {
		reply(w, 0, errOrderUnderWay)
		return
	}
	defer a.ordering.Unlock()
	if a.report().Promise != nil {
		reply(w, 0, errOrderUnderWay)
		return
	}
	revision, err := a.dir.ReceiveUpload(patientReader{http.MaxBytesReader(w, r.Body, maxUpload), http.NewResponseController(w)})
	reply(patientWriter{w}, revision, err)
}

// patientReader gives each read, rather than the whole request, a deadline.
type patientReader struct {
	io.Reader
	control *http.ResponseController
}

func (r patientReader) Read(p []byte) (int, error) {
	if err := r.control.SetReadDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

var errOrderUnderWay = errors.New("another recovery or restore is under way; follow it with `autoetcd status --watch`")

// carryOut holds an order for as long as the operator waits. Once the hosts have
// promised, it goes on without them.
func (a *Agent) carryOut(ctx context.Context, order plan.Order) (uint64, error) {
	if !a.ordering.TryLock() {
		return 0, errOrderUnderWay
	}
	defer a.ordering.Unlock()
	a.update(func() { a.order = &order })
	defer a.update(func() { a.order = nil })
	a.wake()

	// A build may take as long as it needs; a wait for anything else may not.
	for {
		var failure error
		err := a.await(ctx, func(o plan.Observation) (ended bool) {
			ended, failure = order.Outcome(o)
			return ended
		})
		switch observation := a.observe(); {
		case err == nil:
			return plan.Summarize(observation).Generation.Number, failure
		case ctx.Err() != nil || !order.UnderWay(observation):
			return 0, fmt.Errorf("it has not come about: %w; look at `autoetcd status`, and try again", err)
		}
	}
}
