package server

import (
	"math"
	"net"

	"golang.org/x/sys/unix"
)

// pauseListening keeps the address bound, but has the kernel refuse connections to it.
func pauseListening(listener *net.TCPListener) error {
	raw, err := listener.SyscallConn()
	if err != nil {
		return err
	}
	return control(raw, func(fd int) error {
		// With this option on, another program could bind the address during the pause.
		if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 0); err != nil {
			return err
		}
		return unix.Shutdown(fd, unix.SHUT_RD)
	})
}

func resumeListening(listener *net.TCPListener) error {
	raw, err := listener.SyscallConn()
	if err != nil {
		return err
	}
	return control(raw, func(fd int) error {
		// With it off, connections that are still closing would be in the way.
		if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
			return err
		}
		return unix.Listen(fd, math.MaxUint16) // the kernel lowers this to net.core.somaxconn
	})
}
