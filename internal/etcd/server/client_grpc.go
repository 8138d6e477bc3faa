package server

import (
	"net"
	"slices"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3election"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3election/v3electionpb"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3lock"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3lock/v3lockpb"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
)

// transportOptions are for the server that uses gRPC's own transport.
var transportOptions = []grpc.ServerOption{
	grpc.Creds(finishedHandshake{insecure.NewCredentials()}),
	// A new goroutine would grow its stack several times in each request. A worker's has grown
	// already. Streams and requests beyond this number get a goroutine each, as on stock etcd.
	grpc.NumStreamWorkers(64),
	// With fixed windows gRPC sends no pings to measure the link. These hold the largest usual request.
	grpc.StaticStreamWindowSize(2 << 20), grpc.StaticConnWindowSize(16 << 20),
}

func newGRPCServer(etcd *etcdserver.EtcdServer, config *embed.Config, options ...grpc.ServerOption) *grpc.Server {
	options = slices.Clone(options)
	if config.GRPCKeepAliveMinTime > 0 {
		options = append(options, grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: config.GRPCKeepAliveMinTime}))
	}
	if interval, timeout := config.GRPCKeepAliveInterval, config.GRPCKeepAliveTimeout; interval > 0 && timeout > 0 {
		options = append(options, grpc.KeepaliveParams(keepalive.ServerParameters{Time: interval, Timeout: timeout}))
	}
	server := v3rpc.Server(etcd, nil, nil, append(options, config.GRPCAdditionalServerOptions...)...)
	local := v3client.New(etcd)
	v3lockpb.RegisterLockServer(server, v3lock.NewLockServer(local))
	v3electionpb.RegisterElectionServer(server, v3election.NewElectionServer(local))
	if config.ServiceRegister != nil {
		config.ServiceRegister(server)
	}
	return server
}

// finishedHandshake tells gRPC of a TLS handshake that has already been made, so
// that etcd finds the client's certificate where it looks for one.
type finishedHandshake struct {
	credentials.TransportCredentials
}

func (finishedHandshake) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	decrypted, ok := conn.(*decryptedConn)
	if !ok {
		return conn, nil, nil // etcd panics on any AuthInfo but TLSInfo
	}
	level := credentials.CommonAuthInfo{SecurityLevel: credentials.PrivacyAndIntegrity}
	return conn, credentials.TLSInfo{State: *decrypted.state, CommonAuthInfo: level}, nil
}

func (h finishedHandshake) Clone() credentials.TransportCredentials { return h }
