package server

import (
	"context"
	"math"
	"net"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
)

// Each number and switch gets a value of its own, so that a setting that is missing or swapped shows.
func TestEtcdGetsTheSettingsThatEmbedWouldGiveIt(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{embed.CompactorModePeriodic, embed.CompactorModeRevision} {
		m := newMember(t)
		c := m.config
		fields := reflect.ValueOf(c).Elem()
		for i := range fields.NumField() {
			switch field := fields.Field(i); {
			case !field.CanSet():
			case field.Type() == reflect.TypeFor[time.Duration]():
				field.SetInt(int64(time.Minute) + int64(i))
			case field.CanInt():
				field.SetInt(field.Int() + int64(i))
			case field.CanUint():
				field.SetUint(field.Uint()/2 + uint64(i))
			case field.Kind() == reflect.Bool:
				field.SetBool(mode == embed.CompactorModePeriodic)
			}
		}
		c.ClientAutoTLS, c.PeerAutoTLS, c.EnableDistributedTracing, c.MemoryMlock, c.EnableLogRotation, c.ForceNewCluster = false, false, false, false, false, false
		c.AutoCompactionMode, c.AutoCompactionRetention, c.BackendFreelistType, c.Metrics = mode, "7", "array", "basic"
		c.WalDir, c.TlsMinVersion, c.BcryptCost = t.TempDir()+"/wal", "TLS1.3", 5
		stock := must(embed.StartEtcd(c))
		<-stock.Server.ReadyNotify()
		stock.Close()
		c.Dir, c.WalDir = t.TempDir(), t.TempDir()+"/wal"
		want, got := stock.Server.Cfg, m.start().etcd.Server.Cfg
		want.LeaseCheckpointInterval = math.MaxInt64 // without the gate, stock makes no checkpoints either
		want.DataDir, want.DedicatedWALDir = c.Dir, c.WalDir
		want.PeerTLSInfo.HandshakeFailure, got.PeerTLSInfo.HandshakeFailure = nil, nil // functions do not compare
		for field, value := range reflect.ValueOf(want).Fields() {
			if ours := reflect.ValueOf(got).FieldByIndex(field.Index); !reflect.DeepEqual(ours.Interface(), value.Interface()) {
				t.Errorf("%s is %v, not %v", field.Name, ours, value)
			}
		}
	}
}

type spans struct {
	collector.UnimplementedTraceServiceServer
	texts chan string
}

func (s spans) Export(_ context.Context, request *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	s.texts <- request.String()
	return &collector.ExportTraceServiceResponse{}, nil
}

// It is not parallel, because etcd keeps its tracer in a global.
func TestTracing(t *testing.T) {
	listener, server, got := must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer(), spans{texts: make(chan string, 100)}
	collector.RegisterTraceServiceServer(server, got)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "10")

	m := newMember(t)
	c := m.config
	c.EnableDistributedTracing, c.DistributedTracingAddress = true, listener.Addr().String()
	c.DistributedTracingSamplingRatePerMillion, c.DistributedTracingServiceInstanceID = 1e6, "this-one"
	m.start().ready()
	ctx := bounded(t)
	must(connect(t, m.client, nil).Put(ctx, "k", "v"))
	for text := ""; !strings.Contains(text, "etcdserverpb.KV/Put") || !strings.Contains(text, "this-one"); {
		select {
		case text = <-got.texts:
		case <-ctx.Done():
			t.Fatal("the put's span did not arrive")
		}
	}
}
