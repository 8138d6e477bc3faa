package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"sync"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

// An envelope is a line that names the format, a zstd stream that age may have
// encrypted, and the SHA-256 of both.
const (
	firstLine    = "autoetcd-backup %d %s\n"
	plainMode    = "plain"
	ageMode      = "age"
	maxFirstLine = 64
	windowSize   = 1 << 20
	bufferSize   = 32 << 10
)

// A coder is costly to make, and there is a segment each second.
var (
	encoders = sync.Pool{New: func() any {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(windowSize), zstd.WithEncoderCRC(false)) // fails only on bad options
		return encoder
	}}
	decoders = sync.Pool{New: func() any {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(8*windowSize))
		return decoder
	}}
)

// seal writes an envelope around what fill writes.
func (k keys) seal(w io.Writer, version int, fill func(io.Writer) error) (err error) {
	sum := sha256.New()
	out, mode := io.MultiWriter(w, sum), plainMode
	if k.recipient != nil {
		mode = ageMode
	}
	if _, err := fmt.Fprintf(out, firstLine, version, mode); err != nil {
		return err
	}
	finish := func() error { return nil }
	if k.recipient != nil {
		encrypted, err := age.Encrypt(out, k.recipient)
		if err != nil {
			return err
		}
		out, finish = encrypted, encrypted.Close
	}
	encoder := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(encoder)
	encoder.Reset(out)
	defer encoder.Reset(nil)
	if err := fill(encoder); err != nil {
		return err
	}
	if err := encoder.Close(); err != nil {
		return err
	}
	if err := finish(); err != nil {
		return err
	}
	_, err = w.Write(sum.Sum(nil))
	return err
}

// envelope reads the content. Only its io.EOF proves that all of it was sound.
type envelope struct {
	stored    *checked
	decoder   *zstd.Decoder
	encrypted bool
}

func (k keys) unseal(r io.Reader) (*envelope, error) {
	e := &envelope{stored: &checked{source: bufio.NewReaderSize(r, bufferSize), sum: sha256.New()}}
	in := bufio.NewReader(e.stored)
	line, _ := in.ReadSlice('\n') // without its end, it does not parse
	var version int
	var mode string
	_, err := fmt.Sscanf(string(line), firstLine, &version, &mode)
	var content io.Reader = in
	switch {
	case version > formatVersion:
		return nil, needsUpgrade(files.NewerFormat(version)) // whose checksum may be of another kind
	case err != nil || version < firstVersion || mode != plainMode && mode != ageMode:
		return nil, e.explain(errors.New("it does not begin as a backup object does"))
	case mode == ageMode:
		e.encrypted = true
		if content, err = k.decrypt(in); err != nil {
			return nil, e.explain(err)
		}
	}
	e.decoder = decoders.Get().(*zstd.Decoder)
	return e, e.decoder.Reset(content)
}

func (e *envelope) Read(p []byte) (int, error) {
	n, err := e.decoder.Read(p)
	switch {
	case errors.Is(err, io.EOF):
		if err := e.stored.drain(); err != nil {
			return n, err
		}
	case err != nil:
		err = e.explain(err)
	}
	return n, err
}

// explain tells a failing store from damage, and damage from a wrong key.
func (e *envelope) explain(err error) error {
	if cause := e.stored.drain(); cause != nil {
		return cause
	}
	if errors.Is(err, errKey) {
		return err
	}
	return fmt.Errorf("%w: %v", errDamaged, err) //nolint:errorlint // an io.EOF inside must not pass for the end
}

func (e *envelope) close() {
	_ = e.decoder.Reset(nil) // lets go of the source
	decoders.Put(e.decoder)
}

// checked reads all but a trailing SHA-256, and ends in io.EOF only if that matches.
type checked struct {
	source *bufio.Reader
	sum    hash.Hash
	end    error
}

func (c *checked) Read(p []byte) (int, error) {
	if c.end != nil || len(p) == 0 {
		return 0, c.end
	}
	ahead, err := c.source.Peek(min(len(p)+sha256.Size, c.source.Size()))
	if n := len(ahead) - sha256.Size; n > 0 && (err == nil || errors.Is(err, io.EOF)) {
		c.sum.Write(ahead[:n])
		copy(p, ahead[:n])
		return c.source.Discard(n)
	}
	switch {
	case !errors.Is(err, io.EOF):
		c.end = fmt.Errorf("cannot be read: %w", err)
	case bytes.Equal(ahead, c.sum.Sum(nil)):
		c.end = io.EOF
	default:
		c.end = fmt.Errorf("%w: it is cut short or altered, and does not match its checksum", errDamaged)
	}
	return 0, c.end
}

func (c *checked) drain() error {
	_, err := io.Copy(io.Discard, c)
	return err
}
