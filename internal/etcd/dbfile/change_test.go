package dbfile

import (
	"bytes"
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"
)

func FuzzSizes(f *testing.F) {
	seed, err := proto.Marshal(&mvccpb.KeyValue{Key: []byte("/a"), ModRevision: 300, Value: make([]byte, 200), Lease: -1})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		var kv mvccpb.KeyValue
		key, size := Change{Data: data}.Sizes()
		if proto.Unmarshal(data, &kv) == nil && (!bytes.Equal(key, kv.GetKey()) || size != len(kv.GetValue())) {
			t.Errorf("got %q and %d from %v", key, size, &kv)
		}
	})
}
