//go:build unix

package server

import (
	"errors"
	"syscall"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"golang.org/x/sys/unix"
)

// setReuse applies --socket-reuse-port. Go always sets what --socket-reuse-address asks for.
func setReuse(raw syscall.RawConn, options transport.SocketOpts) error {
	if !options.ReusePort {
		return nil
	}
	return control(raw, func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
}

func control(raw syscall.RawConn, change func(fd int) error) error {
	var failure error
	err := raw.Control(func(fd uintptr) { failure = change(int(fd)) })
	return errors.Join(err, failure)
}
