package datadir

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"

	"github.com/autoetcd/autoetcd/internal/model"
)

// lockPatience is how long to wait for a database that another process holds.
const lockPatience = 100 * time.Millisecond

// database is the little that we read from etcd's bbolt file.
type database struct {
	// index and term are those of the last Raft entry applied to it.
	index, term uint64
	revision    int64
	members     []model.Member
	removed     []model.ID
	auth        bool
}

func (db database) empty() bool { return db.index == 0 && db.revision == 0 && len(db.members) == 0 }

func (db database) knows(id model.ID) bool {
	return slices.Contains(db.removed, id) || slices.ContainsFunc(db.members, func(m model.Member) bool { return m.ID == id })
}

func readDatabase(path string) (db database, err error) {
	err = viewDatabase(path, db.read)
	return db, err
}

func viewDatabase(path string, view func(*bbolt.Tx) error) (err error) {
	// bbolt maps the file, so damage shows as a panic or a memory fault. So does
	// an I/O error, which only a plain read tells apart.
	defer func() {
		if err != nil && !isAccessError(err) {
			_, readErr := checksumOf(path)
			err = cmp.Or(readErr, err)
		}
	}()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer recoverAs(&err)

	var file *os.File
	// Opening for writing proves that etcd can; bbolt itself only reads.
	open := func(name string, _ int, _ os.FileMode) (_ *os.File, err error) {
		file, err = os.OpenFile(name, os.O_RDWR, 0)
		if err != nil {
			return nil, err
		}
		if info, err := file.Stat(); err == nil && info.Size() == 0 {
			return nil, errors.New("it is empty")
		}
		return file, nil
	}
	defer func() { _ = file.Close() }() // bbolt has closed it, unless it panicked
	bolt, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: lockPatience, OpenFile: open})
	if err != nil {
		return err
	}
	defer bolt.Close()
	return bolt.View(view)
}

func (db *database) read(tx *bbolt.Tx) error {
	if meta := tx.Bucket(schema.Meta.Name()); meta != nil {
		db.index = bigEndian(meta.Get(schema.MetaConsistentIndexKeyName))
		db.term = bigEndian(meta.Get(schema.MetaTermKeyName))
		// A compaction may have taken the last key with it.
		if compacted := meta.Get(schema.ScheduledCompactKeyName); compacted != nil {
			db.revision = mvcc.BytesToRev(compacted).Main
		}
	}
	if keys := tx.Bucket(schema.Key.Name()); keys != nil {
		if last, _ := keys.Cursor().Last(); last != nil {
			db.revision = max(db.revision, mvcc.BytesToRev(last).Main)
		}
	}
	if auth := tx.Bucket(schema.Auth.Name()); auth != nil {
		db.auth = slices.Equal(auth.Get(schema.AuthEnabledKeyName), []byte{1})
	}

	var members []*membership.Member
	err := forEach(tx, schema.Members, func(_, value []byte) error {
		members = append(members, &membership.Member{})
		return json.Unmarshal(value, members[len(members)-1])
	})
	db.members = Members(members)
	return errors.Join(err, forEach(tx, schema.MembersRemoved, func(key, _ []byte) error {
		db.removed = append(db.removed, 0)
		return db.removed[len(db.removed)-1].UnmarshalText(key)
	}))
}

func forEach(tx *bbolt.Tx, name backend.Bucket, visit func(key, value []byte) error) error {
	if bucket := tx.Bucket(name.Name()); bucket != nil {
		return bucket.ForEach(visit)
	}
	return nil
}

func bigEndian(b []byte) uint64 {
	if len(b) != 8 {
		return 0
	}
	return binary.BigEndian.Uint64(b)
}

func recoverAs(err *error) {
	switch cause := recover().(type) {
	case nil:
	case error:
		*err = cause
	default:
		*err = fmt.Errorf("%v", cause)
	}
}

// Members converts etcd's membership to plan's, sorted by address.
func Members(members []*membership.Member) []model.Member {
	converted := make([]model.Member, len(members))
	for i, m := range members {
		converted[i] = model.Member{ID: model.ID(m.ID), Name: m.Name, Address: addressOf(m.PeerURLs), PeerURLs: m.PeerURLs, Learner: m.IsLearner}
	}
	slices.SortStableFunc(converted, func(a, b model.Member) int { return strings.Compare(a.Address, b.Address) })
	return converted
}

// EtcdMember is the reverse of Members.
func EtcdMember(m model.Member) *membership.Member {
	return &membership.Member{
		ID:             types.ID(m.ID),
		RaftAttributes: membership.RaftAttributes{PeerURLs: m.PeerURLs, IsLearner: m.Learner},
		Attributes:     membership.Attributes{Name: m.Name},
	}
}

func addressOf(peerURLs []string) string {
	if len(peerURLs) == 0 {
		return ""
	}
	u, err := url.Parse(peerURLs[0])
	if err != nil {
		return peerURLs[0]
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), strings.TrimLeft(u.Port(), "0"))
}
