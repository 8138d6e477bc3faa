package datadir

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/sys/files"
)

var (
	voters = []model.Member{
		{ID: 0xa, Name: "a", Address: "10.0.0.1:2380", PeerURLs: []string{"http://10.0.0.1:2380"}},
		{ID: 0xb, Name: "b", Address: "10.0.0.2:2380", PeerURLs: []string{"http://10.0.0.2:02380"}},
	}
	record  = model.Record{Cluster: "default", Generation: model.Generation{ClusterID: 0xc1, Lineage: "l", Number: 1}}
	promise = model.Promise{MemberID: 0xa, Bootstrap: model.Bootstrap{Generation: record.Generation, Participants: []model.Participant{{Member: voters[0]}}}}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, wal string) *Dir {
	t.Helper()
	d, err := Open(filepath.Join(t.TempDir(), "data"), wal)
	must(t, err)
	t.Cleanup(func() { _ = d.Close() })
	return d
}

func withCluster(t testing.TB) *Dir {
	t.Helper()
	d := open(t, "")
	must(t, d.Create(0xa, voters, record))
	return d
}

func expect(t *testing.T, d *Dir, disk model.Disk) model.Contents {
	t.Helper()
	contents, err := d.Inspect()
	must(t, err)
	if contents.Disk != disk {
		t.Fatalf("the disk is %s (%s), want %s", contents.Disk, contents.Damage, disk)
	}
	return contents
}

func snapshotOf(t testing.TB, d *Dir) []byte {
	t.Helper()
	db, err := os.ReadFile(dbPath(d.member()))
	must(t, err)
	sum := sha256.Sum256(db)
	return append(db, sum[:]...)
}

func TestCreatingAClusterClearsThePromise(t *testing.T) {
	d := open(t, "")
	must(t, d.SavePromise(promise))
	if got := expect(t, d, model.Blank).Promise; !reflect.DeepEqual(got, &promise) {
		t.Fatalf("the promise reads back as %+v", got)
	}
	must(t, d.Create(0xa, voters, record))
	got := expect(t, d, model.Intact)
	unstarted := slices.Clone(voters)
	for i := range unstarted {
		unstarted[i].Unstarted = true
	}
	if got.ID != 0xa || got.Promise != nil || !reflect.DeepEqual(got.Members, unstarted) || !reflect.DeepEqual(got.Record, record) {
		t.Errorf("inspected %+v", got)
	}
	must(t, os.RemoveAll(d.member()))
	if expect(t, d, model.Blank).Promise != nil {
		t.Error("a wiped member got its old promise, and so its old ID, back")
	}
}

func TestCopyTakesOnlyAWholeSnapshotThatListsTheMember(t *testing.T) {
	snapshot := snapshotOf(t, withCluster(t))
	d := open(t, "")
	for want, err := range map[string]error{
		"checksum":      d.Copy(0xb, bytes.NewReader(snapshot[:len(snapshot)/2]), record),
		"does not list": d.Copy(0xf, bytes.NewReader(snapshot), record),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	expect(t, d, model.Blank)
	must(t, d.Copy(0xb, bytes.NewReader(snapshot), record))
	if id := expect(t, d, model.Intact).ID; id != 0xb {
		t.Errorf("the copy is member %s", id)
	}
}

func TestHalfADirectoryIsDamagedNotBlank(t *testing.T) {
	for name, harm := range map[string]func(member string) error{
		"no database":        func(m string) error { return os.Remove(dbPath(m)) },
		"no WAL":             func(m string) error { return os.RemoveAll(walPath(m)) },
		"empty database":     func(m string) error { return os.Truncate(dbPath(m), 0) },
		"truncated database": func(m string) error { return os.Truncate(dbPath(m), 8192) },
		"garbled database":   func(m string) error { return os.WriteFile(dbPath(m), bytes.Repeat([]byte("x"), 1<<15), 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			d := withCluster(t)
			must(t, harm(d.member()))
			expect(t, d, model.Damaged)
		})
	}
}

func TestRecordMayBeLostButNotNewer(t *testing.T) {
	d := withCluster(t)
	path := filepath.Join(d.member(), recordFile)
	must(t, os.WriteFile(path, []byte("\x00garbled"), 0o600))
	if got := expect(t, d, model.Intact).Record; !reflect.DeepEqual(got, model.Record{Generation: model.Generation{ClusterID: 0xc1}}) {
		t.Errorf("a garbled record reads as %+v", got)
	}
	must(t, os.WriteFile(path, []byte(`{"version":1,"body":{"cluster":"x","generation":{"cluster_id":"c1","lineage":"l","number":3},"retired":["b"]}}`), 0o600))
	if got := expect(t, d, model.Intact).Record; got.Cluster != "x" || got.Generation.Number != 3 || len(got.Retired) != 1 {
		t.Errorf("a version 1 record reads as %+v", got)
	}
	must(t, os.WriteFile(path, []byte(`{"version":2,"body":[]}`), 0o600))
	if _, err := d.Inspect(); !errors.Is(err, files.ErrNewerFormat) {
		t.Errorf("a newer record gives %v", err)
	}
}

func TestAVersion1PromiseStillBinds(t *testing.T) {
	d := withCluster(t)
	must(t, os.MkdirAll(filepath.Join(d.path, "autoetcd", "next"), 0o700))
	must(t, os.WriteFile(filepath.Join(d.path, "autoetcd", "next", "promise.json"), []byte(`{"version":1,"body":{"offer":"b","attempt":{
		"generation":{"cluster_id":"c2","lineage":"l","number":2},"recovery":{"proposer":"a:1","order":{"id":"9","hosts":["a:1"],"above":1}},
		"seats":[{"id":"b","name":"a","address":"a:1","peer_urls":["http://a:1"]}]},
		"disk":{"generation":{"cluster_id":"c1"},"position":{"term":2,"index":7,"revision":3}}}}`), 0o600))
	got := expect(t, d, model.Intact).Promise
	if got == nil || got.MemberID != 0xb || got.Bootstrap.RequestID() != 9 || got.Bootstrap.String() != "begin generation 2 with a:1" {
		t.Errorf("it reads as %+v", got)
	}
}

func TestAVersion1PauseOpensAndALaterOneIsRefused(t *testing.T) {
	d := open(t, "")
	const body = `,"body":[{"id":"9","from":"2026-01-01T00:00:00Z","until":"2026-01-01T02:00:00Z"}]}`
	must(t, os.MkdirAll(filepath.Dir(d.pauses()), 0o700))
	must(t, os.WriteFile(d.pauses(), []byte(`{"version":1`+body), 0o600))
	if got, err := d.Pauses(); err != nil || len(got) != 1 || got[0].ID != 9 || got[0].Until.Sub(got[0].From).Hours() != 2 {
		t.Errorf("got %+v, %v", got, err)
	}
	must(t, os.WriteFile(d.pauses(), []byte(`{"version":2`+body), 0o600))
	if _, err := d.Pauses(); !errors.Is(err, files.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}

func TestSetAsideKeepsAWholeDirectoryAndOthersFiles(t *testing.T) {
	d := open(t, filepath.Join(t.TempDir(), "wal"))
	notes := filepath.Join(d.path, "notes.txt")
	must(t, os.WriteFile(notes, nil, 0o600))
	must(t, d.Create(0xa, voters, record))
	must(t, d.PlaceWAL())
	if segments, _ := walSegments(d.dedicatedWAL); len(segments) != 1 || d.Vanished() {
		t.Fatalf("--wal-dir holds %v", segments)
	}

	must(t, d.SetAside("because"))
	expect(t, d, model.Blank)
	_, err := os.Stat(notes)
	must(t, err)
	list := d.ListAside()
	if len(list) != 1 || list[0].Reason != "because" || list[0].Bytes == 0 {
		t.Fatalf("set aside: %+v", list)
	}
	kept, err := Open(list[0].Path, "")
	must(t, err)
	defer kept.Close()
	expect(t, kept, model.Intact)
}

func TestASecondUserIsRefused(t *testing.T) {
	if _, err := Open(open(t, "").path, ""); !errors.Is(err, ErrLocked) {
		t.Errorf("got %v", err)
	}
}

func FuzzDocument(f *testing.F) {
	f.Add([]byte(`{"version":1,"body":{"cluster":"x","generation":{"cluster_id":"c1"},"attempt":{"seats":[{}]}}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		path := filepath.Join(t.TempDir(), "document")
		must(t, os.WriteFile(path, text, 0o600))
		_, recordErr := readDocument[model.Record](path)
		_, promiseErr := readDocument[model.Promise](path)
		for _, err := range []error{recordErr, promiseErr} {
			if err != nil && !errors.Is(err, files.ErrNewerFormat) {
				t.Fatalf("only a newer version may be refused: %v", err)
			}
		}
	})
}
