package engine

import (
	"crypto/sha256"
	"errors"
	"io"
)

// WriteSnapshot streams the database and then its SHA-256, as `etcdctl snapshot
// save` does. etcd cannot stop meanwhile, so w must not block for ever.
func (e *Engine) WriteSnapshot(w io.Writer) error {
	err := errStopping
	e.whileOpen(func() {
		snapshot := e.server.Backend().Snapshot()
		hash := sha256.New()
		_, err = snapshot.WriteTo(io.MultiWriter(untilStopping{e}, hash, w))
		if err = errors.Join(err, snapshot.Close()); err == nil {
			_, err = w.Write(hash.Sum(nil))
		}
	})
	return err
}

// Snapshot is WriteSnapshot for a reader, who must close it.
func (e *Engine) Snapshot() io.ReadCloser {
	snapshot, sink := io.Pipe()
	go func() { sink.CloseWithError(e.WriteSnapshot(sink)) }()
	return snapshot
}

// untilStopping is a writer that fails once etcd wants to stop.
type untilStopping struct{ *Engine }

func (u untilStopping) Write(p []byte) (int, error) {
	select {
	case <-u.server.StoppingNotify():
		return 0, errStopping
	default:
		return len(p), nil
	}
}
