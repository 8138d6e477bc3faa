package server

import (
	"context"
	"reflect"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// After HTTP/2's GOAWAY, the calls and streams on a connection go on, and the client makes its next
// call on a new one. A load balancer may give that to another member. gRPC sends a GOAWAY without
// stopping only through private fields; a test fails if those move.

type drainer interface{ Drain(reason string) }

// AskToReconnect sends GOAWAY on the connection of the gRPC call that ctx belongs to.
func AskToReconnect(ctx context.Context) {
	if ctx.Value(viaHTTPKey{}) != nil {
		_ = grpc.SetHeader(ctx, metadata.Pairs("connection", "close")) // net/http turns this into GOAWAY
		return
	}
	if stream := grpc.ServerTransportStreamFromContext(ctx); stream != nil {
		privateField(stream, "st").Interface().(drainer).Drain("")
	}
}

// AskAllToReconnect sends GOAWAY on each connection of gRPC's own transport.
func (e *Etcd) AskAllToReconnect() {
	server := e.clients.native.Load()
	if server == nil {
		return
	}
	mu := privateField(server, "mu").Addr().Interface().(*sync.Mutex)
	mu.Lock()
	defer mu.Unlock()
	// They are kept by listener, which leaves out the JSON gateway's own.
	if transports := privateField(server, "conns").MapIndex(reflect.ValueOf(e.clients.toGRPC.Addr().String())); transports.IsValid() {
		for _, transport := range transports.MapKeys() {
			transport.Interface().(drainer).Drain("")
		}
	}
}

// HoldConnections asks each gRPC client to reconnect, and leaves the new connection unanswered until release.
// A client that has other endpoints uses those meanwhile. One that has none waits, and fails no call.
func (e *Etcd) HoldConnections() (release func()) {
	held := make(chan struct{})
	e.clients.held.Store(&held)
	e.AskAllToReconnect()
	return func() {
		e.clients.held.Store(nil)
		close(held)
	}
}

func (c *clients) awaitRelease() {
	if held := c.held.Load(); held != nil {
		select {
		case <-*held:
		case <-c.welcome.Done():
		}
	}
}

func privateField(pointer any, name string) reflect.Value {
	field := reflect.ValueOf(pointer).Elem().FieldByName(name)
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem()
}
