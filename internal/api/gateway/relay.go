package gateway

import (
	"context"
	"io"
	"net"
	"sync"
	"time"
)

const (
	bufferSize = 16 << 10
	// lastWords is how long one direction may go on after the other has failed,
	// to deliver what was already sent, such as a TLS alert.
	lastWords = time.Second
)

// relay copies both ways until both have finished, either fails, or ctx ends.
func relay(ctx context.Context, client, backend *net.TCPConn) {
	hangUp := func() {
		_ = client.Close()
		_ = backend.Close()
	}
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()

	var upstream sync.WaitGroup
	upstream.Go(func() { pump(backend, client) })
	pump(client, backend)
	upstream.Wait()
}

// pump copies one direction, and passes its end on as a half-close.
func pump(to, from *net.TCPConn) {
	// The wrappers turn off splice, which would hold four more descriptors for
	// each idle connection.
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, bufferSize))
	_ = to.CloseWrite()
	if err != nil {
		deadline := time.Now().Add(lastWords)
		_ = to.SetDeadline(deadline)
		_ = from.SetDeadline(deadline)
	}
}
