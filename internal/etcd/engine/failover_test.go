package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/client/pkg/v3/types"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/autoetcd/autoetcd/internal/etcd/datadir"
	"github.com/autoetcd/autoetcd/internal/etcd/server"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/test/harness"
)

var testRecord = model.Record{Generation: model.Generation{ClusterID: 0xc1}}

func testMember(t *testing.T, id model.ID) model.Member {
	return model.Member{ID: id, Name: fmt.Sprint("m", id), PeerURLs: []string{"http://" + harness.Loopback(harness.Ports(t, 1))}}
}

// startMember runs etcd in this process. Its election timeout is so long that any
// election in a test is our doing.
func startMember(t *testing.T, m model.Member, write func(*datadir.Dir) error) *Engine {
	t.Helper()
	config := embed.NewConfig()
	config.Dir, config.LogLevel, config.UnsafeNoFsync = t.TempDir(), "fatal", true
	config.TickMs, config.ElectionMs, config.InitialElectionTickAdvance = 100, 50000, false
	peer, client := types.MustNewURLs(m.PeerURLs), types.MustNewURLs([]string{"http://" + harness.Loopback(harness.Ports(t, 1))})
	config.ListenPeerUrls, config.AdvertisePeerUrls = peer, peer
	config.ListenClientUrls, config.AdvertiseClientUrls = client, client
	dir, err := datadir.Open(config.Dir, "")
	harness.Must(t, err)
	harness.Must(t, errors.Join(write(dir), dir.Close(), Validate(config)))
	ports, err := server.Listen(config)
	harness.Must(t, err)
	t.Cleanup(func() { _ = ports.Close() })
	ports.ServePeers(http.NotFoundHandler())
	e, err := Start(ports, *config, m.Name, nil, func() {})
	harness.Must(t, err)
	t.Cleanup(e.Stop)
	return e
}

func startCopy(t *testing.T, m model.Member, source *Engine) *Engine {
	t.Helper()
	return startMember(t, m, func(dir *datadir.Dir) error {
		var snapshot bytes.Buffer
		return errors.Join(source.WriteSnapshot(&snapshot), dir.Copy(m.ID, &snapshot, testRecord))
	})
}

// startThree returns the leader first.
func startThree(t *testing.T) []*Engine {
	t.Helper()
	voters := []model.Member{testMember(t, 1), testMember(t, 2), testMember(t, 3)}
	first := startMember(t, voters[0], func(dir *datadir.Dir) error { return dir.Create(1, voters, testRecord) })
	engines := []*Engine{first, startCopy(t, voters[1], first), startCopy(t, voters[2], first)}
	for _, e := range engines {
		harness.Eventually(t, "a ready member", func() error { return e.Check(t.Context()) })
	}
	leader := slices.IndexFunc(engines, func(e *Engine) bool { return e.server.Leader() == e.server.MemberID() })
	engines[0], engines[leader] = engines[leader], engines[0]
	return engines
}

func clientOf(t *testing.T, engines ...*Engine) *clientv3.Client {
	t.Helper()
	config := clientv3.Config{Logger: zap.NewNop()}
	for _, e := range engines {
		config.Endpoints = append(config.Endpoints, e.server.Cfg.ClientURLs.StringSlice()...)
	}
	client, err := clientv3.New(config)
	harness.Must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestFalseAlarmsChangeNoTerm(t *testing.T) {
	t.Parallel()
	engines := startThree(t)
	leader, term, client := engines[0].server.MemberID(), engines[0].node.Status().GetTerm(), clientOf(t, engines[0])
	for i := range 100 {
		follower := engines[1+i%2]
		if follower.node.Status().Lead != uint64(leader) {
			t.Fatalf("alarm %d would be no alarm: the follower has no leader", i)
		}
		follower.suspect(leader)
		_, err := client.Put(t.Context(), "k", "v")
		harness.Must(t, err)
	}
	for _, e := range engines {
		if status := e.node.Status(); status.GetTerm() != term || status.Lead != uint64(leader) {
			t.Errorf("member %s is in term %d under %x, not %d under %s", e.server.MemberID(), status.GetTerm(), status.Lead, term, leader)
		}
	}
}

// This pins that a follower which forgets its leader votes at once, and that the
// first commit of a term is announced.
func TestADeadLeaderIsReplacedAndItsRequestsFail(t *testing.T) {
	t.Parallel()
	engines := startThree(t)
	leader, follower, client := engines[0], engines[1], clientOf(t, engines[1])
	harness.Must(t, harness.Read(t.Context(), client))

	// etcd waits like this for a proposal that the leader has dropped.
	dropped := make(chan error, 1)
	proposed := make(chan struct{})
	go func() {
		info := &grpc.UnaryServerInfo{FullMethod: "/etcdserverpb.KV/Put"}
		_, err := follower.interceptUnary(t.Context(), nil, info, func(ctx context.Context, _ any) (any, error) {
			close(proposed)
			<-ctx.Done()
			return nil, ctx.Err()
		})
		dropped <- rpctypes.Error(err)
	}()
	<-proposed
	leader.server.HardStop()
	leader.Stop()

	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	harness.Must(t, follower.Check(ctx))
	if err := <-dropped; !errors.Is(err, rpctypes.ErrTimeoutDueToLeaderFail) {
		t.Errorf("the dropped put ended with %v", err)
	}
}

// This pins the wording after which clientv3 resends a write.
func TestALoginThatALeaderChangeDropsIsSentAgain(t *testing.T) {
	t.Parallel()
	engines, attempts := startThree(t), 0
	info := &grpc.UnaryServerInfo{FullMethod: etcdserverpb.Auth_Authenticate_FullMethodName}
	token, err := engines[1].interceptUnary(t.Context(), &etcdserverpb.AuthenticateRequest{Password: "token"}, info, func(ctx context.Context, request any) (any, error) {
		login := request.(*etcdserverpb.AuthenticateRequest)
		if attempts++; attempts > 1 {
			return login.Password, nil
		}
		login.Password = "" // as etcd does
		harness.Must(t, engines[0].server.MoveLeader(t.Context(), uint64(engines[0].server.MemberID()), uint64(engines[2].server.MemberID())))
		<-ctx.Done()
		return nil, ctx.Err()
	})
	if token != "token" || err != nil {
		t.Fatalf("the login gave %v, %v", token, err)
	}
}

func TestAWatchThatRequiresALeaderWaitsOutAnElection(t *testing.T) {
	t.Parallel()
	engines := startThree(t)
	follower, client := engines[1], clientOf(t, engines[1])
	harness.Must(t, harness.Read(t.Context(), client))
	// The watch goes out while the follower campaigns, and so knows of no leader.
	for range 20 {
		moved := make(chan error, 1)
		from := engines[slices.IndexFunc(engines, func(e *Engine) bool { return e.server.MemberID() == follower.server.Leader() })]
		to := map[bool]*Engine{true: engines[2], false: follower}[from == follower]
		go func() {
			moved <- from.server.MoveLeader(t.Context(), uint64(from.server.MemberID()), uint64(to.server.MemberID()))
		}()
		for len(moved) == 0 {
			ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(t.Context()))
			watcher := clientv3.NewWatcher(client)
			created := <-watcher.Watch(ctx, "key", clientv3.WithCreatedNotify())
			_, err := client.Authenticate(ctx, "user", "password")
			cancel()
			_ = watcher.Close()
			harness.Mentions(t, fmt.Sprint(err), "authentication is not enabled")
			harness.Must(t, created.Err())
		}
		harness.Must(t, <-moved)
		harness.Must(t, follower.Check(t.Context()))
	}
}

func TestClientv3TakesABouncedWriteElsewhereOnce(t *testing.T) {
	t.Parallel()
	engines := startThree(t)
	client := clientOf(t, engines...)
	engines[1].Leave(t.Context())
	for range 30 {
		_, err := client.Put(t.Context(), "k", "v")
		harness.Must(t, err)
	}
	got, err := client.Get(t.Context(), "k")
	harness.Must(t, err)
	if version := got.Kvs[0].Version; version != 30 {
		t.Errorf("30 puts made %d versions", version)
	}

	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := clientOf(t, engines[1]).Put(ctx, "k", "v"); err == nil {
		t.Error("a member that has left took a write")
	}
}

func TestAMemberThatHasSteppedAsideServesOnlyWhatNeedsNoLeader(t *testing.T) {
	t.Parallel()
	engines := startThree(t)
	aside, ctx := engines[1], t.Context()
	everywhere, pinned := clientOf(t, engines...), clientOf(t, aside)
	aside.StepAside(true)
	for range 9 {
		response, err := everywhere.Put(ctx, "k", "v")
		if harness.Must(t, err); response.Header.MemberId == uint64(aside.server.MemberID()) {
			t.Fatal("it took a write")
		}
	}
	_, err := pinned.Get(ctx, "k", clientv3.WithSerializable())
	harness.Must(t, err)

	// A client with no other endpoint is served once the member is back.
	done := make(chan error)
	go func() {
		_, err := pinned.Put(ctx, "k", "v")
		done <- err
	}()
	harness.Must(t, harness.Read(ctx, everywhere))
	aside.StepAside(false)
	harness.Must(t, <-done)
}

func TestOnlyAWatchThatCanResumeIsSentAway(t *testing.T) {
	t.Parallel()
	e, ctx := startThree(t)[1], t.Context()
	client := clientOf(t, e)
	watch := func(key string) etcdserverpb.Watch_WatchClient {
		stream, err := etcdserverpb.NewWatchClient(client.ActiveConnection()).Watch(ctx, grpc.WaitForReady(true))
		harness.Must(t, err)
		create := &etcdserverpb.WatchRequest_CreateRequest{CreateRequest: &etcdserverpb.WatchCreateRequest{Key: []byte(key)}}
		harness.Must(t, stream.Send(&etcdserverpb.WatchRequest{RequestUnion: create}))
		_, err = stream.Recv()
		harness.Must(t, err)
		return stream
	}
	quiet, busy := watch("quiet"), watch("busy")
	var revision int64
	for range 3 {
		response, err := client.Put(ctx, "busy", "v")
		harness.Must(t, err)
		_, err = busy.Recv()
		harness.Must(t, err)
		revision = response.Header.Revision
	}
	harness.Must(t, e.Compact(ctx, revision))

	e.StepAside(true)
	if _, err := busy.Recv(); !errors.Is(rpctypes.Error(err), rpctypes.ErrStopped) {
		t.Fatalf("the busy watch gave %v", err)
	}
	e.StepAside(false)
	_, err := client.Put(ctx, "quiet", "v")
	harness.Must(t, err)
	if response, err := quiet.Recv(); len(response.GetEvents()) != 1 {
		t.Fatalf("the quiet watch gave %v, %v", response, err)
	}
}

func TestALeaseIsRenewedWhileADefragLocksTheDatabase(t *testing.T) {
	t.Parallel()
	follower, ctx := startThree(t)[1], t.Context()
	client := clientOf(t, follower)
	granted, err := client.Grant(ctx, 1000)
	harness.Must(t, err)
	_, err = client.KeepAliveOnce(ctx, granted.ID)
	harness.Must(t, err)

	follower.defragging.Store(true)
	database := follower.server.Backend().ReadTx().(sync.Locker)
	database.Lock()
	defer database.Unlock()
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	if renewed, err := client.KeepAliveOnce(ctx, granted.ID); err != nil || renewed.TTL != 1000 {
		t.Fatalf("the renewal gave %v, %v", renewed, err)
	}
}

func TestACheckpointThatIsLeftBehindShortensNoRenewedLease(t *testing.T) {
	t.Parallel()
	leader, ctx := startThree(t)[0], t.Context()
	client := clientOf(t, leader)
	granted, err := client.Grant(ctx, 1000)
	harness.Must(t, err)
	harness.Must(t, leader.commitCheckpoints(ctx, []*etcdserverpb.LeaseCheckpoint{{ID: int64(granted.ID), Remaining_TTL: 5}}))
	_, err = client.KeepAliveOnce(ctx, granted.ID)
	harness.Must(t, err)
	left, err := client.TimeToLive(ctx, granted.ID)
	if harness.Must(t, err); left.TTL < 900 {
		t.Fatalf("the lease has %d s left", left.TTL)
	}
}

func TestAWatchThatReachesALearnerLivesOn(t *testing.T) {
	t.Parallel()
	leader, m := startThree(t)[0], testMember(t, 4)
	m.Learner = true
	harness.Must(t, leader.AddMember(t.Context(), m))
	client := clientOf(t, startCopy(t, m, leader))
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	stream, err := etcdserverpb.NewWatchClient(client.ActiveConnection()).Watch(ctx, grpc.WaitForReady(true))
	harness.Must(t, err)
	if _, err := stream.Recv(); !errors.Is(rpctypes.Error(err), rpctypes.ErrStopped) {
		t.Fatalf("the learner refuses with %v", err)
	}

	first := make(chan clientv3.WatchResponse, 1)
	go func() { first <- <-client.Watch(ctx, "k", clientv3.WithRev(1)) }()
	_, err = clientOf(t, leader).Put(ctx, "k", "v")
	harness.Must(t, errors.Join(err, leader.Promote(ctx, m.ID)))
	if response := <-first; len(response.Events) != 1 {
		t.Fatalf("the watch gave %v (%v)", response.Events, response.Err())
	}
}
