package datadir

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/authpb"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
)

// Admins says who may administer a database.
type Admins struct {
	// Auth means that etcd's auth is on. While it is off, anyone may.
	Auth bool
	// Hashes has an entry for each user with the root role: the bcrypt hash of
	// its password, or nil if it logs in by certificate alone.
	Hashes map[string][]byte
}

// AdminsAmong picks the users that have the root role.
func AdminsAmong(users []*authpb.User, auth bool) Admins {
	admins := Admins{Auth: auth, Hashes: map[string][]byte{}}
	for _, user := range users {
		switch {
		case !slices.Contains(user.GetRoles(), "root"):
		case user.GetOptions().GetNoPassword():
			admins.Hashes[string(user.GetName())] = nil
		default:
			admins.Hashes[string(user.GetName())] = user.GetPassword()
		}
	}
	return admins
}

// Admins reads the database at rest; without one, auth is off. It may be called
// concurrently with other methods, and fails while etcd has the file open.
func (d *Dir) Admins() (admins Admins, err error) {
	err = dbfile.ViewWritable(dbPath(d.member()), func(tx *bbolt.Tx) error {
		var users []*authpb.User
		err := dbfile.ForEach(tx, schema.AuthUsers, func(_, value []byte) error {
			users = append(users, &authpb.User{})
			return proto.Unmarshal(value, users[len(users)-1])
		})
		settings := tx.Bucket(schema.Auth.Name())
		admins = AdminsAmong(users, settings != nil && bytes.Equal(settings.Get(schema.AuthEnabledKeyName), []byte{1}))
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return Admins{}, nil
	}
	return admins, err
}
