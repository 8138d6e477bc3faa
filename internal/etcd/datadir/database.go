package datadir

import (
	"encoding/json"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/model"
)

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
	err = dbfile.ViewWritable(path, db.read)
	return db, err
}

func (db *database) read(tx *bbolt.Tx) error {
	if meta := tx.Bucket(schema.Meta.Name()); meta != nil {
		db.index = dbfile.Uint64(meta.Get(schema.MetaConsistentIndexKeyName))
		db.term = dbfile.Uint64(meta.Get(schema.MetaTermKeyName))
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
	err := dbfile.ForEach(tx, schema.Members, func(_, value []byte) error {
		members = append(members, &membership.Member{})
		return json.Unmarshal(value, members[len(members)-1])
	})
	db.members = Members(members)
	return errors.Join(err, dbfile.ForEach(tx, schema.MembersRemoved, func(key, _ []byte) error {
		db.removed = append(db.removed, 0)
		return db.removed[len(db.removed)-1].UnmarshalText(key)
	}))
}

// EtcdMembers is a membership as etcd keeps it, and as its peer port sends it.
type EtcdMembers = []*membership.Member

// Members converts etcd's membership to the model's, sorted by address.
func Members(members EtcdMembers) []model.Member {
	converted := make([]model.Member, len(members))
	for i, m := range members {
		converted[i] = model.Member{ID: model.ID(m.ID), Name: m.Name, Address: addressOf(m.PeerURLs), PeerURLs: m.PeerURLs, Learner: m.IsLearner}
		converted[i].Unstarted = len(m.ClientURLs) == 0 && !converted[i].ID.DrawnByAgent()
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
