//go:build !unix

package server

import (
	"errors"
	"syscall"

	"go.etcd.io/etcd/client/pkg/v3/transport"
)

func setReuse(syscall.RawConn, transport.SocketOpts) error {
	return errors.New("this system has no --socket-reuse-port or --socket-reuse-address; leave them out")
}
