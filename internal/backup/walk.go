package backup

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
)

// A restore reads hundreds of small segments, so it fetches some ahead.
const (
	readAhead   = 16
	smallObject = 512 << 10
)

// reader decodes an object that is open already.
type reader func(visit func(frame) error) (header, error)

// readEach calls use for each object in order, and for each segment of a merged one, until it fails.
func (a *archive) readEach(ctx context.Context, objects []object, use func(object, reader) error) error {
	return a.openEach(ctx, objects, func(o object, body io.Reader) error {
		return use(o, func(visit func(frame) error) (header, error) { return a.readFrom(ctx, body, o.name, visit) })
	})
}

// readOne decodes a snapshot or a segment, wherever it lies.
func (a *archive) readOne(ctx context.Context, o object, visit func(frame) error) (h header, err error) {
	err = a.readEach(ctx, []object{o}, func(_ object, read reader) (err error) {
		h, err = read(visit)
		return err
	})
	return h, err
}

// openEach is readEach for the stored bytes. It follows segments that have been merged since they were listed.
func (a *archive) openEach(ctx context.Context, objects []object, use func(object, io.Reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	objects = slices.Clone(objects)
	fetched := map[int]chan []byte{}
	for i, next := 0, 0; i < len(objects); {
		for next = max(next, i); next < min(i+readAhead, len(objects)); next++ {
			if o := objects[next]; o.in == "" && !o.merged() {
				done := make(chan []byte, 1)
				fetched[next] = done
				go func() { done <- a.fetchSmall(ctx, o) }()
			}
		}
		if o := objects[i]; o.in != "" || o.merged() {
			n, err := a.openMerged(ctx, objects[i:], use)
			if i += n; err != nil {
				return err
			}
			continue
		}
		body, err := a.openFetched(ctx, objects[i], <-fetched[i])
		if delete(fetched, i); errors.Is(err, errMissing) && !objects[i].snapshot {
			if moved, err := a.pointAtHolder(ctx, objects[i:]); err != nil {
				return err
			} else if moved {
				continue
			}
		}
		if err == nil {
			err = use(objects[i], body)
			_ = body.Close()
		}
		if i++; err != nil {
			return err
		}
	}
	return nil
}

func (a *archive) openFetched(ctx context.Context, o object, fetched []byte) (io.ReadCloser, error) {
	if fetched != nil {
		return io.NopCloser(bytes.NewReader(fetched)), nil
	}
	return a.get(ctx, o.name)
}

// openMerged reads, in one pass, as many of the first objects as lie in one merged object.
func (a *archive) openMerged(ctx context.Context, objects []object, use func(object, io.Reader) error) (n int, err error) {
	if objects[0].merged() {
		_, err := a.readMerged(ctx, objects[0].name, use)
		return 1, err
	}
	holder := objects[0].in
	_, err = a.readMerged(ctx, holder, func(o object, body io.Reader) error {
		if n == len(objects) || objects[n].name != o.name {
			return nil
		}
		n++
		return use(o, body)
	})
	if err == nil && n == 0 {
		err = a.errorAbout(objects[0].name, errMissing)
	}
	return n, err
}

// pointAtHolder has the first of the objects, which is missing, read from a merged object that holds it.
func (a *archive) pointAtHolder(ctx context.Context, objects []object) (moved bool, err error) {
	holder, found, err := a.holderOf(ctx, objects[0])
	if found {
		objects[0].in = holder.name
	}
	return found, err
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
