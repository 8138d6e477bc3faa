package backup

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

// write streams an object to the store.
func (r *Repository) write(ctx context.Context, h header, fill func(*frameWriter) error) error {
	body, sink := io.Pipe()
	filled := make(chan error, 1)
	go func() {
		err := r.keys.encode(sink, h, fill)
		sink.CloseWithError(err)
		filled <- err
	}()
	err := r.store.Put(ctx, h.Name, body)
	body.Close()
	if cause := <-filled; cause != nil && (err == nil || !errors.Is(cause, io.ErrClosedPipe)) {
		return cause
	}
	return err
}

// read decodes an object from the store.
func (r *Repository) read(ctx context.Context, name string, visit func(frame) error) (header, error) {
	body, err := r.get(ctx, name)
	if err != nil {
		return header{}, err
	}
	defer body.Close()
	return r.readFrom(ctx, body, name, visit)
}

func (r *Repository) readFrom(ctx context.Context, body io.Reader, name string, visit func(frame) error) (header, error) {
	h, err := r.keys.decode(files.Interruptible(ctx, body), name, visit)
	if visiting, ok := errors.AsType[visitError](err); ok {
		return h, visiting.error
	}
	if err != nil {
		return h, r.errorAbout(name, err)
	}
	return h, nil
}

type untilDone struct {
	ctx context.Context
	io.Writer
}

func (u untilDone) Write(p []byte) (int, error) {
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	return u.Writer.Write(p)
}

// A restore reads thousands of small segments, so it fetches some ahead.
const (
	readAhead   = 16
	smallObject = 512 << 10
)

// reader decodes an object that may have been fetched already.
type reader func(visit func(frame) error) (header, error)

// readEach calls use for each object in order, until it fails.
func (r *Repository) readEach(ctx context.Context, objects []object, use func(object, reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	fetched := map[int]chan []byte{}
	for i, next := 0, 0; i < len(objects); i++ {
		for ; next < min(i+readAhead, len(objects)); next++ {
			done, o := make(chan []byte, 1), objects[next]
			fetched[next] = done
			go func() { done <- r.fetchSmall(ctx, o) }()
		}
		o, body := objects[i], <-fetched[i]
		delete(fetched, i)
		err := use(o, func(visit func(frame) error) (header, error) {
			if body == nil {
				return r.read(ctx, o.name, visit)
			}
			return r.readFrom(ctx, bytes.NewReader(body), o.name, visit)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// fetchSmall returns nil on any trouble, which reading it in turn will then name.
func (r *Repository) fetchSmall(ctx context.Context, o object) []byte {
	if o.size > smallObject {
		return nil
	}
	body, err := r.store.Get(ctx, o.name)
	if err != nil {
		return nil
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, o.size+1))
	if err != nil || int64(len(data)) != o.size {
		return nil
	}
	return data
}
