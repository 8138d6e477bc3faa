package daemon

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/rpc"
	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/model"
)

// uploadLifetime is how long a snapshot waits for its request, which follows at once.
const uploadLifetime = 5 * time.Minute

// rpcHost is what the routes on the peer port need of the daemon.
type rpcHost struct{ *Daemon }

func (d rpcHost) Starting() bool { return d.obstacle.Load() != nil }

func (d rpcHost) Etcd(cluster model.ID) rpc.Etcd {
	if e := d.runningEngine(); e != nil && e.ClusterID() == cluster {
		return e
	}
	return nil
}

func (d rpcHost) Admins() (rpc.Admins, error) {
	if e := d.runningEngine(); e != nil {
		if admins, ok := e.Admins(); ok {
			return rpc.Admins(admins), nil
		}
	}
	admins, err := d.dir.Admins()
	return rpc.Admins(admins), err
}

func (d rpcHost) Inventory() (any, error) {
	if e := d.runningEngine(); e != nil {
		return e.Inventory()
	}
	return dbfile.ReadInventory(d.dir.Database())
}

func (d rpcHost) Usage(ctx context.Context, query model.UsageQuery) (model.Usage, error) {
	if e := d.runningEngine(); e != nil {
		return e.Usage(ctx, query)
	}
	return model.Usage{}, errors.New("etcd does not run there; name a voter with --member")
}

func (d rpcHost) ListAside() []rpc.Aside {
	list := []rpc.Aside{}
	for _, aside := range d.dir.ListAside() {
		list = append(list, rpc.Aside{Name: aside.Name, Path: aside.Path, Bytes: aside.Bytes, Time: aside.Time, Reason: aside.Reason})
	}
	return list
}

func (d rpcHost) DeleteAside(name string) error {
	if err := d.dir.DeleteAside(name); err != nil {
		return err
	}
	d.log.Info("delete the set-aside data "+name, "reason", "an operator asked")
	d.agent.Wake()
	return nil
}

func (d rpcHost) ReceiveUpload(snapshot io.Reader) (string, error) {
	sum, err := d.dir.ReceiveUpload(snapshot)
	if err == nil {
		time.AfterFunc(uploadLifetime, func() { d.dropUnusedUpload(sum) })
	}
	return sum, err
}

func (d *Daemon) dropUnusedUpload(sum string) {
	if request := d.agent.Observe().Request; request == nil || request.Snapshot == nil || request.Snapshot.SHA256 != sum {
		_ = d.dir.DropUpload(sum) // the next start tries again
	}
}

// CarryOut adds the care of a request's snapshot to the agent's part.
func (d rpcHost) CarryOut(ctx context.Context, request model.Request) (model.Outcome, error) {
	if snapshot := request.Snapshot; snapshot != nil {
		defer d.dropUnusedUpload(snapshot.SHA256)
		if !d.dir.HasUpload(snapshot.SHA256) {
			return model.Outcome{}, errors.New("its snapshot is no longer on this host; run the command again")
		}
	}
	return d.agent.CarryOut(ctx, request)
}
