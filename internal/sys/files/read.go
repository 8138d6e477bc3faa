package files

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Errors of ReadVersioned. Their texts continue a sentence that starts with the document's name.
var (
	ErrNewerFormat = errors.New("was written by a newer autoetcd")
	ErrMalformed   = errors.New("is malformed")
	// ErrTooLarge is also an ErrMalformed.
	ErrTooLarge = fmt.Errorf("%w: it is too large", ErrMalformed)
)

// NewerFormat is the ErrNewerFormat for a version that this release cannot read.
func NewerFormat(version int) error { return fmt.Errorf("%w (format %d)", ErrNewerFormat, version) }

// ReadVersioned decodes a JSON object of at most limit bytes whose field
// "version" is from 1 to the given value. Any error but its own is that of r.
func ReadVersioned(r io.Reader, limit int64, version int, into any) error {
	text, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return err
	}
	if int64(len(text)) > limit {
		return ErrTooLarge
	}
	// The version is read alone, since a newer one may have changed the other fields' types.
	var header struct{ Version int }
	switch err := json.Unmarshal(text, &header); {
	case err == nil && header.Version > version:
		return NewerFormat(header.Version)
	case err != nil, header.Version < 1, json.Unmarshal(text, into) != nil:
		return ErrMalformed
	}
	return nil
}

// Text decodes a file that a person wrote: UTF-8, or UTF-16 with a byte order
// mark, which is what Windows PowerShell writes. The result has no such mark.
func Text(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// DecodeText is Text for a file that has been read already.
func DecodeText(content []byte) []byte {
	text, _ := io.ReadAll(Text(bytes.NewReader(content))) // invalid UTF-16 is replaced, not refused
	return text
}

// Interruptible returns a reader that fails once ctx has ended.
func Interruptible(ctx context.Context, r io.Reader) io.Reader { return interruptible{ctx, r} }

type interruptible struct {
	ctx context.Context
	r   io.Reader
}

func (i interruptible) Read(p []byte) (int, error) {
	if err := i.ctx.Err(); err != nil {
		return 0, err
	}
	return i.r.Read(p)
}
