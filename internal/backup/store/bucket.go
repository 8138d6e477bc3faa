package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

// A service is one bucket, through its maker's library. Its keys are whole, and its errors the library's.
type service interface {
	// put writes an object in one request, and returns its version.
	put(ctx context.Context, key string, body []byte, only condition) (version string, err error)
	// putParts writes an object, which appears only once all its parts are there.
	putParts(ctx context.Context, key string, parts iter.Seq2[[]byte, error]) error
	get(ctx context.Context, key string) (io.ReadCloser, error)
	// list yields objects, and directories too unless it is recursive. It may skip what precedes start.
	list(ctx context.Context, prefix, start string, recursive bool) iter.Seq2[Object, error]
	remove(ctx context.Context, key string) error
	// explain names the fix for an error. It leaves out the server's own text, request IDs and
	// local ports, so that it holds no secret and a lasting fault reads the same each time.
	explain(err error) error
}

// condition is what must be there for a put to happen. The zero one always holds.
type condition struct {
	absent  bool
	version string
}

// Beside fs.ErrNotExist, ErrArchived, and fs.ErrExist for a condition that failed, explain tells these apart.
var (
	errDenied      = errors.New("access is denied")
	errUnsupported = errors.New("the server lacks a feature")
)

// A bucket is a Store in an object storage service.
type bucket struct {
	location
	stall time.Duration
	// transport is nil, but in tests.
	transport http.RoundTripper

	probes probes

	mu      sync.Mutex
	service service // made on first use
	notes   []string
}

func (*bucket) Metered() bool { return true }

func (b *bucket) Notes() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.notes)
}

func (b *bucket) note(text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if text = b.String() + " " + text; !slices.Contains(b.notes, text) {
		b.notes = append(b.notes, text)
	}
}

func (b *bucket) noteVersions(rule string) {
	b.note("keeps the versions of deleted objects, so --backup-retention frees no space there unless it has this lifecycle rule: " + rule)
}

// connect wraps no error of a file, lest a missing CA or token be taken for a missing object.
func (b *bucket) connect(ctx context.Context) (_ service, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.service == nil {
		if b.service, err = providers[b.scheme].connect(b); err != nil {
			return nil, fmt.Errorf("cannot use %s: %s", b, err.Error())
		}
	}
	return b.service, nil
}

// call does one thing with the service, and explains its failure.
func (b *bucket) call(ctx context.Context, verb string, do func(service) error) error {
	s, err := b.connect(ctx)
	if err != nil {
		return err
	}
	err = do(s)
	if ours, ok := errors.AsType[bodyError](err); ok {
		return ours.error
	}
	return b.explain(ctx, s, verb, err)
}

func (b *bucket) explain(ctx context.Context, s service, verb string, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return fmt.Errorf("cannot %s %s: %w", verb, b, ctx.Err())
	}
	return fmt.Errorf("cannot %s %s: %w", verb, b, s.explain(err))
}

func (b *bucket) Put(ctx context.Context, name string, body io.Reader) error {
	if err := checkName(name); err != nil {
		return err
	}
	first, err := readPart(nil, body)
	if err != nil {
		return err
	}
	if len(first) < partSize {
		_, err := b.putWhole(ctx, name, first, condition{})
		return err
	}
	return b.call(ctx, "write to", func(s service) error { return s.putParts(ctx, b.prefix+name, partsOf(first, body)) })
}

func (b *bucket) putWhole(ctx context.Context, name string, body []byte, only condition) (version string, err error) {
	err = b.call(ctx, "write to", func(s service) (err error) {
		version, err = s.put(ctx, b.prefix+name, body, only)
		return err
	})
	return version, err
}

func (b *bucket) Create(ctx context.Context, name string, body []byte) error {
	// Some servers ignore the condition. With a look first, they can only lose a race.
	if old, err := b.Get(ctx, name); err == nil {
		_ = old.Close()
		return fmt.Errorf("%s in %s: %w", name, b, fs.ErrExist)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_, err := b.putWhole(ctx, name, body, condition{absent: true})
	if errors.Is(err, errUnsupported) {
		b.noteNoConditions()
		_, err = b.putWhole(ctx, name, body, condition{})
	}
	return err
}

func (b *bucket) noteNoConditions() {
	b.note("has no conditional writes, so two clusters that are founded on it in the same moment could both take it for their own")
}

func (b *bucket) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	return b.open(ctx, name)
}

func (b *bucket) open(ctx context.Context, name string) (body io.ReadCloser, err error) {
	err = b.call(ctx, "read from", func(s service) error {
		content, err := s.get(ctx, b.prefix+name)
		body = download{content, func(err error) error { return b.explain(ctx, s, "read from", err) }}
		return err
	})
	if err == nil {
		return body, nil
	}
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errDenied) {
		return nil, err
	}
	// Only a listing proves that a key is missing. A 404 may be for the bucket, or from another kind
	// of server, and Ceph answers 403 for a missing key if the policy names a prefix.
	for entry, listErr := range b.entries(ctx, name, "", false) {
		if listErr != nil {
			return nil, listErr
		}
		if entry.Name == name {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%s in %s: %w", name, b, fs.ErrNotExist)
}

// A download tells a broken connection from a short object.
type download struct {
	io.ReadCloser
	explain func(error) error
}

func (d download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		err = d.explain(err)
	}
	return n, err
}

// entries is the service's listing, with names that lack the store's prefix.
func (b *bucket) entries(ctx context.Context, prefix, start string, recursive bool) iter.Seq2[Object, error] {
	if start != "" {
		start = b.prefix + start
	}
	return func(yield func(Object, error) bool) {
		err := b.call(ctx, "list", func(s service) error {
			for entry, err := range s.list(ctx, b.prefix+prefix, start, recursive) {
				if err != nil || !yield(Object{strings.TrimPrefix(entry.Name, b.prefix), entry.Size}, nil) {
					return err
				}
			}
			return ctx.Err() // a library may end a cancelled listing as if it were complete
		})
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("cannot list %s: %w", b, errNoBucket)
		}
		if err != nil {
			yield(Object{}, err)
		}
	}
}

var errNoBucket = errors.New("the bucket does not exist; create it, or check its name and the endpoint")

func (b *bucket) List(ctx context.Context, prefix, after string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		for object, err := range b.entries(ctx, prefix, startAfter(prefix, after), true) {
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
	for entry, err := range b.entries(ctx, prefix, "", false) {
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
	err := b.call(ctx, "delete from", func(s service) error { return s.remove(ctx, b.prefix+name) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
