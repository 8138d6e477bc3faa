package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
)

func expectOnly(t *testing.T, path, content string, mode fs.FileMode) {
	t.Helper()
	got, _ := os.ReadFile(path)
	entries, _ := os.ReadDir(filepath.Dir(path))
	if info, err := os.Stat(path); err != nil || string(got) != content || info.Mode() != mode || len(entries) != 1 {
		t.Fatalf("the directory has %v, and the file holds %q (%v); want only %q with mode %v", entries, got, err, content, mode)
	}
}

func TestWriteFileReplacesOnlyWhenItMayAndCan(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for _, c := range []struct {
		content io.Reader
		with    []Option
		err     error
		want    string
		mode    fs.FileMode
	}{
		{strings.NewReader("first"), []Option{NeverReplace()}, nil, "first", 0o600},
		{strings.NewReader("second"), []Option{NeverReplace()}, fs.ErrExist, "first", 0o600},
		{iotest.ErrReader(io.ErrUnexpectedEOF), nil, io.ErrUnexpectedEOF, "first", 0o600},
		{strings.NewReader("third"), []Option{Mode(0o666)}, nil, "third", 0o666},
	} {
		if err := WriteFile(path, c.content, c.with...); !errors.Is(err, c.err) {
			t.Fatalf("got %v, want %v", err, c.err)
		}
		expectOnly(t, path, c.want, c.mode)
	}
}

func TestNeverReplaceDoesNotFallBackToARename(t *testing.T) {
	t.Cleanup(func() { Hook = nil })
	Hook = func(op Op, _, _ string) error {
		if op == OpLink {
			return syscall.EPERM
		}
		return nil
	}
	if err := WriteFile(filepath.Join(t.TempDir(), "file"), strings.NewReader(""), NeverReplace()); !errors.Is(err, ErrNoHardLinks) {
		t.Errorf("got %v", err)
	}
}

func TestReadVersioned(t *testing.T) {
	for text, want := range map[string]error{
		`{"version":2,"name":"a","more":1}`: nil,
		`{"version":3,"name":[]}`:           ErrNewerFormat,
		`{"version":2,"name":[]}`:           ErrMalformed,
		`{"version":1,"name":"a"}`:          nil,
		`{"name":"a"}`:                      ErrMalformed,
		`{"version":2,"na`:                  ErrMalformed,
		``:                                  ErrMalformed,
		`{"version":2}` + strings.Repeat(" ", 40): ErrTooLarge,
	} {
		var got struct{ Name string }
		if err := ReadVersioned(strings.NewReader(text), 40, 2, &got); !errors.Is(err, want) || err == nil && got.Name != "a" {
			t.Errorf("%s gives %+v and %v, want %v", text, got, err, want)
		}
	}
}

func TestDecodeText(t *testing.T) {
	for _, content := range []string{"é\n", "\ufeffé\n", "\xff\xfe\xe9\x00\n\x00", "\xfe\xff\x00\xe9\x00\n"} {
		if got := string(DecodeText([]byte(content))); got != "é\n" {
			t.Errorf("%q gives %q", content, got)
		}
	}
}

func TestAnInterruptibleReaderEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r := Interruptible(ctx, strings.NewReader("ab"))
	_, before := r.Read(make([]byte, 1))
	cancel()
	if _, after := r.Read(make([]byte, 1)); before != nil || !errors.Is(after, context.Canceled) {
		t.Errorf("got %v, and then %v", before, after)
	}
}
