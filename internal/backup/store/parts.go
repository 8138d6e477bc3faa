package store

import (
	"fmt"
	"io"
	"iter"
)

const (
	// partSize is the most that an upload holds in memory, and the least that S3 allows.
	partSize = 5 << 20
	maxParts = 10000
)

// bodyError is a failure of what is being uploaded, not of the store.
type bodyError struct{ error }

// partsOf yields first, and then the rest of body through the same buffer.
func partsOf(first []byte, body io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for part, number := first, 1; len(part) > 0; number++ {
			if number > maxParts {
				yield(nil, bodyError{fmt.Errorf("it is larger than the %d GiB that an object may hold", maxParts*partSize>>30)})
				return
			}
			if !yield(part, nil) || len(part) < partSize {
				return
			}
			var err error
			if part, err = readPart(part[:0], body); err != nil {
				yield(nil, bodyError{err})
				return
			}
		}
	}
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
