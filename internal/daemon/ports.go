package daemon

import (
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/autoetcd/autoetcd/internal/config"
	"github.com/autoetcd/autoetcd/internal/etcd/server"
	"github.com/autoetcd/autoetcd/internal/sys/neterr"
)

// advise adds the next step to the error of an address that cannot be bound.
func advise(err error) error {
	bind, ok := errors.AsType[*server.ListenError](err)
	switch {
	case !ok:
		return err
	case !errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%w; check --address and the listen URLs against this host's addresses", err)
	case bind.Role == "status":
		return fmt.Errorf("%w; stop what uses it, or change --listen-metrics-urls", err)
	default:
		return fmt.Errorf("%w; stop what uses it, or choose another --%s-port", err, bind.Role)
	}
}

// statusListener is one bound URL of the status port.
type statusListener struct {
	net.Listener
	secure bool
}

// listenForStatus passes over a default address that cannot be bound: nothing of ours needs it.
func (d *Daemon) listenForStatus(resources *held, retry func(func() error) error) (listeners []statusListener, _ error) {
	for _, u := range d.config.StatusURLs {
		network, address := endpointOf(u)
		var listener net.Listener
		err := retry(func() (err error) {
			listener, err = net.Listen(network, address)
			return err
		})
		switch {
		case err == nil:
			*resources = append(*resources, listener)
			listeners = append(listeners, statusListener{listener, config.AnyTLS(u)})
		case d.config.DefaultStatus:
			d.portWarnings = append(d.portWarnings, config.NoStatusPort(address, neterr.Classify(err).Error()))
		default:
			return nil, &server.ListenError{Role: "status", Address: address, Err: neterr.Classify(err)}
		}
	}
	return listeners, nil
}
