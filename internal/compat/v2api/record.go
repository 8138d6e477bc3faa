package v2api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

// Prefix is where the v2 tree lives among the v3 keys. docs/v2.md has the format.
const Prefix = "/autoetcd/v2/"

const (
	// nodesPrefix + path is a key or a directory.
	nodesPrefix = Prefix + "nodes"
	// gonePrefix + directory + "/" is the last removal from that directory. It
	// outlasts compaction, so a watcher can be told whether it has missed one.
	gonePrefix = Prefix + "gone"
	// baseKey says what to add to a revision to get an index. An import raises it.
	baseKey = Prefix + "base"

	formatVersion = 1
)

// A stored value begins with one of these, so that a transaction can tell a
// key from a directory by comparing bytes.
const (
	kindDirectory = 'd'
	kindFile      = 'f'
)

// record is a stored value: its kind, a line of JSON, then the raw v2 value.
type record struct {
	Version int `json:"v"`
	// Action is that of the event that wrote it; empty if it came with another's, or was imported.
	Action  string `json:"action,omitempty"`
	Refresh bool   `json:"refresh,omitempty"`
	// Base plus the revision of the write is its index.
	Base uint64 `json:"base,omitempty"`
	// These three are that index unless they are given. Announced is the last that watchers saw.
	Created   uint64    `json:"created,omitempty"`
	Modified  uint64    `json:"modified,omitempty"`
	Announced uint64    `json:"announced,omitempty"`
	Expires   time.Time `json:"expires,omitzero"`

	dir   bool
	value string
	// revision is that of the v3 key; zero for what is not stored.
	revision int64
}

func (r record) index() uint64 { return r.Base + uint64(r.revision) }

// Most writes are plain sets, and every member decodes each one. They skip the JSON.
var plainSet = record{Version: formatVersion, Action: actionSet}

const plainSetHeader = `f{"v":1,"action":"set"}`

func (r record) encode() string {
	value := r.value
	if r.Version, r.value = formatVersion, ""; r == plainSet {
		return plainSetHeader + "\n" + value
	}
	header, _ := json.Marshal(r) // times are capped far below the year 10000
	kind := kindFile
	if r.dir {
		kind = kindDirectory
	}
	return string(kind) + string(header) + "\n" + value
}

func decodeRecord(kv *mvccpb.KeyValue) (record, error) {
	var r record
	header, value, whole := bytes.Cut(kv.Value, []byte("\n"))
	if string(header) == plainSetHeader {
		r = plainSet
	} else if !whole || len(header) == 0 || json.Unmarshal(header[1:], &r) != nil || r.Version < 1 {
		return record{}, fmt.Errorf("the v3 key %.200q is not in the v2 API's format; delete it, and keep other keys out of %s", kv.Key, Prefix)
	}
	if r.Version > formatVersion {
		return record{}, fmt.Errorf("the v3 key %.200q was written by a newer autoetcd (format %d); upgrade this member", kv.Key, r.Version)
	}
	r.dir, r.value = header[0] == kindDirectory, string(value)
	return r.at(kv.ModRevision), nil
}

// at returns the record as it reads back once written at a revision.
func (r record) at(revision int64) record {
	r.revision = revision
	for _, index := range []*uint64{&r.Created, &r.Modified, &r.Announced} {
		if *index == 0 {
			*index = r.index()
		}
	}
	return r
}

// Paths are clean and absolute, and the root's is empty.

func nodeKey(path string) string { return nodesPrefix + path }
func goneKey(dir string) string  { return gonePrefix + dir + "/" }

func split(path string) (dir, name string) {
	i := max(0, strings.LastIndexByte(path, '/'))
	return path[:i], strings.TrimPrefix(path[i:], "/")
}

func isBelow(path, dir string) bool {
	return len(path) > len(dir) && path[len(dir)] == '/' && strings.HasPrefix(path, dir)
}
