package v2api

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// TimedValue returns the v2 value in a v3 key, if that holds a v2 key or directory with a TTL.
func TimedValue(kv *mvccpb.KeyValue) (value []byte, timed bool) {
	if !bytes.HasPrefix(kv.Key, []byte(nodesPrefix+"/")) {
		return nil, false
	}
	r, err := decodeRecord(kv)
	return []byte(r.value), err == nil && !r.Expires.IsZero()
}

// ExpireAll takes every v3 key under Prefix, and returns the transactions that
// expire all that has a TTL, and the number of such keys and directories.
func ExpireAll(stored []*mvccpb.KeyValue) (transactions [][]clientv3.Op, timed int, err error) {
	t, err := treeOf(stored)
	if err != nil {
		return nil, 0, err
	}
	entries := slices.SortedFunc(maps.Keys(t.timed), func(a, b *entry) int { return strings.Compare(a.path, b.path) })
	for _, e := range entries {
		if t.timed[e] { // or it went with its directory
			transactions = append(transactions, t.removal(e, actionExpire).ops)
			t.remove(e.path)
		}
	}
	return transactions, len(entries), nil
}
