package store

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/minio/minio-go/v7"
)

const (
	// partSize is the most that an upload holds in memory, and the least that S3 allows.
	partSize = 5 << 20
	maxParts = 10000

	abortLimit = 5 * time.Second
)

// A bucket is a Store on an S3 server.
type bucket struct {
	location
	stall time.Duration

	mu     sync.Mutex
	client *client // made on first use
}

func (b *bucket) Put(ctx context.Context, name string, body io.Reader) error {
	if err := checkName(name); err != nil {
		return err
	}
	c, err := b.connect(ctx)
	if err != nil {
		return err
	}
	part, err := readPart(nil, body)
	if err != nil {
		return err
	}
	if len(part) < partSize {
		return b.putWhole(ctx, c, name, part, minio.PutObjectOptions{})
	}

	upload, err := c.NewMultipartUpload(ctx, b.bucket, b.prefix+name, minio.PutObjectOptions{})
	if err != nil {
		return b.explain(ctx, "write to", err)
	}
	if err = b.putParts(ctx, c, name, upload, part, body); err != nil {
		// In the background, since the caller may be stopping and the server may hang.
		go func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortLimit)
			defer cancel()
			_ = c.AbortMultipartUpload(ctx, b.bucket, b.prefix+name, upload)
		}()
	}
	return err
}

func (b *bucket) putWhole(ctx context.Context, c *client, name string, body []byte, options minio.PutObjectOptions) error {
	md5Sum, sha256Sum := digests(body)
	options.DisableContentSha256 = true // only the chunked form, which some servers lack
	_, err := c.PutObject(ctx, b.bucket, b.prefix+name, bytes.NewReader(body), int64(len(body)), md5Sum, sha256Sum, options)
	return b.explain(ctx, "write to", err)
}

// putParts uploads part, and then the rest of body through the same buffer.
func (b *bucket) putParts(ctx context.Context, c *client, name, upload string, part []byte, body io.Reader) error {
	var parts []minio.CompletePart
	for len(part) > 0 {
		if len(parts) == maxParts {
			return fmt.Errorf("%s is larger than the %d GiB that an object may hold", name, maxParts*partSize>>30)
		}
		options := minio.PutObjectPartOptions{DisableContentSha256: true}
		options.Md5Base64, options.Sha256Hex = digests(part)
		number := len(parts) + 1
		done, err := c.PutObjectPart(ctx, b.bucket, b.prefix+name, upload, number, bytes.NewReader(part), int64(len(part)), options)
		if err != nil {
			return b.explain(ctx, "write to", err)
		}
		parts = append(parts, minio.CompletePart{PartNumber: number, ETag: done.ETag})
		if len(part) < partSize {
			break
		}
		if part, err = readPart(part[:0], body); err != nil {
			return err
		}
	}
	_, err := c.CompleteMultipartUpload(ctx, b.bucket, b.prefix+name, upload, parts, minio.PutObjectOptions{})
	return b.explain(ctx, "write to", err)
}

// readPart fills part up to partSize or the end of body, and grows it only as needed.
// With io.ReadFull, a body that fails with io.ErrUnexpectedEOF would look complete.
func readPart(part []byte, body io.Reader) ([]byte, error) {
	for len(part) < partSize {
		if len(part) == cap(part) {
			part = append(make([]byte, 0, min(max(4*len(part), 5<<10), partSize)), part...)
		}
		n, err := body.Read(part[len(part):cap(part)])
		part = part[:len(part)+n]
		if err == io.EOF { // a wrapped EOF is a failure
			break
		} else if err != nil {
			return nil, err
		}
	}
	return part, nil
}

// digests let the server refuse a body that was damaged on the way.
func digests(body []byte) (md5Base64, sha256Hex string) {
	md5Sum, sha256Sum := md5.Sum(body), sha256.Sum256(body)
	return base64.StdEncoding.EncodeToString(md5Sum[:]), hex.EncodeToString(sha256Sum[:])
}

func (b *bucket) Create(ctx context.Context, name string, body []byte) error {
	// Some servers ignore the condition. With a look first, they can only lose a race.
	if old, err := b.Get(ctx, name); err == nil {
		_ = old.Close()
		return fmt.Errorf("%s in %s: %w", name, b, fs.ErrExist)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	c, err := b.connect(ctx)
	if err != nil {
		return err
	}
	var options minio.PutObjectOptions
	options.SetMatchETagExcept("*")
	return b.putWhole(ctx, c, name, body, options)
}

// Probe overwrites one hidden object.
func (b *bucket) Probe(ctx context.Context, _ string) error {
	c, err := b.connect(ctx)
	if err != nil {
		return err
	}
	return b.putWhole(ctx, c, ".probe", []byte("\n"), minio.PutObjectOptions{})
}

func (b *bucket) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	c, err := b.connect(ctx)
	if err != nil {
		return nil, err
	}
	body, _, _, err := c.GetObject(ctx, b.bucket, b.prefix+name, minio.GetObjectOptions{})
	if err == nil {
		return download{ctx, b, body}, nil
	}
	if minio.ToErrorResponse(err).Code != minio.NoSuchKey {
		return nil, b.explain(ctx, "read from", err)
	}
	// The library takes any 404 for a missing key, even that of a server that is not S3.
	for _, err := range b.entries(ctx, minio.ListObjectsOptions{Prefix: b.prefix + name}) {
		if err != nil {
			return nil, err
		}
		break
	}
	return nil, fmt.Errorf("%s in %s: %w", name, b, fs.ErrNotExist)
}

// A download tells a broken connection from a short object.
type download struct {
	ctx  context.Context
	from *bucket
	io.ReadCloser
}

func (d download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		err = d.from.explain(d.ctx, "read from", err)
	}
	return n, err
}

// entries yields a listing's objects and directories, named without the store's prefix.
func (b *bucket) entries(ctx context.Context, options minio.ListObjectsOptions) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		c, err := b.connect(ctx)
		if err != nil {
			yield(Object{}, err)
			return
		}
		for entry := range c.ListObjectsIter(ctx, b.bucket, options) {
			if entry.Err != nil {
				yield(Object{}, b.explain(ctx, "list", entry.Err))
				return
			}
			if !yield(Object{Name: strings.TrimPrefix(entry.Key, b.prefix), Size: entry.Size}, nil) {
				return
			}
		}
		// The library ends a cancelled listing as if it were complete.
		if err := ctx.Err(); err != nil {
			yield(Object{}, err)
		}
	}
}

func (b *bucket) List(ctx context.Context, prefix, after string) iter.Seq2[Object, error] {
	options := minio.ListObjectsOptions{Prefix: b.prefix + prefix, Recursive: true}
	if start := startAfter(prefix, after); start != "" {
		options.StartAfter = b.prefix + start
	}
	return func(yield func(Object, error) bool) {
		for object, err := range b.entries(ctx, options) {
			// Consoles make objects that end in a slash, to stand for folders.
			if err == nil && (object.Name <= after || !strings.HasPrefix(object.Name, prefix) || checkName(object.Name) != nil) {
				continue
			}
			if !yield(object, err) {
				return
			}
		}
	}
}

// startAfter returns a name just before after, or "". SeaweedFS skips objects if the start names
// a directory, or lies deeper than a prefix that is not one.
func startAfter(prefix, after string) string {
	rest, within := strings.CutPrefix(after, prefix)
	if !within || prefix != asDir(prefix) && strings.Contains(rest, "/") {
		return ""
	}
	_, last := utf8.DecodeLastRuneInString(rest)
	if len(rest) == last {
		return ""
	} else if strings.HasSuffix(rest, "/") {
		return startAfter(prefix, after[:len(after)-1])
	}
	return after[:len(after)-last]
}

func (b *bucket) Dirs(ctx context.Context, prefix string) ([]string, error) {
	prefix = asDir(prefix)
	var dirs []string
	for entry, err := range b.entries(ctx, minio.ListObjectsOptions{Prefix: b.prefix + prefix}) {
		if err != nil {
			return nil, err
		}
		if name, isDir := strings.CutSuffix(strings.TrimPrefix(entry.Name, prefix), "/"); isDir && checkName(name) == nil {
			dirs = append(dirs, name)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs), nil
}

func (b *bucket) Delete(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	c, err := b.connect(ctx)
	if err != nil {
		return err
	}
	err = c.RemoveObject(ctx, b.bucket, b.prefix+name, minio.RemoveObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil
	}
	return b.explain(ctx, "delete from", err)
}
