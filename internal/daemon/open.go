package daemon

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
func (d *Daemon) open(ctx context.Context, resources *held) error {
	var err error
	if d.credentials, err = newCredentials(d.config); err != nil {
		return err
	}
	if err := engine.Validate(d.config.Etcd); err != nil {
		return err
	}
	deadline := time.Now().Add(predecessorPatience)
	statusListeners, agentListeners, err := d.take(resources)
	for (errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, datadir.ErrLocked)) && time.Now().Before(deadline) && ctx.Err() == nil {
		resources.release()
		time.Sleep(10 * time.Millisecond)
		statusListeners, agentListeners, err = d.take(resources)
	}
	if err != nil {
		return err
	}
	if err := engine.MakeAutoTLS(d.config.Etcd); err != nil {
		return err
	}

	statusServer := status.NewServer(withLineage{d, d.disk.Record.Generation.Lineage}, d.log)
	*resources = append(*resources, statusServer)
	var secureStatus []net.Listener
	for i, listener := range statusListeners {
		if anySecure(d.config.StatusURLs[i : i+1]) {
			secureStatus = append(secureStatus, listener)
		} else {
			serve(statusServer, nil, listener)
		}
	}
	if !d.awaitCredentials(ctx) {
		return nil
	}
	if d.config.KubeCASecret != "" && d.credentials.identity != nil {
		*resources = append(*resources, d.credentials.keepSecret(ctx, d.log))
	}

	guard, agentServer := guardOf(d.config), d.newServer()
	*resources = append(*resources, agentServer)
	d.client = NewClient(d.config.Cluster, guard.Dialer())
	d.client.address, d.client.secret, d.client.screen = d.config.Address, []byte(rand.Text()), d.screenReply
	d.obstacle.Store(nil)
	serve(statusServer, &Guard{TLSInfo: withPolicy(d.config, d.config.Etcd.ClientTLSInfo)}, secureStatus...)
	serve(agentServer, guard, agentListeners...)
	if card, err := contact.Publish(CardOf(d.config)); err == nil { // without it, admin commands need --member
		*resources = append(*resources, card)
	}
	return nil
}

// awaitCredentials keeps a member with unusable certificates up, so that its
// status can say so. It reports false if ctx ends first.
func (d *Daemon) awaitCredentials(ctx context.Context) bool {
	began := time.Now()
	for {
		err := d.credentials.obtain(ctx, d.disk.Record.MinCAVersion, func(ctx context.Context) error { return d.objectToNewCAs(ctx, time.Since(began)) })
		if err == nil {
			return true
		}
		if reason := "it has no usable certificates: " + err.Error(); *d.obstacle.Swap(&reason) != reason {
			d.log.Warn(status.Waiting, "reason", reason)
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return false
		}
	}
}

func (d *Daemon) take(resources *held) (statusListeners, agentListeners []net.Listener, err error) {
	if err := checkEtcdPorts(d.config); err != nil {
		return nil, nil, err
	}
	for _, u := range d.config.StatusURLs {
		network, address := endpointOf(u)
		listener, err := listen("status", network, address)
		if err != nil {
			return nil, nil, err
		}
		*resources, statusListeners = append(*resources, listener), append(statusListeners, listener)
	}
	for _, address := range d.config.AgentListen {
		listener, err := listen("agent", "tcp", address)
		if err != nil {
			return nil, nil, err
		}
		*resources, agentListeners = append(*resources, listener), append(agentListeners, listener)
	}
	if d.dir, err = datadir.Open(d.config.DataDir, d.config.WALDir); err != nil {
		return nil, nil, err
	}
	*resources, d.backups.options.Scratch = append(*resources, d.dir), d.dir.Scratch()
	if d.agent, err = d.newAgent(); err != nil {
		return nil, nil, err
	}
	d.disk, err = d.dir.Inspect()
	return statusListeners, agentListeners, err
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
