package dbfile

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"os"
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
