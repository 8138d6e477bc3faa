package harness

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"
)

// Balancer is a TCP load balancer without health checks. It gives each connection to the next target that accepts it.
type Balancer struct {
	Address string
	// Delay, if set, gives the time for which the next bytes are held, in either direction. They keep their order.
	Delay atomic.Pointer[func() time.Duration]
}

// StartBalancer listens on loopback until the test ends.
func StartBalancer(t testing.TB, port int, targets ...string) *Balancer {
	t.Helper()
	b := &Balancer{Address: Loopback(port)}
	listener, err := net.Listen("tcp", b.Address)
	Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for turn := 0; ; turn++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go b.forward(client, targets, turn)
		}
	}()
	return b
}

func (b *Balancer) forward(client net.Conn, targets []string, turn int) {
	defer client.Close()
	for i := range targets {
		if target, err := net.Dial("tcp", targets[(turn+i)%len(targets)]); err == nil {
			go b.carry(target, client)
			b.carry(client, target)
			return
		}
	}
}

func (b *Balancer) carry(to io.WriteCloser, from io.Reader) {
	type packet struct {
		bytes []byte
		due   time.Time
	}
	packets := make(chan packet, 1024)
	go func() {
		defer close(packets)
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			next := packet{append([]byte(nil), buffer[:n]...), time.Now()}
			if delay := b.Delay.Load(); delay != nil {
				next.due = next.due.Add((*delay)())
			}
			packets <- next
		}
	}()
	defer to.Close()
	for next := range packets {
		time.Sleep(time.Until(next.due))
		_, _ = to.Write(next.bytes) // the other direction ends too
	}
}

// StartGateway starts `autoetcd gateway` for the cluster, and returns its address once it forwards.
func (c *Cluster) StartGateway() (address string) {
	c.t.Helper()
	address = Loopback(Ports(c.t, 1))
	Spawn(c.t, "gateway", Command(Binary(c.t), "gateway", "--peers", List(c.Hosts...), "--listen", address)).AwaitLog("forward clients")
	return address
}

// ClientAddresses returns each host's client port.
func (c *Cluster) ClientAddresses() (addresses []string) {
	for _, h := range c.Hosts {
		addresses = append(addresses, h.at(h.ClientPort))
	}
	return addresses
}
