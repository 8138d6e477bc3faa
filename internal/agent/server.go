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

	"github.com/autoetcd/autoetcd/internal/plan"
	"github.com/autoetcd/autoetcd/internal/status"
)

// commandTimeout is how long an operator's request waits for its effect.
const commandTimeout = 20 * time.Second

func (a *Agent) newServer() *http.Server {
	mux := http.NewServeMux()
	mux.Handle("POST "+exchangePath, answer(a, a.greet))
	mux.Handle("POST "+retirePath, a.forRoot(answer(a, a.retire)))
	a.routeOrders(mux)
	mux.Handle("POST "+backupPath, answer(a, a.backupNow))
	mux.Handle("POST "+holdPath, answer(a, a.holdRequests))
	mux.Handle("POST "+snapshotPath, accept(a, a.sendSnapshot))
	mux.HandleFunc("POST "+statusPath, func(w http.ResponseWriter, r *http.Request) {
		// Status is how an admin command learns the cluster's name, so it is not checked.
		reply[status.Status](w, a.Status(r.Context()), nil)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "this is an autoetcd agent port, which speaks version 1 of the agent protocol and has no such request", http.StatusNotFound)
	})
	return &http.Server{
		Handler:           mux,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       stallTimeout,
		WriteTimeout:      stallTimeout,
		IdleTimeout:       stallTimeout,
		MaxHeaderBytes:    16 << 10,
		// The caller reports a failed handshake; here it would repeat three times a second.
		ErrorLog: log.New(io.Discard, "", 0),
	}
}

// forRoot wraps the routes that only an administrator may use.
func (a *Agent) forRoot(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a.admit(w, r) {
			next.ServeHTTP(w, r)
		}
	})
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
		http.Error(w, refusal.Error(), http.StatusConflict)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(message) // the caller has gone
}

func (a *Agent) greet(_ context.Context, theirs greeting) (greeting, error) {
	a.survey.hear(theirs)
	return a.survey.greeting(), nil
}

// stamp numbers this host's reports in the order in which they were true.
func (a *Agent) stamp() (plan.Report, uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	report, _ := a.reportLocked()
	a.sequence++
	return report, a.sequence
}

func (a *Agent) sendSnapshot(w http.ResponseWriter, _ *http.Request, clusterID plan.ID) {
	e := a.runningEngine()
	if e == nil || e.ClusterID() != clusterID {
		http.Error(w, "it is not running that cluster", http.StatusConflict)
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

func (a *Agent) retire(ctx context.Context, request retirement) (plan.Member, error) {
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
