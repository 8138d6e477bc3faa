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

func viewFile(path string, view func(*bbolt.Tx) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer RecoverAs(&err)
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Size() == 0 {
		return errors.New("it is empty")
	}
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: LockTimeout})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		if tx.Size() > info.Size() {
			return fmt.Errorf("it is cut short, at %d of %d bytes", info.Size(), tx.Size())
		}
		if tx.Bucket(schema.Key.Name()) == nil {
			return errNoKeys
		}
		return view(tx)
	})
}

var errNoKeys = errors.New("it is not an etcd v3 database")

// LockTimeout is how long to wait for a database that another process holds.
const LockTimeout = 100 * time.Millisecond

func View(path string, view func(*bbolt.Tx) error) (err error) {
	// bbolt maps the file, so damage shows as a panic or a memory fault. So does
	// an I/O error, which only a plain read tells apart.
	defer func() {
		if err != nil && !IsAccessError(err) {
			err = cmp.Or(readAll(path), err)
		}
	}()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer RecoverAs(&err)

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
	bolt, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: LockTimeout, OpenFile: open})
	if err != nil {
		return err
	}
	defer bolt.Close()
	return bolt.View(view)
}

// Edit opens a database that no etcd is using, and creates it if need be.
func Edit(path string, edit func(backend.Backend) error) (err error) {
	defer RecoverAs(&err)
	be := backend.NewDefaultBackend(zap.NewNop().WithOptions(zap.WithFatalHook(zapcore.WriteThenPanic)), path)
	defer func() { err = errors.Join(err, be.Close()) }()
	return edit(be)
}

func ForEach(tx *bbolt.Tx, name backend.Bucket, visit func(key, value []byte) error) error {
	if bucket := tx.Bucket(name.Name()); bucket != nil {
		return bucket.ForEach(visit)
	}
	return nil
}

func Uint64(b []byte) uint64 {
	if len(b) != 8 {
		return 0
	}
	return binary.BigEndian.Uint64(b)
}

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
