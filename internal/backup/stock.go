package backup

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
)

// sector divides the size of every database, which is how etcd tells whether a hash follows one.
const sector = 512

// AppendHash turns a database into a snapshot, as `etcdctl snapshot save` writes one.
func AppendHash(path string) error {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	sum := sha256.New()
	if _, err = io.Copy(sum, f); err == nil {
		_, err = f.Write(sum.Sum(nil))
	}
	return errors.Join(err, f.Sync(), f.Close())
}

// CopyStock copies a stock snapshot, or a bare member/snap/db, to a database at
// path. Only a snapshot has a hash, so for the other every record is read instead.
func CopyStock(name string, in io.Reader, path string) (revision int64, hashed bool, err error) {
	unfit := func(cause error) error {
		return fmt.Errorf("%s is not a sound etcd snapshot: %w; use another copy, or the URL of a backup store", name, cause)
	}
	out, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return 0, false, err
	}
	defer out.Close()
	size, err := io.Copy(out, in)
	if err != nil {
		return 0, false, err
	}
	switch hashed = size%sector == sha256.Size; {
	case hashed:
		err = cutHash(out, size-sha256.Size)
	case size == 0 || size%sector != 0:
		err = errors.New("it is cut short, or another kind of file")
	default:
		_, err = dbfile.ReadKeyspace(path)
	}
	if err != nil {
		return 0, false, unfit(err)
	}
	state, err := dbfile.ReadState(path)
	if err != nil {
		return 0, false, unfit(err)
	}
	return state.Revision, hashed, nil
}

// cutHash checks and removes the hash that follows a database of that size.
func cutHash(f *os.File, size int64) error {
	sum, recorded := sha256.New(), make([]byte, sha256.Size)
	if _, err := io.Copy(sum, io.NewSectionReader(f, 0, size)); err != nil {
		return err
	}
	if _, err := f.ReadAt(recorded, size); err != nil {
		return err
	}
	if !bytes.Equal(recorded, sum.Sum(nil)) {
		return errors.New("it does not match its checksum")
	}
	return f.Truncate(size)
}
