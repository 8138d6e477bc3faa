package datadir

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"golang.org/x/sys/unix"

	"github.com/autoetcd/autoetcd/internal/model"
)

func TestADanglingLinkIsNeitherBlankNorDamaged(t *testing.T) {
	for _, layout := range layouts[2:] {
		t.Run(layout, func(t *testing.T) {
			l := layOut(t, layout).withOldData()
			must(t, os.Rename(l.volume, l.volume+".away"))
			_, inspectErr := l.Inspect()
			for _, err := range []error{inspectErr, l.FinishInstall(), l.install(), l.SetAside("because"), l.SaveRecord(record)} {
				if err == nil || !strings.Contains(err.Error(), l.link+" is a link") {
					t.Errorf("got %v", err)
				}
			}
			must(t, os.Rename(l.volume+".away", l.volume))
			if got := l.finished(); !isOld(got) {
				t.Errorf("it holds %+v", got)
			}
		})
	}
}

func TestOfTwoWALsTheDatabasesOwnIsUsed(t *testing.T) {
	t.Run("a restored directory beside an old --wal-dir", func(t *testing.T) {
		restored := layOut(t, "plain")
		must(t, restored.Dir.install(0xa, record, smallDatabase))
		l := layOut(t, "--wal-dir").withOldData()
		must(t, errors.Join(os.RemoveAll(l.member()), os.Rename(restored.member(), l.member())))
		if got := l.finished(); got.Disk != model.Intact || got.Position.Index != 1 {
			t.Fatalf("it holds %+v", got)
		}
		must(t, l.PlaceWAL())
		placed, err := readWAL(l.volume)
		must(t, err)
		kept, err := readWAL(filepath.Join(l.ListAside()[0].Path, "wal"))
		if err != nil || placed.lastIndex != 1 || kept.lastIndex != 2 {
			t.Errorf("the WAL ends at %d, and the one set aside at %d: %v", placed.lastIndex, kept.lastIndex, err)
		}
	})
	t.Run("an old copy left in member/wal", func(t *testing.T) {
		stale := layOut(t, "plain")
		must(t, stale.Dir.install(0xa, record, smallDatabase))
		appendUncommitted(t, stale.Dir, &pb.InternalRaftRequest{})
		l := layOut(t, "--wal-dir").withOldData()
		must(t, copyFiles(stale.wal(), walPath(l.member()), isSegment))
		l.finished()
		must(t, l.PlaceWAL())
		if segments, _ := walSegments(l.volume); len(segments) != 2 || len(l.ListAside()) > 0 {
			t.Errorf("--wal-dir holds %v", segments)
		}
		must(t, l.SetAside("because"))
		l.expectOldDataAside()
	})
}

func TestAnotherClustersWALIsNamed(t *testing.T) {
	l := layOut(t, "--wal-dir").withOldData()
	foreign := filepath.Join(t.TempDir(), "wal")
	must(t, createWAL(foreign, database{index: 1, term: 1}, 0xf, 0xcf))
	must(t, errors.Join(removeFiles(l.volume, isWAL), copyFiles(foreign, l.volume, isWAL)))
	if _, err := l.Inspect(); err == nil || !strings.Contains(err.Error(), "the WAL in "+l.volume) {
		t.Errorf("got %v", err)
	}
}

func TestVanishedTellsEtcdsOwnChangesFromOthers(t *testing.T) {
	replace := func(path string) error {
		return errors.Join(copyFile(path, path+".new"), os.Rename(path+".new", path))
	}
	segment := func(d *Dir, sequence string) string {
		return filepath.Join(d.wal(), "000000000000000"+sequence+"-0000000000000000.wal")
	}
	for name, test := range map[string]struct {
		change   func(*testing.T, *Dir) error
		vanished bool
	}{
		"a defrag": {change: func(t *testing.T, d *Dir) error {
			must(t, replace(d.Database()))
			f, err := os.Open(d.Database())
			must(t, err)
			t.Cleanup(func() { _ = f.Close() })
			return unix.Flock(int(f.Fd()), unix.LOCK_EX)
		}},
		"a cut and a purge": {change: func(_ *testing.T, d *Dir) error {
			return errors.Join(writeBytes(segment(d, "1"), nil), os.Remove(segment(d, "0")))
		}},
		"an error": {change: func(_ *testing.T, d *Dir) error {
			return errors.Join(os.RemoveAll(d.snap()), os.Symlink("snap", d.snap()))
		}},
		"deleted":          {func(_ *testing.T, d *Dir) error { return os.RemoveAll(d.path) }, true},
		"another database": {func(_ *testing.T, d *Dir) error { return replace(d.Database()) }, true},
		"another WAL":      {func(_ *testing.T, d *Dir) error { return replace(segment(d, "0")) }, true},
		"another member": {func(t *testing.T, d *Dir) error {
			return errors.Join(os.Rename(d.member(), d.member()+".hidden"), os.Rename(layOut(t, "plain").withOldData().member(), d.member()))
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			l := layOut(t, "plain")
			must(t, errors.Join(l.install(), l.PlaceWAL(), test.change(t, l.Dir)))
			synctest.Test(t, func(t *testing.T) {
				l.Vanished()
				time.Sleep(2 * reopenTimeout)
				if got := l.Vanished(); got != test.vanished {
					t.Errorf("vanished is %t", got)
				}
			})
		})
	}
}

func TestARecordCreatesNoMemberDirectory(t *testing.T) {
	l := layOut(t, "plain").withOldData()
	must(t, os.RemoveAll(l.member()))
	if err := l.SaveRecord(record); !errors.Is(err, ErrChanged) || exists(l.member()) {
		t.Errorf("got %v", err)
	}
	expect(t, l.Dir, model.Blank)
	must(t, l.SaveRecord(model.Record{Left: true}))
	expect(t, l.Dir, model.Retired)
}

func TestSetAsideDataIsKeptAndDeletedByName(t *testing.T) {
	l := layOut(t, "member").withOldData()
	snapshot := snapshotOf(t, l.Dir)
	if l.KeepSnapshot(bytes.NewReader(snapshot[1:]), "cut") == nil {
		t.Error("a bad snapshot was kept")
	}
	must(t, l.KeepSnapshot(bytes.NewReader(snapshot), "last copy"))
	list := l.ListAside()
	room, err := l.Room()
	if err != nil || len(list) != 1 || room.Aside != int64(len(snapshot)) {
		t.Fatalf("it lists %+v, with %+v: %v", list, room, err)
	}
	for _, name := range []string{"", ".", "..", "../../snap", list[0].Path} {
		if err := l.DeleteAside(name); !errors.Is(err, ErrNoSuchAside) {
			t.Errorf("deleting %q gives %v", name, err)
		}
	}
	l.failAt(1)
	if l.DeleteAside(list[0].Name) == nil || l.ListAside()[0].Reason != "partly deleted" {
		t.Fatalf("after a failure it lists %+v", l.ListAside())
	}
	l.restart()
	must(t, l.DeleteAside(l.ListAside()[0].Name))
	if room, _ := l.Room(); room.Aside != 0 || len(l.ListAside()) > 0 || !isOld(l.finished()) {
		t.Errorf("it lists %+v", l.ListAside())
	}
}

func TestWhatFits(t *testing.T) {
	const mb = 1_000_000
	segment := wal.SegmentSizeBytes
	home := volume{device: 1, free: 300 * mb}
	atHome := part{volume: home, bytes: 70 * mb}
	away := func(free int64) part {
		return part{volume: volume{device: 2, free: free}, bytes: 70 * mb, copied: true}
	}
	for name, test := range map[string]struct {
		usage
		want int64
	}{
		"one volume":                 {usage{home, atHome, atHome}, 300*mb - segment},
		"the old WAL comes home":     {usage{home, atHome, away(0)}, 230*mb - segment},
		"the database is elsewhere":  {usage{home, away(10 * mb), atHome}, 80 * mb},
		"the WAL is on a bind mount": {usage{home, atHome, part{home, 70 * mb, true}}, 300*mb - 2*segment},
	} {
		if got := test.fits(); got != test.want-smallFiles {
			t.Errorf("%s: %d bytes fit, want %d", name, got, test.want-smallFiles)
		}
	}
	if got := (usage{home, atHome, part{volume: volume{device: 2, free: 10 * mb}}}).fits(); got >= 0 {
		t.Errorf("%d bytes fit with no room for the WAL", got)
	}
}
