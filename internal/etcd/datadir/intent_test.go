package datadir

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"golang.org/x/sys/unix"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/sys/files"
	"github.com/autoetcd/autoetcd/internal/sys/files/powercut"
)

// layouts name the directory that is a link to another volume.
var layouts = []string{"plain", "--wal-dir", "member", "member/wal", "member/snap"}

// laidOut is a data directory with a second volume, which no rename reaches.
type laidOut struct {
	*Dir
	t            *testing.T
	volume, link string
	// fail is asked before each file operation.
	fail func() error
}

func layOut(t *testing.T, layout string) *laidOut {
	t.Helper()
	root := powercut.TempDir(t)
	l := &laidOut{t: t, volume: filepath.Join(root, "volume"), fail: func() error { return nil }}
	must(t, os.MkdirAll(filepath.Join(l.volume, "lost+found"), 0o700))
	path, walDir := filepath.Join(root, "data"), ""
	switch layout {
	case "plain":
	case "--wal-dir":
		walDir = l.volume
	default:
		l.link = filepath.Join(path, layout)
		must(t, errors.Join(os.MkdirAll(filepath.Dir(l.link), 0o700), os.Symlink(l.volume, l.link)))
	}
	onVolume := func(path string) bool { return within(path, l.volume) || l.link != "" && within(path, l.link) }
	segmentSize := wal.SegmentSizeBytes
	wal.SegmentSizeBytes = 16 << 10
	files.Hook = func(_ files.Op, path, to string) error {
		if to != "" && onVolume(path) != onVolume(to) {
			return unix.EXDEV
		}
		return l.fail()
	}
	var err error
	l.Dir, err = Open(path, walDir)
	must(t, err)
	t.Cleanup(func() { files.Hook, wal.SegmentSizeBytes, _ = nil, segmentSize, l.Close() })
	return l
}

// withOldData gives it member 0xa, whose WAL has two segments, and a promise.
func (l *laidOut) withOldData() *laidOut {
	must(l.t, l.Dir.install(0xa, record, smallDatabase))
	appendUncommitted(l.t, l.Dir, &pb.InternalRaftRequest{Put: &pb.PutRequest{Key: []byte("k"), Value: make([]byte, 160<<10)}})
	expect(l.t, l.Dir, model.Intact)
	must(l.t, l.SavePromise(promise))
	return l
}

// failAt fails the nth file operation, as a disk that is full for a moment does.
func (l *laidOut) failAt(n int) (reached *bool) {
	reached = new(false)
	l.fail = func() error {
		if n--; n == -1 {
			*reached = true
			return unix.ENOSPC
		}
		return nil
	}
	return reached
}

func (l *laidOut) restart() {
	l.t.Helper()
	l.fail = func() error { return nil }
	must(l.t, l.Close())
	var err error
	l.Dir, err = Open(l.path, l.dedicatedWAL)
	must(l.t, err)
}

func (l *laidOut) finished() model.Contents {
	l.t.Helper()
	l.restart()
	must(l.t, l.FinishInstall())
	contents, err := l.Inspect()
	must(l.t, err)
	if target, _ := os.Readlink(l.link); l.link != "" && target != l.volume || !exists(filepath.Join(l.volume, "lost+found")) {
		l.t.Fatal("the link or lost+found is gone")
	}
	return contents
}

func isOld(c model.Contents) bool {
	return c.Disk == model.Intact && c.ID == 0xa && c.Position.Index == 2 && c.Record.Generation.Number == 1
}

func (l *laidOut) expectOldDataAside() {
	l.t.Helper()
	list := l.ListAside()
	if len(list) != 1 {
		l.t.Fatalf("set aside: %+v", list)
	}
	kept, err := Open(list[0].Path, "")
	must(l.t, err)
	defer kept.Close()
	if got := expect(l.t, kept, model.Intact); !isOld(got) {
		l.t.Fatalf("what was set aside is %+v", got)
	}
}

func (l *laidOut) install() error { return l.Dir.install(0xb, child, smallDatabase) }

// smallDatabase lacks the many empty pages that bbolt adds.
func smallDatabase(path string) error {
	return errors.Join(beginGeneration(path, voters), os.Truncate(path, 16*int64(os.Getpagesize())))
}

// atEachStep runs a test once for each file operation that it reaches, and fails that one.
func atEachStep(t *testing.T, layout string, act func(*laidOut) error, check func(*laidOut, error)) {
	t.Helper()
	reached := new(true)
	for n := 0; *reached && !t.Failed(); n++ {
		reached = new(false)
		t.Run(layout, func(t *testing.T) {
			l := layOut(t, layout).withOldData()
			reached = l.failAt(n)
			err := act(l)
			if !*reached {
				must(t, err)
			}
			check(l, err)
		})
	}
}

func TestAnInstallThatFailsAtAnyStepLeavesTheOldDataOrFinishes(t *testing.T) {
	for _, layout := range layouts {
		atEachStep(t, layout, (*laidOut).install, func(l *laidOut, err error) {
			if got := l.finished(); !l.oldOrNew(got, err == nil) {
				l.t.Fatalf("after %v it holds %+v", err, got)
			}
		})
	}
}

func TestAReplayWaitsForItsVolume(t *testing.T) {
	l := layOut(t, "--wal-dir").withOldData()
	l.fail = func() error {
		if l.checkNoIntent() != nil {
			return unix.EIO
		}
		return nil
	}
	if l.install() == nil {
		t.Fatal("the install did not fail")
	}
	l.restart()
	must(t, errors.Join(os.Rename(l.volume, l.volume+".away"), os.Mkdir(l.volume, 0o700)))
	if err := l.FinishInstall(); err == nil || !strings.Contains(err.Error(), l.volume) {
		t.Fatalf("without its volume, the replay gives %v", err)
	}
	if _, err := l.Inspect(); err == nil {
		t.Fatal("a directory was judged in the middle of a move")
	}
	must(t, errors.Join(os.Remove(l.volume), os.Rename(l.volume+".away", l.volume)))
	if got := l.finished(); got.ID != 0xb {
		t.Fatalf("it holds %+v", got)
	}
	l.expectOldDataAside()
}

func TestAnInstallThatAReleaseBeganWithoutAnIntentFinishes(t *testing.T) {
	for _, layout := range layouts {
		t.Run(layout, func(t *testing.T) {
			l := layOut(t, layout).withOldData()
			next := filepath.Join(l.path, "autoetcd", "next")
			must(t, l.prepare(next, 0xb, child, smallDatabase))
			must(t, writeDocument(filepath.Join(next, promiseFile), promise))
			if layout == "--wal-dir" {
				must(t, moveFiles(l.wal(), walPath(l.member()), func(name string) bool { return isSegment(name) && sequenceOf(name) == 0 }))
			}
			if got := l.finished(); got.Disk != model.Intact || got.ID != 0xb || got.Promise != nil {
				t.Fatalf("it holds %+v", got)
			}
			l.expectOldDataAside()
		})
	}
}

func TestDataThatArrivesAfterTheInspectionIsLeftAlone(t *testing.T) {
	for name, act := range map[string]func(l *laidOut, arrive func()) error{
		"set aside": func(l *laidOut, arrive func()) error { arrive(); return l.SetAside("because") },
		"promise":   func(l *laidOut, arrive func()) error { arrive(); return l.SavePromise(promise) },
		"record":    func(l *laidOut, arrive func()) error { arrive(); return l.SaveRecord(model.Record{Left: true}) },
		"start":     func(l *laidOut, arrive func()) error { arrive(); return l.PlaceWAL() },
		"install": func(l *laidOut, arrive func()) error {
			return l.Dir.install(0xb, child, func(path string) error { arrive(); return beginGeneration(path, voters) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			other := layOut(t, "plain").withOldData()
			l := layOut(t, "plain")
			expect(t, l.Dir, model.Blank)
			if err := act(l, func() { must(t, os.Rename(other.member(), l.member())) }); !errors.Is(err, ErrChanged) {
				t.Errorf("got %v", err)
			}
			if got := l.finished(); !isOld(got) || got.Promise != nil {
				t.Errorf("it holds %+v", got)
			}
		})
	}
}
