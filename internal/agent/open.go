package agent

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"syscall"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/contact"
	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/etcd/datadir"
	"github.com/autoetcd/autoetcd/internal/etcd/engine"
)

// predecessorPatience is how long a killed process may take to let go of its
// ports and directory.
const predecessorPatience = time.Second

// held is what the agent must let go of in the end, last first.
type held []io.Closer

func (h *held) release() {
	for _, closer := range slices.Backward(*h) {
		_ = closer.Close() // nothing is left to do about it
	}
	*h = nil
}

// open takes the ports and the directory, and starts to answer. Every check
// that bad input can fail comes before the first write to the disk.
func (a *Agent) open(ctx context.Context, resources *held) error {
	var err error
	if a.credentials, err = newCredentials(a.config); err != nil {
		return err
	}
	if err := engine.Validate(a.config.Etcd); err != nil {
		return err
	}
	deadline := time.Now().Add(predecessorPatience)
	statusListeners, agentListeners, err := a.take(resources)
	for (errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, datadir.ErrLocked)) && time.Now().Before(deadline) && ctx.Err() == nil {
		resources.release()
		time.Sleep(10 * time.Millisecond)
		statusListeners, agentListeners, err = a.take(resources)
	}
	if err != nil {
		return err
	}
	if err := engine.MakeAutoTLS(a.config.Etcd); err != nil {
		return err
	}

	statusServer := status.NewServer(withLineage{a, a.disk.Record.Generation.Lineage}, a.log)
	*resources = append(*resources, statusServer)
	var secureStatus []net.Listener
	for i, listener := range statusListeners {
		if anySecure(a.config.StatusURLs[i : i+1]) {
			secureStatus = append(secureStatus, listener)
		} else {
			serve(statusServer, nil, listener)
		}
	}
	if !a.awaitCredentials(ctx) {
		return nil
	}
	if a.config.KubeCASecret != "" && a.credentials.identity != nil {
		*resources = append(*resources, a.credentials.keepSecret(ctx, a.log))
	}

	guard, agentServer := guardOf(a.config), a.newServer()
	*resources = append(*resources, agentServer)
	a.client = NewClient(a.config.Cluster, guard.Dialer())
	a.client.address, a.client.secret, a.client.screen = a.config.Address, []byte(rand.Text()), a.screenReply
	a.survey = newSurvey(a.config.Address, a.client, a.stamp, &a.timeline, a.wake)
	a.update(func() { a.blankSince = time.Now() })
	a.obstacle.Store(nil)
	serve(statusServer, &Guard{TLSInfo: withPolicy(a.config, a.config.Etcd.ClientTLSInfo)}, secureStatus...)
	serve(agentServer, guard, agentListeners...)
	if card, err := contact.Publish(CardOf(a.config)); err == nil { // without it, admin commands need --member
		*resources = append(*resources, card)
	}
	return nil
}

// awaitCredentials keeps a member with unusable certificates up, so that its
// status can say so. It reports false if ctx ends first.
func (a *Agent) awaitCredentials(ctx context.Context) bool {
	began := time.Now()
	for {
		err := a.credentials.obtain(ctx, a.disk.Record.MinCAVersion, func(ctx context.Context) error { return a.objectToNewCAs(ctx, time.Since(began)) })
		if err == nil {
			return true
		}
		if reason := "it has no usable certificates: " + err.Error(); *a.obstacle.Swap(&reason) != reason {
			a.log.Warn(status.Waiting, "reason", reason)
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return false
		}
	}
}

func (a *Agent) take(resources *held) (statusListeners, agentListeners []net.Listener, err error) {
	if err := checkEtcdPorts(a.config); err != nil {
		return nil, nil, err
	}
	for _, u := range a.config.StatusURLs {
		network, address := endpointOf(u)
		listener, err := listen("status", network, address)
		if err != nil {
			return nil, nil, err
		}
		*resources, statusListeners = append(*resources, listener), append(statusListeners, listener)
	}
	for _, address := range a.config.AgentListen {
		listener, err := listen("agent", "tcp", address)
		if err != nil {
			return nil, nil, err
		}
		*resources, agentListeners = append(*resources, listener), append(agentListeners, listener)
	}
	if a.dir, err = datadir.Open(a.config.DataDir, a.config.WALDir); err != nil {
		return nil, nil, err
	}
	*resources, a.backups.options.Scratch = append(*resources, a.dir), a.dir.Scratch()
	return statusListeners, agentListeners, a.inspectAtRest()
}

func endpointOf(u url.URL) (network, address string) {
	if isTCP(u) {
		return "tcp", u.Host
	}
	return "unix", u.Host + u.Path
}

func serve(server *http.Server, guard *Guard, listeners ...net.Listener) {
	for _, listener := range listeners {
		if guard != nil {
			listener = tls.NewListener(listener, guard.serverConfig())
		}
		go func() { _ = server.Serve(listener) }() // it ends only when closed
	}
}
