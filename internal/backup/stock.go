package backup

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
)

// sector divides the size of every database, which is how etcd tells whether a hash follows one.
const sector = 512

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
	start := make([]byte, sector)
	_, _ = out.ReadAt(start, 0) // a shorter file is refused below
	kind := http.DetectContentType(start)
	switch hashed = size%sector == sha256.Size; {
	case kind == "application/x-gzip" || kind == "application/zip":
		return 0, false, fmt.Errorf("%s is compressed (%s); unpack it first, with gunzip or unzip", name, kind)
	case hashed:
		err = dbfile.CutHash(path)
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
