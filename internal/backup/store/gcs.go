package store

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"strconv"
	"sync/atomic"

	"github.com/googleapis/gax-go/v2"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/storage/v1"
)

const (
	gcsLifecycle = "Delete, with daysSinceNoncurrentTime 1"
	binary       = "application/octet-stream"
)

// gcs is the service of Google Cloud Storage, through the client of its JSON API.
// Google's larger library for it would add its gRPC stack to every member's memory.
type gcs struct {
	*bucket
	objects *storage.ObjectsService
	// askedForVersions is set once a listing has shown whether the bucket keeps them.
	askedForVersions atomic.Bool
}

// persist repeats a request that was throttled or met a passing fault, which this client leaves to its caller.
func persist[T any](ctx context.Context, do func(...googleapi.CallOption) (T, error)) (result T, err error) {
	for backoff, attempt := (gax.Backoff{Initial: firstRetry}), 1; ; attempt++ {
		result, err = do()
		refusal, answered := errors.AsType[*googleapi.Error](err)
		passing := answered && (refusal.Code == http.StatusRequestTimeout || refusal.Code == http.StatusTooManyRequests || refusal.Code >= 500)
		if !passing || attempt == attempts || gax.Sleep(ctx, backoff.Pause()) != nil {
			return result, err
		}
	}
}

func (g *gcs) put(ctx context.Context, key string, body []byte, only condition) (string, error) {
	sum := md5.Sum(body)
	written, err := persist(ctx, func(...googleapi.CallOption) (*storage.Object, error) {
		insert := g.objects.Insert(g.name, &storage.Object{Name: key, Md5Hash: base64.StdEncoding.EncodeToString(sum[:])})
		// Generation 0 stands for no object.
		if generation, _ := strconv.ParseInt(only.version, 0, 64); only != (condition{}) {
			insert.IfGenerationMatch(generation)
		}
		return insert.Media(bytes.NewReader(body), googleapi.ChunkSize(0), googleapi.ContentType(binary)).Context(ctx).Do()
	})
	if err != nil {
		return "", err
	}
	if only.version != "" && !g.askedForVersions.Load() {
		g.lookForVersions(ctx, key)
	}
	return strconv.FormatInt(written.Generation, 10), nil
}

// lookForVersions lists an object that has been overwritten. To read the bucket's settings would take another permission.
func (g *gcs) lookForVersions(ctx context.Context, key string) {
	versions, err := g.objects.List(g.name).Prefix(key).Versions(true).MaxResults(2).Context(ctx).Do()
	if g.askedForVersions.Store(err == nil); err == nil && len(versions.Items) > 1 {
		g.noteVersions(gcsLifecycle)
	}
}

// putParts has nothing to undo: an unfinished upload is no object, and ends after a week.
func (g *gcs) putParts(ctx context.Context, key string, parts iter.Seq2[[]byte, error]) error {
	body, sink := io.Pipe()
	fed := make(chan error, 1)
	go func() {
		err := writeParts(sink, parts)
		sink.CloseWithError(err)
		fed <- err
	}()
	_, err := g.objects.Insert(g.name, &storage.Object{Name: key}).
		Media(body, googleapi.ChunkSize(partSize), googleapi.ContentType(binary), googleapi.EnableAutoChecksum()).Context(ctx).Do()
	body.Close()
	if ours, ok := errors.AsType[bodyError](<-fed); ok {
		return ours
	}
	return err
}

func writeParts(w io.Writer, parts iter.Seq2[[]byte, error]) error {
	for part, err := range parts {
		if err == nil {
			_, err = w.Write(part)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (g *gcs) get(ctx context.Context, key string) (io.ReadCloser, error) {
	response, err := persist(ctx, g.objects.Get(g.name, key).Context(ctx).Download)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// list goes on past an empty page, which does not mean the end.
func (g *gcs) list(ctx context.Context, prefix, start string, recursive bool) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		call := g.objects.List(g.name).Prefix(prefix).StartOffset(start).Fields("items(name,size)", "prefixes", "nextPageToken").Context(ctx)
		if !recursive {
			call.Delimiter("/")
		}
		for {
			page, err := persist(ctx, call.Do)
			if err != nil {
				yield(Object{}, err)
				return
			}
			for _, item := range page.Items {
				if !yield(Object{item.Name, int64(item.Size)}, nil) {
					return
				}
			}
			for _, dir := range page.Prefixes {
				if !yield(Object{Name: dir}, nil) {
					return
				}
			}
			if call.PageToken(page.NextPageToken); page.NextPageToken == "" {
				return
			}
		}
	}
}

func (g *gcs) remove(ctx context.Context, key string) error {
	_, err := persist(ctx, func(...googleapi.CallOption) (any, error) {
		return nil, g.objects.Delete(g.name, key).Context(ctx).Do()
	})
	return err
}

func (*gcs) explain(err error) error {
	refusal, answered := errors.AsType[*googleapi.Error](err)
	switch {
	case !answered:
		return explainFault(err, "SSL_CERT_FILE")
	case refusal.Code == http.StatusNotFound:
		return fs.ErrNotExist
	case refusal.Code == http.StatusUnauthorized || refusal.Code == http.StatusForbidden:
		return fmt.Errorf("%w; grant the role roles/storage.objectUser on the bucket, and check the node's access scopes", errDenied)
	}
	return explainStatus(refusal.Code, "")
}
