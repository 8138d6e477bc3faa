package engine

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/types"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.etcd.io/etcd/server/v3/proxy/grpcproxy/adapter"
	"google.golang.org/grpc"

	"github.com/autoetcd/autoetcd/internal/model"
)

// LocalClient reaches this etcd without a network and without credentials. Its
// transactions are held and failed across leader changes like any client's.
func (e *Engine) LocalClient() *clientv3.Client {
	client := clientv3.NewCtxClient(context.Background())
	client.Watcher = &localWatcher{engine: e}
	client.KV = clientv3.NewKVFromKVClient(adapter.KvServerToKvClient(gatedKV{v3rpc.NewQuotaKVServer(e.server), e}), client)
	return client
}

type gatedKV struct {
	pb.KVServer
	engine *Engine
}

func (kv gatedKV) Txn(ctx context.Context, request *pb.TxnRequest) (*pb.TxnResponse, error) {
	info := &grpc.UnaryServerInfo{FullMethod: "/etcdserverpb.KV/Txn"}
	response, err := kv.engine.interceptUnary(ctx, request, info, func(ctx context.Context, _ any) (any, error) {
		return kv.KVServer.Txn(ctx, request)
	})
	if err != nil {
		return nil, err
	}
	return response.(*pb.TxnResponse), nil
}

// Raft returns the commit index and the term.
func (e *Engine) Raft() (index, term uint64) { return e.server.CommittedIndex(), e.server.Term() }

// Leads reports whether this member believes that it is the leader.
func (e *Engine) Leads() bool { return e.server.Leader() == e.server.MemberID() }

// AuthEnabled reports whether etcd's auth is on.
func (e *Engine) AuthEnabled() bool { return e.server.AuthStore().IsAuthEnabled() }

// ClientURLs returns those that a member has published.
func (e *Engine) ClientURLs(id model.ID) []string {
	if m := e.server.Cluster().Member(types.ID(id)); m != nil {
		return m.ClientURLs
	}
	return nil
}

// Announced is closed when the client port begins to answer.
func (e *Engine) Announced() <-chan struct{} { return e.server.ReadyNotify() }
