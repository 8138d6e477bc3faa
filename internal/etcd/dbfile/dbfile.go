// Package dbfile reads, hashes and replays an etcd database file, with no etcd
// running on it. It knows nothing of the directory around the file.
package dbfile

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/sys/unix"
)

// LockTimeout is how long to wait for a database that another process holds.
const LockTimeout = 100 * time.Millisecond

var errNoKeys = errors.New("it is not an etcd v3 database")

// View reads a database, which may have a trailing hash, and never changes it.
func View(path string, read func(*bbolt.Tx) error) error { return view(path, os.O_RDONLY, read) }

// ViewWritable is View for a database that etcd is to run on, so it fails if etcd
// could not write it. IsAccessError tells whether its error means damage.
func ViewWritable(path string, read func(*bbolt.Tx) error) error {
	err := view(path, os.O_RDWR, read)
	if err != nil && !IsAccessError(err) {
		// In a mapped file an I/O error looks like damage. A plain read tells them apart.
		return cmp.Or(readAll(path), err)
	}
	return err
}

// viewKeys is View for a database that must be whole, and have etcd's key bucket.
func viewKeys(path string, read func(*bbolt.Tx) error) error {
	return View(path, func(tx *bbolt.Tx) error {
		if err := CheckSize(tx); err != nil {
			return err
		}
		if tx.Bucket(schema.Key.Name()) == nil {
			return errNoKeys
		}
		return read(tx)
	})
}

func view(path string, flag int, read func(*bbolt.Tx) error) (err error) {
	// bbolt maps the file, so damage shows as a panic or a memory fault.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer RecoverAs(&err)

	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	defer file.Close() // bbolt has closed it, unless it panicked
	if info, err := file.Stat(); err == nil && info.Size() == 0 {
		return errors.New("it is empty")
	}
	opened := func(string, int, os.FileMode) (*os.File, error) { return file, nil }
	bolt, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: LockTimeout, OpenFile: opened})
	if err != nil {
		return err
	}
	defer bolt.Close()
	return bolt.View(read)
}

// CheckSize fails if the file is shorter than the database in it.
func CheckSize(tx *bbolt.Tx) error {
	info, err := os.Stat(tx.DB().Path())
	if err == nil && tx.Size() > info.Size() {
		return fmt.Errorf("it is cut short, at %d of %d bytes", info.Size(), tx.Size())
	}
	return err
}

// Edit opens a database that no etcd is using, and creates it if need be.
func Edit(path string, edit func(backend.Backend) error) (err error) {
	defer RecoverAs(&err)
	be := backend.NewDefaultBackend(zap.NewNop().WithOptions(zap.WithFatalHook(zapcore.WriteThenPanic)), path)
	defer func() { err = errors.Join(err, be.Close()) }()
	return edit(be)
}

// ForEach visits the records of a bucket, which may be missing.
func ForEach(tx *bbolt.Tx, name backend.Bucket, visit func(key, value []byte) error) error {
	if bucket := tx.Bucket(name.Name()); bucket != nil {
		return bucket.ForEach(visit)
	}
	return nil
}

// Uint64 decodes an index or a term of the meta bucket. A missing one is 0.
func Uint64(b []byte) uint64 {
	if len(b) != 8 {
		return 0
	}
	return binary.BigEndian.Uint64(b)
}

// RecoverAs turns a panic into an error, when it is deferred. etcd and bbolt panic on damaged files.
func RecoverAs(err *error) {
	switch cause := recover().(type) {
	case nil:
	case error:
		*err = cause
	default:
		*err = fmt.Errorf("%v", cause)
	}
}

// IsAccessError tells a file that we cannot get at from one whose content is
// wrong. Only the second is damage.
func IsAccessError(err error) bool {
	var errno unix.Errno
	return errors.Is(err, bolterrors.ErrTimeout) || errors.Is(err, os.ErrPermission) || errors.As(err, &errno)
}

func readAll(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(io.Discard, f)
	return err
}
