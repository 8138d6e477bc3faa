package backup

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
)

// The content of an object is a series of frames: a kind, a length and a payload.
const (
	frameHeader   = 'H'
	frameDatabase = 'B' // the next piece of a snapshot
	framePut      = 'P'
	frameDelete   = 'D'
	frameSet      = 'S' // an entry of the leases and auth
	frameUnset    = 'U'

	maxFrame = 1 << 30
)

// header is the first frame. Its hashes come from the live store.
type header struct {
	// Name exposes an object that has been renamed or copied over another.
	Name             string `json:"name"`
	RevisionHash     string `json:"tip,omitempty"`
	LeasesAndAuthSum string `json:"side"`

	encrypted bool
}

type frameWriter struct {
	out     io.Writer
	scratch []byte
}

func (w *frameWriter) frame(kind byte, prefix, rest []byte) error {
	w.scratch = append(binary.AppendUvarint(append(w.scratch[:0], kind), uint64(len(prefix)+len(rest))), prefix...)
	if _, err := w.out.Write(w.scratch); err != nil {
		return err
	}
	_, err := w.out.Write(rest)
	return err
}

// Write adds a piece of a snapshot.
func (w *frameWriter) Write(p []byte) (int, error) { return len(p), w.frame(frameDatabase, nil, p) }

func (w *frameWriter) change(c dbfile.Change) error {
	kind := byte(framePut)
	if c.Deleted {
		kind = frameDelete
	}
	var at [2 * binary.MaxVarintLen64]byte
	return w.frame(kind, binary.AppendUvarint(binary.AppendUvarint(at[:0], uint64(c.Revision)), uint64(c.Sub)), c.Data)
}

// leasesAndAuth writes what turns one state into another.
func (w *frameWriter) leasesAndAuth(from, to dbfile.LeasesAndAuth) error {
	for key := range from {
		if _, kept := to[key]; !kept {
			if err := w.frame(frameUnset, nil, []byte(key)); err != nil {
				return err
			}
		}
	}
	for key, value := range to {
		if old, had := from[key]; !had || old != value {
			if err := w.frame(frameSet, append(binary.AppendUvarint(nil, uint64(len(key))), key...), []byte(value)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (k keys) encode(w io.Writer, h header, fill func(*frameWriter) error) error {
	text, err := json.Marshal(h)
	if err != nil {
		return err
	}
	return k.seal(w, firstVersion, func(out io.Writer) error {
		frames := &frameWriter{out: out}
		if err := frames.frame(frameHeader, nil, text); err != nil {
			return err
		}
		return fill(frames)
	})
}

// frame is one decoded frame after the header.
type frame struct {
	kind   byte
	change dbfile.Change
	key    string
	// data is a piece of a snapshot, or the value of an entry of leases and auth.
	data []byte
}

// errEnough ends the reading of an object early, and so unchecked.
var errEnough = errors.New("enough")

// visitError is a failure of whoever takes the frames, not of the object.
type visitError struct{ error }

// decode gives each frame to visit. They can be trusted only once it returns nil.
func (k keys) decode(r io.Reader, name string, visit func(frame) error) (h header, err error) {
	content, err := k.unseal(r)
	if err != nil {
		return h, err
	}
	defer content.close()
	in := bufio.NewReaderSize(content, bufferSize)
	kind, payload, err := readFrame(in)
	switch {
	case err != nil:
		return h, content.explain(err)
	case kind != frameHeader || json.Unmarshal(payload, &h) != nil:
		return h, content.explain(errors.New("it has no header"))
	case h.Name != name:
		return h, content.explain(fmt.Errorf("it was written as %.200q", h.Name))
	}
	h.encrypted = content.encrypted
	for {
		if _, err := in.Peek(1); errors.Is(err, io.EOF) {
			return h, nil
		} else if err != nil {
			return h, err
		}
		if kind, payload, err = readFrame(in); err != nil {
			return h, content.explain(err)
		}
		f, ok := parseFrame(kind, payload)
		if !ok {
			return h, content.explain(fmt.Errorf("it has a bad frame of kind %q", kind))
		}
		if err := visit(f); errors.Is(err, errEnough) {
			return h, nil
		} else if err != nil {
			// Damage that has not shown yet may be why the frame was refused.
			if damage := content.stored.drain(); damage != nil {
				return h, damage
			}
			return h, visitError{err}
		}
	}
}

func readFrame(in *bufio.Reader) (kind byte, payload []byte, err error) {
	if kind, err = in.ReadByte(); err != nil {
		return 0, nil, err
	}
	size, err := binary.ReadUvarint(in)
	switch {
	case err != nil:
		return 0, nil, err
	case size > maxFrame:
		return 0, nil, fmt.Errorf("it has a frame of %d bytes", size)
	case size <= windowSize:
		payload = make([]byte, size)
		_, err = io.ReadFull(in, payload)
		return kind, payload, err
	}
	var large bytes.Buffer // grows with what is really there
	_, err = io.CopyN(&large, in, int64(size))
	return kind, large.Bytes(), err
}

func parseFrame(kind byte, payload []byte) (f frame, ok bool) {
	f.kind, ok = kind, true
	number := func() int64 {
		value, n := binary.Uvarint(payload)
		if n <= 0 || value > math.MaxInt64 {
			ok = false
			return 0
		}
		payload = payload[n:]
		return int64(value)
	}
	switch kind {
	case frameDatabase:
		f.data = payload
	case framePut, frameDelete:
		f.change = dbfile.Change{Revision: number(), Sub: number(), Deleted: kind == frameDelete}
		f.change.Data = payload
	case frameSet:
		n := number()
		if n > int64(len(payload)) {
			return f, false
		}
		f.key, f.data = string(payload[:n]), payload[n:]
	case frameUnset:
		f.key = string(payload)
	default:
		return f, false
	}
	return f, ok
}
