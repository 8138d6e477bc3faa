package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"sync"
)

const (
	probeName = ".probe"
	// noVersion is well-formed for every service, and no object has it.
	noVersion = "0x1"
)

// probes is what a bucket last wrote as its probe.
type probes struct {
	mu               sync.Mutex
	content, version string
	// unconditional means that the server has not obeyed a condition on the version.
	unconditional bool
}

// Probe overwrites one hidden object, on condition that it is as this store left it.
// So one request shows both that the bucket takes writes, and that nobody else is at it.
func (b *bucket) Probe(ctx context.Context, _ string) (disturbed bool, err error) {
	p := &b.probes
	p.mu.Lock()
	defer p.mu.Unlock()
	write := func(only condition) error {
		content := rand.Text()
		version, err := b.putWhole(ctx, probeName, []byte(content), only)
		if err == nil {
			p.content, p.version = content, version
		}
		return err
	}
	if p.unconditional {
		held, err := b.readProbe(ctx)
		if err != nil {
			return false, err
		}
		disturbed = held != p.content
		return disturbed, write(condition{})
	}
	expected := cmp.Or(p.version, noVersion)
	switch err := write(condition{version: expected}); {
	case err == nil:
		p.unconditional = expected == noVersion
		return p.unconditional, nil
	case errors.Is(err, errUnsupported):
		p.unconditional = true
	case !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrNotExist):
		return false, err
	}
	return true, write(condition{})
}

func (b *bucket) readProbe(ctx context.Context) (string, error) {
	body, err := b.open(ctx, probeName)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrArchived) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer body.Close()
	content, err := io.ReadAll(io.LimitReader(body, 64))
	return string(content), err
}
