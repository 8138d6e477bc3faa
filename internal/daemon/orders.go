package daemon

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/etcd/inventory"
	"github.com/autoetcd/autoetcd/internal/model"
)

// uploadLifetime is how long a snapshot waits for its order, which follows at once.
const uploadLifetime = 5 * time.Minute

// routeOrders adds the routes of recover and restore.
func (d *Daemon) routeOrders(mux *http.ServeMux) {
	mux.Handle("POST "+previewPath, d.forRoot(answer(d, d.agent.Preview)))
	mux.Handle("POST "+inventoryPath, d.forRoot(answer(d, d.inventory)))
	mux.Handle("POST "+uploadPath, d.forRoot(http.HandlerFunc(d.receiveUpload)))
	mux.Handle("POST "+orderPath, d.forRoot(answer(d, d.carryOut)))
}

func (d *Daemon) inventory(context.Context, struct{}) (inventory.Inventory, error) {
	if e := d.runningEngine(); e != nil {
		return e.Inventory()
	}
	return dbfile.ReadInventory(d.dir.Database())
}

// receiveUpload stores the snapshot that an order to restore will use.
func (d *Daemon) receiveUpload(w http.ResponseWriter, r *http.Request) {
	sum, err := d.dir.ReceiveUpload(patientReader{http.MaxBytesReader(w, r.Body, maxUpload), http.NewResponseController(w)})
	if err == nil {
		time.AfterFunc(uploadLifetime, func() { d.dropUnusedUpload(sum) })
	}
	reply(patientWriter{w}, sum, err)
}

func (d *Daemon) dropUnusedUpload(sum string) {
	if order := d.agent.Observe().Request; order == nil || order.Snapshot == nil || order.Snapshot.SHA256 != sum {
		_ = d.dir.DropUpload(sum) // the next start tries again
	}
}

// carryOut adds the care of a request's snapshot to the agent's part.
func (d *Daemon) carryOut(ctx context.Context, request model.Request) (model.Outcome, error) {
	if snapshot := request.Snapshot; snapshot != nil {
		defer d.dropUnusedUpload(snapshot.SHA256)
		if !d.dir.HasUpload(snapshot.SHA256) {
			return model.Outcome{}, errors.New("its snapshot is no longer on this host; run the command again")
		}
	}
	return d.agent.CarryOut(ctx, request)
}
