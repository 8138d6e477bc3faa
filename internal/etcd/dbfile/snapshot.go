package dbfile

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"os"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

// CheckSnapshot returns the size of the database, if the SHA-256 that follows it is right.
func CheckSnapshot(path string) (size int64, err error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	size = max(0, info.Size()-sha256.Size)
	hash := sha256.New()
	if _, err := io.CopyN(hash, f, size); err != nil {
		return 0, err
	}
	if sum, err := io.ReadAll(f); err != nil || !bytes.Equal(sum, hash.Sum(nil)) {
		return 0, errors.Join(errors.New("the snapshot is cut short or does not match its checksum"), err)
	}
	return size, nil
}

// CutHash turns a snapshot into a database, if its SHA-256 is right.
func CutHash(path string) error {
	size, err := CheckSnapshot(path)
	if err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return errors.Join(files.Truncate(f, size), f.Close())
}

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
