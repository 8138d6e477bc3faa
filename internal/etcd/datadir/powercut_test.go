package datadir

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/sys/files/powercut"
)

// cutPower restarts the directory in each state that a power cut during act could
// leave. sound judges what it then holds, knowing whether act had returned.
func (l *laidOut) cutPower(act func() error, sound func(got model.Contents, finished bool) bool) {
	l.t.Helper()
	powercut.Run(l.t, filepath.Dir(l.volume), act, func(t *testing.T, finished bool) {
		l.t = t
		if got := l.finished(); !sound(got, finished) {
			t.Fatalf("it holds %+v, with %+v set aside", got, l.ListAside())
		}
	})
}

func inEachLayout(t *testing.T, test func(l *laidOut)) {
	for _, layout := range layouts {
		t.Run(layout, func(t *testing.T) { test(layOut(t, layout)) })
	}
}

func (l *laidOut) blankWithPromise() *laidOut {
	expect(l.t, l.Dir, model.Blank)
	must(l.t, l.SavePromise(promise))
	return l
}

// oldOrNew allows the old data with its promise, or the new data without it and the old set aside.
func (l *laidOut) oldOrNew(got model.Contents, finished bool) bool {
	if isOld(got) {
		return !finished && got.Promise != nil && len(l.ListAside()) == 0
	}
	l.expectOldDataAside()
	return isNew(got)
}

func isNew(c model.Contents) bool {
	return c.Disk == model.Intact && c.ID == 0xb && c.Record.Generation.Number == 2 && c.Promise == nil
}

func smallSnapshot(t *testing.T) []byte {
	path := filepath.Join(powercut.TempDir(t), "db")
	must(t, smallDatabase(path))
	must(t, dbfile.AppendHash(path))
	snapshot, err := os.ReadFile(path)
	must(t, err)
	return snapshot
}

func TestAnInstallSurvivesAPowerCut(t *testing.T) {
	inEachLayout(t, func(l *laidOut) { l.withOldData().cutPower(l.install, l.oldOrNew) })
}

func TestANewClusterSurvivesAPowerCut(t *testing.T) {
	inEachLayout(t, func(l *laidOut) {
		l.blankWithPromise().cutPower(l.install, func(got model.Contents, finished bool) bool {
			return (isNew(got) || !finished && got.Disk == model.Blank && got.Promise != nil) && len(l.ListAside()) == 0
		})
	})
}

func TestACopySurvivesAPowerCut(t *testing.T) {
	snapshot := smallSnapshot(t)
	l := layOut(t, "plain").withOldData()
	l.cutPower(func() error { return l.Copy(0xb, bytes.NewReader(snapshot), child) }, func(got model.Contents, finished bool) bool {
		info, err := os.Stat(l.Database())
		return l.oldOrNew(got, finished) && err == nil && (isOld(got) || info.Size() == int64(len(snapshot)-sha256.Size))
	})
}

func TestARebuildSurvivesAPowerCut(t *testing.T) {
	l := layOut(t, "plain").withOldData()
	l.cutPower(func() error { return l.Rebuild(0xb, voters, child, l.FromDisk, 0) }, func(got model.Contents, finished bool) bool {
		return l.oldOrNew(got, finished) && (isOld(got) || got.Position.Revision == 2+model.RevisionJump)
	})
}

func TestSettingAsideSurvivesAPowerCut(t *testing.T) {
	inEachLayout(t, func(l *laidOut) {
		l.withOldData().cutPower(func() error { return l.SetAside("because") }, func(got model.Contents, finished bool) bool {
			if isOld(got) {
				return !finished && len(l.ListAside()) == 0
			}
			l.expectOldDataAside()
			return got.Disk == model.Blank && got.Promise != nil
		})
	})
}

func TestAHalfDeletedCopyIsNeverListedAsWhole(t *testing.T) {
	l := layOut(t, "plain").withOldData()
	must(t, l.install())
	l.cutPower(func() error { return l.DeleteAside(l.ListAside()[0].Name) }, func(got model.Contents, finished bool) bool {
		list := l.ListAside()
		if len(list) == 1 && list[0].Reason != "partly deleted" {
			l.expectOldDataAside()
		}
		return isNew(got) && (len(list) == 0 || !finished)
	})
}

func TestAKeptSnapshotSurvivesAPowerCut(t *testing.T) {
	snapshot := smallSnapshot(t)
	l := layOut(t, "plain")
	l.cutPower(func() error { return l.KeepSnapshot(bytes.NewReader(snapshot), "because") }, func(_ model.Contents, finished bool) bool {
		list := l.ListAside()
		if len(list) == 0 {
			return !finished
		}
		kept, _ := os.ReadFile(filepath.Join(list[0].Path, snapshotFile))
		return len(list) == 1 && list[0].Reason == "because" && bytes.Equal(kept, snapshot)
	})
}

func TestAPromiseSurvivesAPowerCut(t *testing.T) {
	inEachLayout(t, func(l *laidOut) {
		expect(l.t, l.Dir, model.Blank)
		l.cutPower(func() error { return l.SavePromise(promise) }, func(got model.Contents, finished bool) bool {
			return reflect.DeepEqual(got.Promise, &promise) || !finished && got.Promise == nil
		})
	})
}

func TestADroppedPromiseDoesNotReturnAfterAPowerCut(t *testing.T) {
	inEachLayout(t, func(l *laidOut) {
		l.withOldData().cutPower(l.DropPromise, func(got model.Contents, finished bool) bool {
			return isOld(got) && (got.Promise == nil || !finished)
		})
	})
}

func TestARecordSurvivesAPowerCut(t *testing.T) {
	later := record
	later.Retired = []model.ID{7}
	inEachLayout(t, func(l *laidOut) {
		l.withOldData().cutPower(func() error { return l.SaveRecord(later) }, func(got model.Contents, finished bool) bool {
			return isOld(got) && (reflect.DeepEqual(got.Record, later) || !finished && reflect.DeepEqual(got.Record, record))
		})
	})
}

func TestTheDecisionsSurviveAPowerCut(t *testing.T) {
	l := layOut(t, "plain")
	must(t, l.SaveDecisions(make([]model.Decision, 1)))
	l.cutPower(func() error { return l.SaveDecisions(make([]model.Decision, 2)) }, func(_ model.Contents, finished bool) bool {
		saved, err := l.Decisions()
		return err == nil && (len(saved) == 2 || !finished && len(saved) == 1)
	})
}

func TestAnUploadSurvivesAPowerCut(t *testing.T) {
	snapshot := smallSnapshot(t)
	sum := fmt.Sprintf("%x", sha256.Sum256(snapshot))
	for _, action := range []string{"receive", "drop one", "drop all"} {
		t.Run(action, func(t *testing.T) {
			l := layOut(t, "plain")
			act := func() error { _, err := l.ReceiveUpload(bytes.NewReader(snapshot)); return err }
			if action != "receive" {
				must(t, act())
				act = map[string]func() error{"drop one": func() error { return l.DropUpload(sum) }, "drop all": l.DropUploads}[action]
			}
			l.cutPower(act, func(_ model.Contents, finished bool) bool {
				if l.HasUpload(sum) {
					must(l.t, l.FromUpload(sum)(filepath.Join(l.volume, "db")))
				}
				return !finished || l.HasUpload(sum) == (action == "receive")
			})
		})
	}
}

func TestAMoveToWALDirSurvivesAPowerCut(t *testing.T) {
	for _, strays := range []int{0, 1} {
		t.Run(fmt.Sprintf("%d stray WALs", strays), func(t *testing.T) {
			l := layOut(t, "plain").withOldData()
			if strays > 0 {
				other := filepath.Join(l.volume, "other")
				must(t, createWAL(other, database{index: 1, term: 1}, 0xee, 0xee))
				for _, name := range segmentsIn(t, other) {
					must(t, os.Rename(filepath.Join(other, name), filepath.Join(l.volume, name)))
				}
			}
			l.dedicatedWAL = l.volume
			expect(t, l.Dir, model.Intact)
			l.cutPower(l.PlaceWAL, func(got model.Contents, finished bool) bool {
				if !finished {
					must(l.t, l.PlaceWAL())
				}
				log, err := readWAL(l.volume)
				return isOld(got) && err == nil && log.lastIndex == 2 && len(l.ListAside()) == strays && len(segmentsIn(l.t, walPath(l.member()))) == 0
			})
		})
	}
}

func segmentsIn(t *testing.T, walDir string) []string {
	segments, err := walSegments(walDir)
	must(t, err)
	return segments
}

func TestAdoptionSurvivesAPowerCut(t *testing.T) {
	for _, layout := range []string{"plain", "--wal-dir"} {
		t.Run(layout, func(t *testing.T) {
			l := layOut(t, "plain")
			if layout == "--wal-dir" {
				l.dedicatedWAL = filepath.Join(l.volume, "wal")
			}
			writeOldDirectory(t, l.Dir, changeEntry(raftpb.ConfChangeAddNode, 1, "a", false), v2Entry("PUT", "/1/key"), putEntry(), v2Entry("DELETE", "/1/key"))
			original := etcdFilesIn(t, l.Database(), l.wal())
			l.cutPower(func() error { return l.Adopt("default") }, func(got model.Contents, finished bool) bool {
				must(l.t, l.Adopt("default"))
				data, err := l.readStock(false)
				must(l.t, err)
				converted := describeMembers(data.db.members) == "1@a" && data.lastIndex == 4 &&
					!slices.ContainsFunc(data.entries, func(e *raftpb.Entry) bool { return strings.Contains(string(e.GetData()), "/1/key") })
				list := l.ListAside()
				if len(list) != 1 || !converted || finished && got.Stock.Pending {
					return false
				}
				kept := filepath.Join(list[0].Path, "member")
				return reflect.DeepEqual(etcdFilesIn(l.t, dbPath(kept), walPath(kept)), original)
			})
		})
	}
}

// etcdFilesIn returns the checksums of a database and its WAL.
func etcdFilesIn(t *testing.T, db, walDir string) (sums [][]byte) {
	paths := []string{db}
	for _, name := range segmentsIn(t, walDir) {
		paths = append(paths, filepath.Join(walDir, name))
	}
	for _, path := range paths {
		sum, err := checksumOf(path)
		must(t, err)
		sums = append(sums, sum)
	}
	return sums
}
