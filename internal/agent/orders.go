package agent

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/autoetcd/autoetcd/internal/etcd/datadir"
	"github.com/autoetcd/autoetcd/internal/etcd/inventory"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// uploadLifetime is how long a snapshot waits for its order, which follows at once.
const uploadLifetime = 5 * time.Minute

// routeOrders adds the routes of recover and restore.
func (a *Agent) routeOrders(mux *http.ServeMux) {
	mux.Handle("POST "+previewPath, a.forRoot(answer(a, a.preview)))
	mux.Handle("POST "+inventoryPath, a.forRoot(answer(a, a.inventory)))
	mux.Handle("POST "+uploadPath, a.forRoot(http.HandlerFunc(a.receiveUpload)))
	mux.Handle("POST "+orderPath, a.forRoot(answer(a, a.carryOut)))
}

func (a *Agent) preview(ctx context.Context, request model.Command) (model.Preview, error) {
	a.witnesses.refresh(ctx)
	a.survey.refresh(ctx, callTimeout)
	return plan.PrepareRequest(a.observe(), request)
}

func (a *Agent) inventory(context.Context, struct{}) (inventory.Inventory, error) {
	if e := a.runningEngine(); e != nil {
		return e.Inventory()
	}
	return datadir.ReadInventory(a.dir.Database())
}

// receiveUpload stores the snapshot that an order to restore will use.
func (a *Agent) receiveUpload(w http.ResponseWriter, r *http.Request) {
	sum, err := a.dir.ReceiveUpload(patientReader{http.MaxBytesReader(w, r.Body, maxUpload), http.NewResponseController(w)})
	if err == nil {
		time.AfterFunc(uploadLifetime, func() { a.dropUnusedUpload(sum) })
	}
	reply(patientWriter{w}, sum, err)
}

func (a *Agent) dropUnusedUpload(sum string) {
	if order := a.observe().Request; order == nil || order.Snapshot == nil || order.Snapshot.SHA256 != sum {
		_ = a.dir.DropUpload(sum) // the next start tries again
	}
}

var errOrderUnderWay = errors.New("another recovery or restore is under way; follow it with `autoetcd status --watch`")

// carryOut holds an order for as long as the operator waits. An error means that it was never taken.
func (a *Agent) carryOut(ctx context.Context, order model.Request) (outcome model.Outcome, _ error) {
	if snapshot := order.Snapshot; snapshot != nil {
		defer a.dropUnusedUpload(snapshot.SHA256)
		if !a.dir.HasUpload(snapshot.SHA256) {
			return model.Outcome{}, errors.New("its snapshot is no longer on this host; run the command again")
		}
	}
	if !a.ordering.TryLock() {
		return model.Outcome{}, errOrderUnderWay
	}
	defer a.ordering.Unlock()
	// The question may have been open for long, and a change since must be seen before anything stops.
	if order.Snapshot == nil {
		a.witnesses.refresh(ctx)
	}
	a.survey.refresh(ctx, callTimeout)
	a.update(func() { a.order, a.proposed = &order, false })
	defer a.update(func() { a.order = nil })
	a.wake()

	// A build or a copy may take as long as it needs; a wait for anything else may not.
	for underWay := true; underWay; {
		underWay = false
		err := a.await(ctx, func(o plan.Observation) bool {
			outcome, underWay = plan.OutcomeOf(order, o), underWay || plan.UnderWay(order, o)
			return plan.Settled(order, o)
		})
		underWay = underWay && err != nil && ctx.Err() == nil
	}
	return outcome, nil
}
