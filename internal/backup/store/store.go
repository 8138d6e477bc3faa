// Package store keeps named objects in a directory, or in a bucket of S3, Azure Blob Storage or Google Cloud Storage.
package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"strings"
)

// ErrArchived means that an object is in archive storage, from where it cannot be read.
var ErrArchived = errors.New("is archived; bring it back, and keep the backup out of archive storage")

// An Object is an entry of a listing.
type Object struct {
	Name string // in full, as given to Put
	Size int64
}

// A Store holds objects under slash-separated names, no part of which starts with a dot.
// It is safe for concurrent use, also from several hosts. A store that cannot be read
// gives errors, and never looks empty.
type Store interface {
	// String is the store's URL, which holds no credentials.
	fmt.Stringer

	// Put streams body into an object, in bounded memory. The object appears, or replaces
	// the old one, whole and durable or not at all. An error of body is passed on.
	Put(ctx context.Context, name string, body io.Reader) error

	// Create is Put for a name that is free. Otherwise its error is fs.ErrExist, which
	// may also be about this very call, if an answer was lost: read the object to know.
	Create(ctx context.Context, name string, body []byte) error

	// Get opens an object. Its error is fs.ErrNotExist if the store has none of that
	// name, and ErrArchived if it has one that it will not give.
	Get(ctx context.Context, name string) (io.ReadCloser, error)

	// List yields, in byte order, the objects at any depth whose full names start with
	// prefix and sort after after. An error ends it. Some servers sort
	// a/x before a.x and a-x, so no name should extend a directory's name in that way.
	List(ctx context.Context, prefix, after string) iter.Seq2[Object, error]

	// Dirs returns the sorted names of the directories that hold objects directly under
	// the directory prefix. With the object a/b/c, Dirs of "a" or "a/" is "b".
	Dirs(ctx context.Context, prefix string) ([]string, error)

	// Probe fails if an object of that name could not be written now. It leaves nothing that List shows.
	// A metered store also says whether anyone else has probed or emptied it since this one last did.
	Probe(ctx context.Context, name string) (disturbed bool, err error)

	// Delete durably removes an object, if there is one.
	Delete(ctx context.Context, name string) error

	// Metered reports whether requests may cost money.
	Metered() bool

	// Notes tell what has been seen of the server that its owner should know. It does no I/O.
	Notes() []string
}

// Open returns the store at a URL. It checks only the URL, and does no I/O.
func Open(url string) (Store, error) {
	at, err := parseLocation(url)
	if err != nil {
		return nil, err
	}
	if at.dir != "" {
		return &directory{root: at.dir}, nil
	}
	return &bucket{location: at, stall: stallLimit}, nil
}

// hidden reports whether a part of a path belongs to the store or the file system itself.
func hidden(part string) bool { return strings.HasPrefix(part, ".") || part == "lost+found" }

func checkName(name string) error {
	for part := range strings.SplitSeq(name, "/") {
		if hidden(part) || !fs.ValidPath(part) {
			return fmt.Errorf("%.200q is not a valid object name", name)
		}
	}
	return nil
}

// asDir turns a directory's name into the prefix of the objects in it.
func asDir(name string) string {
	if name == "" {
		return ""
	}
	return strings.TrimSuffix(name, "/") + "/"
}
