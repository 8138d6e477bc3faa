package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
)

// conform checks what every Store must do. fresh returns an empty one.
func conform(t *testing.T, fresh func(*testing.T) Store) {
	for name, test := range map[string]func(*testing.T, Store){
		"empty": testEmpty, "sizes": testSizes, "failed put": testFailedPut, "create": testCreate, "list": testList,
		"pages": testPages, "cancel": testCancel, "names": testNames, "put beside delete": testPutBesideDelete,
	} {
		t.Run(name, func(t *testing.T) { test(t, fresh(t)) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, url string) Store {
	t.Helper()
	s, err := Open(url)
	must(t, err)
	return s
}

func put(t *testing.T, s Store, names ...string) {
	t.Helper()
	for _, name := range names {
		must(t, s.Put(t.Context(), name, strings.NewReader(name)))
	}
}

func get(t *testing.T, s Store, name string) string {
	t.Helper()
	r, err := s.Get(t.Context(), name)
	must(t, err)
	body, err := io.ReadAll(r)
	must(t, errors.Join(err, r.Close()))
	return string(body)
}

func list(t *testing.T, s Store, prefix, after string) (names []string) {
	t.Helper()
	for object, err := range s.List(t.Context(), prefix, after) {
		must(t, err)
		names = append(names, object.Name)
	}
	return names
}

func noise(size int) []byte {
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	return body
}

// everyCall returns the error of each method by its name.
func everyCall(ctx context.Context, s Store) map[string]error {
	errs := map[string]error{"List": nil}
	for _, err := range s.List(ctx, "", "") {
		errs["List"] = err
	}
	_, errs["Dirs"] = s.Dirs(ctx, "")
	_, errs["Get"] = s.Get(ctx, "a")
	errs["Delete"] = s.Delete(ctx, "a")
	errs["Create"] = s.Create(ctx, "a", []byte("a"))
	errs["Put"] = s.Put(ctx, "a", strings.NewReader("a"))
	return errs
}

// wantBroken checks that every call fails with advice, and that none makes the store look empty.
func wantBroken(t *testing.T, s Store, advice string) {
	t.Helper()
	for call, err := range everyCall(t.Context(), s) {
		wantFault(t, call, err, advice)
	}
}

func wantFault(t *testing.T, call string, err error, advice string) {
	t.Helper()
	if text := fmt.Sprint(err); errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) ||
		!strings.Contains(text, advice) || strings.Contains(text, "hush") {
		t.Errorf("%s: got %v, want %q", call, err, advice)
	}
}

func testEmpty(t *testing.T, s Store) {
	if _, err := s.Get(t.Context(), "a/b"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Get: %v", err)
	}
	if dirs, err := s.Dirs(t.Context(), ""); len(dirs) > 0 || err != nil || list(t, s, "", "") != nil {
		t.Errorf("got %v, %v and %v", dirs, err, list(t, s, "", ""))
	}
	must(t, s.Delete(t.Context(), "a/b"))
}

func testSizes(t *testing.T, s Store) {
	for _, size := range []int{1, 0, partSize - 1, partSize, 2*partSize + 1, 7} {
		body := noise(size)
		must(t, s.Put(t.Context(), "a/b", iotest.DataErrReader(bytes.NewReader(body))))
		if got := get(t, s, "a/b"); got != string(body) {
			t.Errorf("put %d bytes, and got %d others", size, len(got))
		}
		for object, err := range s.List(t.Context(), "", "") {
			if err != nil || object != (Object{"a/b", int64(size)}) {
				t.Errorf("put %d bytes, and listed %v, %v", size, object, err)
			}
		}
	}
}

func testFailedPut(t *testing.T, s Store) {
	put(t, s, "old")
	for _, size := range []int{10, partSize + 10} {
		for _, name := range []string{"old", "dir/new"} {
			body := io.MultiReader(bytes.NewReader(noise(size)), iotest.ErrReader(io.ErrUnexpectedEOF))
			if err := s.Put(t.Context(), name, body); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("got %v", err)
			}
		}
	}
	if names := list(t, s, "", ""); len(names) != 1 || get(t, s, "old") != "old" {
		t.Errorf("a failed Put left a trace in %v", names)
	}
}

func testCreate(t *testing.T, s Store) {
	for round := range 3 {
		name := fmt.Sprint("witness/", round)
		errs := make([]error, 3)
		var racers sync.WaitGroup
		for i := range errs {
			racers.Go(func() { errs[i] = s.Create(t.Context(), name, fmt.Append(nil, i)) })
		}
		racers.Wait()
		errs = append(errs, s.Create(t.Context(), name, []byte("late")))
		winner := get(t, s, name)
		for i, err := range errs {
			if won := winner == fmt.Sprint(i); won && err != nil || !won && !errors.Is(err, fs.ErrExist) {
				t.Errorf("%s won, and %d got %v", winner, i, err)
			}
		}
	}
}

func testList(t *testing.T, s Store) {
	all := []string{"a/1", "a/2/x", "a/2/y", "a/3", "a0", "ab/1", "b/c/d/e", "c", "log/0100", "log/0101", "log/0110", "log/0111/a", "log/02"}
	put(t, s, all...)
	for _, prefix := range []string{"", "a", "a/", "a/2", "a/2/", "b/c/", "b/c/d/e", "none/", "l", "log/", "log/01"} {
		for _, after := range append([]string{"", "a", "a/", "a/2", "a/2/xx", "b/", "log", "log/0111", "z"}, all...) {
			want := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !strings.HasPrefix(name, prefix) || name <= after })
			if got := list(t, s, prefix, after); !slices.Equal(got, want) {
				t.Errorf("List(%q, %q) = %v, want %v", prefix, after, got, want)
			}
		}
	}
	for prefix, want := range map[string]string{"": "a ab b log", "a": "2", "a/": "2", "b/c": "d", "ab": "", "none": ""} {
		if got, err := s.Dirs(t.Context(), prefix); err != nil || strings.Join(got, " ") != want {
			t.Errorf("Dirs(%q) = %v, %v, want %s", prefix, got, err, want)
		}
	}
	must(t, s.Delete(t.Context(), "a/2/x"))
	if got := list(t, s, "a/2/", ""); !slices.Equal(got, []string{"a/2/y"}) {
		t.Errorf("after Delete: %v", got)
	}
}

// testPages goes past the 1000 entries of an S3 page.
func testPages(t *testing.T, s Store) {
	var names, dirs []string
	for i := range 1100 {
		names, dirs = append(names, fmt.Sprintf("p/%04d/o", i)), append(dirs, fmt.Sprintf("%04d", i))
	}
	for i := range 1300 {
		names = append(names, fmt.Sprintf("q/%02d/%02d/%04d-x", i/400, i/50, i))
	}
	var writers sync.WaitGroup
	for share := range slices.Chunk(names, 100) {
		writers.Go(func() {
			for _, name := range share {
				if err := s.Put(t.Context(), name, strings.NewReader("")); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	for _, from := range []int{9, 1100, 1149, 1150, 1499, 2399} {
		want := names[from:]
		if from < 1100 {
			want = names[from:1100]
		}
		prefix, after := names[from][:2], strings.TrimSuffix(names[from], "-x")
		if got := list(t, s, prefix, names[from]); !slices.Equal(got, want[1:]) {
			t.Errorf("listed %d of %d after %s", len(got), len(want)-1, names[from])
		}
		if got := list(t, s, prefix, after); from >= 1100 && !slices.Equal(got, want) {
			t.Errorf("listed %d of %d after %s", len(got), len(want), after)
		}
	}
	if got, err := s.Dirs(t.Context(), "p"); !slices.Equal(got, dirs) {
		t.Errorf("got %d of %d directories, %v", len(got), len(dirs), err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var last error
	for _, last = range s.List(ctx, "", "") {
		cancel()
	}
	if !errors.Is(last, context.Canceled) {
		t.Errorf("a cancelled listing ended with %v", last)
	}
}

func testCancel(t *testing.T, s Store) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for call, err := range everyCall(ctx, s) {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %v", call, err)
		}
	}
}

func testNames(t *testing.T, s Store) {
	const odd = "a b+c%20&<é>/x=y?#"
	put(t, s, odd)
	if got := list(t, s, "", ""); !slices.Equal(got, []string{odd}) || get(t, s, odd) != odd {
		t.Errorf("got %q", got)
	}
	for _, name := range []string{"", "/a", "a/", "a//b", "../a", ".incoming/a", "\xff"} {
		wantFault(t, name, s.Put(t.Context(), name, strings.NewReader("")), "not a valid object name")
	}
}

func testPutBesideDelete(t *testing.T, s Store) {
	var writers sync.WaitGroup
	for _, name := range []string{"a/b/1", "a/b/2", "a/c/3"} {
		writers.Go(func() {
			for range 30 {
				if err := errors.Join(s.Put(t.Context(), name, strings.NewReader("x")), s.Delete(t.Context(), name)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
}
