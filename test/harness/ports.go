package harness

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"testing"
)

// BlockSize is the distance between blocks. A block's last port is its lock;
// the others are free for the test.
const BlockSize = 10

// The range lies below the ephemeral ports of Linux and macOS, and below
// Kubernetes' node ports.
const (
	firstPort = 11000
	lastPort  = 29999
)

// Ports reserves adjacent blocks of ports until the test ends, and returns the
// first port. The lock is a listener, so it holds against other test processes
// and cannot go stale.
func Ports(t testing.TB, blocks int) int {
	t.Helper()
	choices := (lastPort-firstPort)/BlockSize - blocks
	start := rand.IntN(choices)
	for i := range choices {
		base := firstPort + (start+i)%choices*BlockSize
		if locks, ok := reserve(base, blocks); ok {
			own(t, func(b *belongings) { b.portLocks = append(b.portLocks, locks...) })
			return base
		}
	}
	t.Fatalf("no %d adjacent blocks are free between ports %d and %d", blocks, firstPort, lastPort)
	return 0
}

func reserve(base, blocks int) ([]io.Closer, bool) {
	var locks []io.Closer
	for block := range blocks {
		first := base + block*BlockSize
		lock, err := net.Listen("tcp", Loopback(first+BlockSize-1))
		if err == nil {
			locks = append(locks, lock)
		}
		if err != nil || !vacant(first) {
			for _, lock := range locks {
				_ = lock.Close()
			}
			return nil, false
		}
	}
	return locks, true
}

func vacant(first int) bool {
	for port := first; port < first+BlockSize-1; port++ {
		listener, err := net.Listen("tcp", Loopback(port))
		if err != nil {
			return false
		}
		_ = listener.Close()
	}
	return true
}

// Loopback returns the address of a port on 127.0.0.1.
func Loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
