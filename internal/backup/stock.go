package backup

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/autoetcd/autoetcd/internal/datadir"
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
func CopyStock(source, path string) (revision int64, hashed bool, err error) {
	in, err := os.Open(source)
	if err != nil {
		return 0, false, err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return 0, false, err
	}
	unfit := func(cause error) error {
		return fmt.Errorf("%s is not a sound etcd snapshot: %w; use another copy, or the URL of a backup store", source, cause)
	}
	excess := info.Size() % sector
	if hashed = excess == sha256.Size; !hashed && excess != 0 {
		return 0, false, unfit(errors.New("it is cut short, or another kind of file"))
	}
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return 0, false, err
	}
	sum := sha256.New()
	_, err = io.CopyN(io.MultiWriter(out, sum), in, info.Size()-excess)
	if err = errors.Join(err, out.Close()); err != nil {
		return 0, false, err
	}
	if !hashed {
		_, err = datadir.ReadKeyspace(path)
	} else if recorded, cause := io.ReadAll(in); cause != nil || !bytes.Equal(recorded, sum.Sum(nil)) {
		err = errors.Join(errors.New("it does not match its checksum"), cause)
	}
	if err != nil {
		return 0, false, unfit(err)
	}
	look, err := datadir.LookAt(path)
	if err != nil {
		return 0, false, unfit(err)
	}
	return look.Revision, hashed, nil
}
