package backup

import (
	"context"
	"errors"
	"io"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

// write streams an object to the store.
func (r *Repository) write(ctx context.Context, h header, fill func(*frameWriter) error) error {
	return r.stream(ctx, h.Name, func(w io.Writer) error { return r.keys.encode(w, h, fill) })
}

func (r *Repository) stream(ctx context.Context, name string, fill func(io.Writer) error) error {
	body, sink := io.Pipe()
	filled := make(chan error, 1)
	go func() {
		err := fill(sink)
		sink.CloseWithError(err)
		filled <- err
	}()
	err := r.store.Put(ctx, name, body)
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
