package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/model"
)

func (d *Daemon) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST "+exchangePath, accept(d, d.greet))
	mux.Handle("POST "+vouchPath, answer(d, d.vouch))
	mux.Handle("POST "+loginPath, d.forAgents(accept(d, d.checkLogin)))
	mux.Handle("POST "+retirePath, d.forRoot(answer(d, d.retire)))
	d.routeOrders(mux)
	mux.Handle("POST "+backupPath, d.forAgents(answer(d, d.backupNow)))
	mux.Handle("POST "+holdPath, d.forAgents(answer(d, d.holdRequests)))
	mux.Handle("POST "+snapshotPath, accept(d, d.sendSnapshot))
	mux.Handle("POST "+listAsidePath, d.forRoot(answer(d, d.listAside)))
	mux.Handle("POST "+deleteAsidePath, d.forRoot(answer(d, d.deleteAside)))
	mux.HandleFunc(statusPath, func(w http.ResponseWriter, r *http.Request) {
		// Status is how an admin command learns the cluster's name, so it is not checked.
		reply[status.Status](w, d.Status(r.Context()), nil)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "this autoetcd speaks version 1 of the agent protocol and has no such request", http.StatusNotFound)
	})
	return mux
}

// needsTLS has the words of net/http's answer to the same mistake.
const needsTLS = "HTTP request to an HTTPS server"

// withoutTLS answers on the peer port what needs no certificate, also before this host has one.
func (d *Daemon) withoutTLS(w http.ResponseWriter, r *http.Request) {
	obstacle := d.obstacle.Load()
	switch {
	// The default status port would tell anyone the same.
	case r.URL.Path == statusPath && d.config.DefaultStatus:
		reply(w, d.Status(r.Context()), nil)
	case r.URL.Path == hasClusterPath && d.config.KubeCASecret != "":
		reply(w, d.Status(r.Context()).Lineage != "", nil)
	case obstacle != nil:
		http.Error(w, "it has no usable certificates yet; read its log", http.StatusServiceUnavailable)
	default:
		http.Error(w, "this was an "+needsTLS, http.StatusBadRequest)
	}
}

// accept passes on only a well-formed request that is meant for this cluster.
func accept[T any](d *Daemon, handle func(http.ResponseWriter, *http.Request, T)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request, err := decode[T](r.Body)
		switch {
		case errors.Is(err, errTooLarge):
			http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		case err != nil:
			http.Error(w, err.Error(), http.StatusBadRequest)
		case d.admit(w, r):
			handle(w, r, request)
		}
	}
}

// admit refuses a request that is meant for another cluster.
func (d *Daemon) admit(w http.ResponseWriter, r *http.Request) bool {
	cluster, _ := url.QueryUnescape(r.Header.Get(clusterHeader))
	if cluster != d.config.Cluster {
		http.Error(w, fmt.Sprintf("it is in cluster %q, not %.80q; check --cluster", d.config.Cluster, cluster), http.StatusConflict)
	}
	return cluster == d.config.Cluster
}

func answer[T, U any](d *Daemon, handle func(context.Context, T) (U, error)) http.HandlerFunc {
	return accept(d, func(w http.ResponseWriter, r *http.Request, request T) {
		// The request has been read, and each handler bounds its own work.
		control := http.NewResponseController(w)
		_, _ = control.SetReadDeadline(time.Time{}), control.SetWriteDeadline(time.Time{})
		message, err := handle(r.Context(), request)
		reply(patientWriter{w}, message, err)
	})
}

func reply[T any](w http.ResponseWriter, message T, refusal error) {
	if refusal != nil {
		refuse(w, refusal)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(message) // the caller has gone
}

func refuse(w http.ResponseWriter, why error) {
	code := http.StatusConflict
	if refusal, ok := errors.AsType[*Refusal](why); ok {
		code = refusal.Code
	}
	http.Error(w, why.Error(), code)
}

// greet answers anyone, as the status port does, so that a host which is not let in can say why.
func (d *Daemon) greet(w http.ResponseWriter, r *http.Request, theirs model.Message) {
	if d.believes(r, &theirs.Report) {
		d.agent.Hear(&theirs)
	}
	reply(w, d.agent.Message(), nil)
}

func (d *Daemon) sendSnapshot(w http.ResponseWriter, r *http.Request, clusterID model.ID) {
	e := d.runningEngine()
	if e == nil || e.ClusterID() != clusterID {
		refuse(w, errors.New("it is not running that cluster"))
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), checkTimeout)
	defer cancel()
	if err := d.checkCopier(r.WithContext(ctx), e); err != nil {
		refuse(w, err)
		return
	}
	if err := e.WriteSnapshot(patientWriter{w}); err != nil {
		panic(http.ErrAbortHandler)
	}
}

// patientWriter gives each write, rather than the whole reply, a deadline.
type patientWriter struct{ http.ResponseWriter }

func (w patientWriter) Write(p []byte) (int, error) {
	if err := http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(p)
}

func (d *Daemon) retire(ctx context.Context, request retirement) (model.Member, error) {
	member, err := d.agent.FindRetiree(ctx, request.Target)
	if err != nil || !request.Confirm {
		return member, err
	}
	return member, d.agent.Retire(ctx, member)
}
