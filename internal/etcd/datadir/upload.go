package datadir

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

// An upload is an operator's snapshot, who still has the original. It is named by
// its SHA-256, so that a request can only ever use the one that it was given for.
// These methods may be called at any time.

// ReceiveUpload stores a snapshot in etcd's format, and returns its SHA-256.
func (d *Dir) ReceiveUpload(snapshot io.Reader) (sum string, err error) {
	if err := files.MakeDir(d.uploads()); err != nil {
		return "", err
	}
	hash := sha256.New()
	staged, err := files.Stage(d.uploads(), io.TeeReader(snapshot, hash))
	if err != nil {
		return "", err
	}
	sum = hex.EncodeToString(hash.Sum(nil))
	return sum, files.Publish(staged, d.upload(sum))
}

// HasUpload reports whether that snapshot has been received.
func (d *Dir) HasUpload(sum string) bool { return exists(d.upload(sum)) }

// FromUpload is the snapshot with that SHA-256, which it checks again.
func (d *Dir) FromUpload(sum string) Source {
	return func(path string) error {
		file, err := os.Open(d.upload(sum))
		if err != nil {
			return err
		}
		defer file.Close()
		hash := sha256.New()
		if err := receiveSnapshot(path, io.TeeReader(file, hash)); err != nil {
			return err
		}
		if found := hex.EncodeToString(hash.Sum(nil)); found != sum {
			return fmt.Errorf("the uploaded snapshot has the SHA-256 %s, not %.64s", found, sum)
		}
		return nil
	}
}

// DropUpload frees the space of one snapshot.
func (d *Dir) DropUpload(sum string) error { return files.Remove(d.upload(sum)) }

// DropUploads frees the space of all.
func (d *Dir) DropUploads() error { return files.Remove(d.uploads()) }

func (d *Dir) uploads() string { return filepath.Join(d.home(), "uploads") }

// upload keeps a name that came over the network within the directory.
func (d *Dir) upload(sum string) string { return filepath.Join(d.uploads(), filepath.Base(sum)+".db") }
