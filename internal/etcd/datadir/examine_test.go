package datadir

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/server/v3/storage/schema"
)

func editBolt(t testing.TB, path string, edit func(*bbolt.Tx) error) {
	t.Helper()
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true})
	must(t, err)
	must(t, errors.Join(db.Update(edit), db.Close()))
}

// branched returns a database with a freelist and a branch page, and where these begin.
func branched(t testing.TB) (content []byte, freelist, branch int) {
	path := filepath.Join(t.TempDir(), "db")
	editBolt(t, path, func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucket([]byte("other"))
		for i := 0; i < 20 && err == nil; i++ {
			err = bucket.Put(fmt.Appendf(nil, "key-%02d", i), make([]byte, os.Getpagesize()/8))
		}
		return err
	})
	content, err := os.ReadFile(path)
	must(t, err)
	for at := 0; at < len(content); at += os.Getpagesize() {
		switch order.Uint16(content[at+8:]) {
		case freelistPage:
			freelist = at
		case branchPage:
			branch = at
		}
	}
	return content, freelist, branch
}

func examine(t testing.TB, d *Dir, content []byte) string {
	must(t, errors.Join(os.MkdirAll(d.snap(), 0o700), os.WriteFile(d.Database(), content, 0o600)))
	return d.Examine()
}

func TestExamineFindsBadPages(t *testing.T) {
	whole, freelist, branch := branched(t)
	d := open(t, "")
	if damage := examine(t, d, whole); damage != "" {
		t.Fatal(damage)
	}
	child := branch + pageHeader + 8
	for name, harm := range map[string]func(db []byte){
		"a wrong page number":    func(db []byte) { db[branch]++ },
		"a loop":                 func(db []byte) { copy(db[child:], db[branch:branch+8]) },
		"a page used twice":      func(db []byte) { copy(db[child+elementSize:], db[child:child+8]) },
		"a page beyond the end":  func(db []byte) { order.PutUint64(db[child:], 1<<40) },
		"a misleading branch":    func(db []byte) { db[branch+bytes.Index(db[branch:], []byte("key-00"))+5] = '1' },
		"no freelist":            func(db []byte) { order.PutUint16(db[freelist+8:], leafPage) },
		"a free page is in use":  func(db []byte) { copy(db[freelist+pageHeader:], db[branch:branch+8]) },
		"a key outside its page": func(db []byte) { order.PutUint32(db[branch+pageHeader:], 1<<30) },
	} {
		db := bytes.Clone(whole)
		if harm(db); examine(t, d, db) == "" {
			t.Errorf("%s is not found", name)
		}
	}
}

func TestExamineFindsBadRecordsAndGaps(t *testing.T) {
	for name, record := range map[string][3][]byte{
		"a key that is no revision":      {schema.Key.Name(), []byte("short"), nil},
		"a lease that does not parse":    {schema.Lease.Name(), []byte("id"), {0xff}},
		"a database older than its WAL":  {schema.Meta.Name(), schema.MetaConsistentIndexKeyName, make([]byte, 8)},
		"a member that is no longer one": {schema.Members.Name(), []byte("a"), []byte("{")},
	} {
		l := layOut(t, "plain").withOldData()
		if damage := l.Examine(); damage != "" {
			t.Fatal(damage)
		}
		editBolt(t, l.Database(), func(tx *bbolt.Tx) error {
			bucket, err := tx.CreateBucketIfNotExists(record[0])
			must(t, err)
			return bucket.Put(record[1], record[2])
		})
		if l.Examine() == "" {
			t.Errorf("%s is not found", name)
		}
	}
}

// No page may end the process, or hang it.
func FuzzExamine(f *testing.F) {
	whole, freelist, branch := branched(f)
	d := open(f, "")
	f.Add(uint(freelist+10), []byte{0xff, 0xff})
	f.Add(uint(branch+12), []byte{0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, at uint, scribble []byte) {
		db := bytes.Clone(whole)
		copy(db[at%uint(len(db)):], scribble)
		if damage := examine(t, d, db); damage != "" && bytes.Equal(db, whole) {
			t.Fatal(damage)
		}
	})
}
