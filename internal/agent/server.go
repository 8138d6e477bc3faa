package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// commandTimeout is how long an operator's request waits for its effect.
const commandTimeout = 20 * time.Second

func (a *Agent) newServer() *http.Server {
	mux := http.NewServeMux()
	mux.Handle("POST "+exchangePath, accept(a, a.greet))
	mux.Handle("POST "+vouchPath, answer(a, a.vouch))
	mux.Handle("POST "+loginPath, a.forAgents(accept(a, a.checkLogin)))
	mux.Handle("POST "+retirePath, a.forRoot(answer(a, a.retire)))
	a.routeOrders(mux)
	mux.Handle("POST "+backupPath, a.forAgents(answer(a, a.backupNow)))
	mux.Handle("POST "+holdPath, a.forAgents(answer(a, a.holdRequests)))
	mux.Handle("POST "+snapshotPath, accept(a, a.sendSnapshot))
	mux.Handle("POST "+listAsidePath, a.forRoot(answer(a, a.listAside)))
	mux.Handle("POST "+deleteAsidePath, a.forRoot(answer(a, a.deleteAside)))
	mux.HandleFunc("POST "+statusPath, func(w http.ResponseWriter, r *http.Request) {
		// Status is how an admin command learns the cluster's name, so it is not checked.
		reply[status.Status](w, a.Status(r.Context()), nil)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "this is an autoetcd agent port, which speaks version 1 of the agent protocol and has no such request", http.StatusNotFound)
	})
	return &http.Server{
		Handler:           mux,
		ConnContext:       newConnContext,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       stallTimeout,
		WriteTimeout:      stallTimeout,
		IdleTimeout:       stallTimeout,
		MaxHeaderBytes:    16 << 10,
		// The caller reports a failed handshake; here it would repeat three times a second.
		ErrorLog: log.New(io.Discard, "", 0),
	}
}

// accept passes on only a well-formed request that is meant for this cluster.
func accept[T any](a *Agent, handle func(http.ResponseWriter, *http.Request, T)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request, err := decode[T](r.Body)
		switch {
		case errors.Is(err, errTooLarge):
			http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		case err != nil:
			http.Error(w, err.Error(), http.StatusBadRequest)
		case a.admit(w, r):
			handle(w, r, request)
		}
	}
}

// admit refuses a request that is meant for another cluster.
func (a *Agent) admit(w http.ResponseWriter, r *http.Request) bool {
	cluster, _ := url.QueryUnescape(r.Header.Get(clusterHeader))
	if cluster != a.config.Cluster {
		http.Error(w, fmt.Sprintf("it is in cluster %q, not %.80q; check --cluster", a.config.Cluster, cluster), http.StatusConflict)
	}
	return cluster == a.config.Cluster
}

func answer[T, U any](a *Agent, handle func(context.Context, T) (U, error)) http.HandlerFunc {
	return accept(a, func(w http.ResponseWriter, r *http.Request, request T) {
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
func (a *Agent) greet(w http.ResponseWriter, r *http.Request, theirs greeting) {
	if a.believes(r, &theirs.Report) {
		a.survey.hear(theirs)
	}
	reply(w, a.survey.greeting(), nil)
}

// stamp numbers this host's reports in the order in which they were true.
func (a *Agent) stamp() (model.Report, uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	report, _ := a.reportLocked()
	a.sequence++
	return report, a.sequence
}

func (a *Agent) sendSnapshot(w http.ResponseWriter, r *http.Request, clusterID model.ID) {
	e := a.runningEngine()
	if e == nil || e.ClusterID() != clusterID {
		refuse(w, errors.New("it is not running that cluster"))
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), checkTimeout)
	defer cancel()
	if err := a.checkCopier(r.WithContext(ctx), e); err != nil {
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

func (a *Agent) retire(ctx context.Context, request retirement) (model.Member, error) {
	a.survey.refresh(ctx, callTimeout)
	member, err := plan.Retirement(a.observe(), request.Target)
	if err != nil || !request.Confirm {
		return member, err
	}
	a.update(func() { a.asked = append(a.asked, member.ID) })
	a.wake()
	if err := a.await(ctx, func(o plan.Observation) bool { return plan.HasLeft(o, member) }); err != nil {
		return member, fmt.Errorf("the request stands but has not taken effect yet: %w; follow it with `autoetcd status --watch`", err)
	}
	return member, nil
}

// await waits for the loop to bring something about. Its error is the reason why it has not.
func (a *Agent) await(ctx context.Context, done func(plan.Observation) bool) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	for !done(a.observe()) {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return errors.New(plan.Next(a.observe()).Reason)
		}
	}
	return nil
}
