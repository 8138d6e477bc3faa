//go:build !linux

package server

import (
	"errors"
	"net"
)

// Only Linux lets a socket stop listening and start again. Elsewhere a socket
// with no user accepts each connection and closes it.

func pauseListening(*net.TCPListener) error { return errors.ErrUnsupported }

func resumeListening(*net.TCPListener) error { return errors.ErrUnsupported }
