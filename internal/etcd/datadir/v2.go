package datadir

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/server/v3/etcdserver/api/v2store"
	"google.golang.org/protobuf/encoding/protowire"
)

// The v2 store lives only in .snap files and the WAL. It has a tree for the
// cluster's own records, and one for the users' keys.
const (
	v2Cluster = "/0"
	v2Keys    = "/1"
)

// v2Request is a WAL entry of the v2 API, for which etcd no longer has a type.
type v2Request struct {
	method, path, value string
	dir, recursive      bool
	prevExist           *bool
	compares            bool
	expiration, now     int64
	refresh             bool
}

// parseV2Request reports false for a v3 request, which never has a field 2.
func parseV2Request(data []byte) (r v2Request, ok bool) {
	for len(data) > 0 {
		field, kind, tagSize := protowire.ConsumeTag(data)
		if tagSize < 0 {
			return r, false
		}
		size := protowire.ConsumeFieldValue(field, kind, data[tagSize:])
		if size < 0 {
			return r, false
		}
		value := data[tagSize : tagSize+size]
		data = data[tagSize+size:]
		switch kind {
		case protowire.BytesType:
			if field > 2 && r.method == "" {
				return r, false
			}
			text, _ := protowire.ConsumeString(value)
			r.setText(field, text)
		case protowire.VarintType:
			number, _ := protowire.ConsumeVarint(value)
			r.setNumber(field, number)
		}
	}
	return r, r.method != ""
}

func (r *v2Request) setText(field protowire.Number, text string) {
	switch field {
	case 2:
		r.method = text
	case 3:
		r.path = text
	case 4:
		r.value = text
	case 6:
		r.compares = r.compares || text != ""
	}
}

func (r *v2Request) setNumber(field protowire.Number, number uint64) {
	switch field {
	case 5:
		r.dir = number != 0
	case 7:
		r.compares = r.compares || number != 0
	case 8:
		r.prevExist = new(number != 0)
	case 9:
		r.expiration = int64(number)
	case 12:
		r.recursive = number != 0
	case 15:
		r.now = int64(number)
	case 17:
		r.refresh = number != 0
	}
}

// isMetadata reports whether a member published its name or the cluster's
// version. etcd 3.7 skips these, and panics at any other v2 request.
func (r v2Request) isMetadata() bool {
	return r.method == "PUT" && strings.HasPrefix(r.path, v2Cluster+"/")
}

// applyTo repeats the request, unless it compared an index or a value: indexes
// also count changes of membership, which are not repeated here. Such a key is
// kept, with no expiry, until a plain delete. That may be too much, never too little.
func (r v2Request) applyTo(store v2store.Store) {
	ttl := v2store.TTLOptionSet{Refresh: r.refresh}
	if r.expiration != 0 {
		ttl.ExpireTime = time.Unix(0, r.expiration)
	}
	// A request that fails now failed then.
	switch {
	case r.method == "SYNC":
		store.DeleteExpiredKeys(time.Unix(0, r.now))
	case r.method == "POST":
		_, _ = store.Create(r.path, r.dir, r.value, true, ttl)
	case r.compares:
		_, _ = store.Update(r.path, "", v2store.TTLOptionSet{})
	case r.method == "DELETE":
		_, _ = store.Delete(r.path, r.dir, r.recursive)
	case r.method != "PUT":
	case r.prevExist != nil && !*r.prevExist:
		_, _ = store.Create(r.path, r.dir, r.value, false, ttl)
	case r.prevExist != nil:
		_, _ = store.Update(r.path, r.value, ttl)
	default:
		_, _ = store.Set(r.path, r.dir, r.value, ttl)
	}
}

// v2Node is a node of a saved store. Unlike the store's Get, it shows hidden keys.
type v2Node struct {
	Value    string
	Children map[string]v2Node
}

func parseV2Tree(saved []byte) (v2Node, error) {
	var store struct{ Root v2Node }
	if err := json.Unmarshal(saved, &store); err != nil {
		return v2Node{}, fmt.Errorf("the v2 store does not parse: %w", err)
	}
	return store.Root, nil
}

func (n v2Node) child(name string) v2Node { return n.Children[path.Base(name)] }

// topV2Keys returns the top level of the users' tree, after the requests have
// been applied to a saved store, if there is one.
func topV2Keys(saved []byte, requests []v2Request) ([]string, error) {
	store := v2store.New(v2Cluster, v2Keys)
	if len(saved) > 0 {
		if err := store.Recovery(saved); err != nil {
			return nil, fmt.Errorf("the v2 store does not parse: %w", err)
		}
	}
	for _, r := range requests {
		r.applyTo(store)
	}
	saved, err := store.Save()
	if err != nil {
		return nil, err
	}
	root, err := parseV2Tree(saved)
	keys := slices.Sorted(maps.Keys(root.child(v2Keys).Children))
	for i, name := range keys {
		keys[i] = "/" + name
	}
	return keys, err
}
