package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"syscall"
	"time"

	"github.com/autoetcd/autoetcd/internal/contact"
	"github.com/autoetcd/autoetcd/internal/datadir"
	"github.com/autoetcd/autoetcd/internal/engine"
	"github.com/autoetcd/autoetcd/internal/status"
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
	if err := errors.Join(engine.Validate(a.config.Etcd), checkCertificates(a.config)); err != nil {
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

	guard := guardOf(a.config)
	a.client = NewClient(a.config.Cluster, guard.Dialer())
	a.survey = newSurvey(a.config.Address, a.client, a.stamp, a.wake)
	statusServer, agentServer := status.NewServer(a, a.log), a.newServer()
	*resources = append(*resources, statusServer, agentServer)
	for i, listener := range statusListeners {
		if anySecure(a.config.StatusURLs[i : i+1]) {
			serve(statusServer, listener, &Guard{TLSInfo: withPolicy(a.config, a.config.Etcd.ClientTLSInfo)})
		} else {
			serve(statusServer, listener, nil)
		}
	}
	for _, listener := range agentListeners {
		serve(agentServer, listener, guard)
	}
	if card, err := contact.Publish(a.card(guard)); err == nil { // without it, admin commands need --member
		*resources = append(*resources, card)
	}
	return nil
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
	*resources = append(*resources, a.dir)
	return statusListeners, agentListeners, a.inspectAtRest()
}

func endpointOf(u url.URL) (network, address string) {
	if isTCP(u) {
		return "tcp", u.Host
	}
	return "unix", u.Host + u.Path
}

func serve(server *http.Server, listener net.Listener, guard *Guard) {
	if guard != nil {
		listener = tls.NewListener(listener, guard.serverConfig())
	}
	go func() { _ = server.Serve(listener) }() // it ends only when closed
}

// card tells admin commands in this container how to reach this agent.
func (a *Agent) card(guard *Guard) contact.Card {
	card := contact.Card{Cluster: a.config.Cluster, Address: a.config.Address}
	if guard != nil {
		card.TLS, card.SkipHostname = true, guard.Borrowed || a.config.Etcd.PeerAutoTLS
		card.CertFile, card.KeyFile, card.CAFile = guard.CertFile, guard.KeyFile, guard.TrustedCAFile
		if guard.ClientCertFile != "" {
			card.CertFile, card.KeyFile = guard.ClientCertFile, guard.ClientKeyFile
		}
	}
	return card
}
