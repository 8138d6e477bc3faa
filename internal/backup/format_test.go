package backup

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"filippo.io/age"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/model"
)

func newKey(t tester) string {
	identity, err := age.GenerateX25519Identity()
	must(t, err)
	return identity.String()
}

func writeKeys(t tester, lines ...string) string {
	path := filepath.Join(tempDir(t), "key")
	must(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600))
	return path
}

func sample(t tester, k keys) []byte {
	var out bytes.Buffer
	must(t, k.encode(&out, header{Name: "name"}, func(w *frameWriter) error {
		return errors.Join(w.change(dbfile.Change{Revision: 2, Data: []byte("data")}), w.leasesAndAuth(dbfile.LeasesAndAuth{"l1": "x"}, dbfile.LeasesAndAuth{"u2": "y"}))
	}))
	return out.Bytes()
}

func ignore(frame) error { return nil }

func TestEveryChangedOrMissingByteIsNoticed(t *testing.T) {
	t.Parallel()
	secret, err := readKeys(writeKeys(t, newKey(t)))
	must(t, err)
	for _, k := range []keys{{}, secret} {
		whole := sample(t, k)
		_, err := k.decode(iotest.OneByteReader(bytes.NewReader(whole)), "name", ignore)
		must(t, err)
		for i := range whole {
			altered := slices.Clone(whole)
			altered[i] ^= 2
			for _, content := range [][]byte{altered, whole[:i]} {
				_, err := k.decode(bytes.NewReader(content), "name", ignore)
				if newer := bytes.HasPrefix(content, []byte("autoetcd-backup 3")); err == nil || !newer && !errors.Is(err, errDamaged) {
					t.Fatalf("at byte %d of %d: %v", i, len(content), err)
				}
			}
			// A broken connection is no reason to give up on the object.
			broken := io.MultiReader(bytes.NewReader(whole[:i]), iotest.ErrReader(io.ErrUnexpectedEOF))
			if _, err := k.decode(broken, "name", ignore); err == nil || lost(err) {
				t.Fatalf("a read error at byte %d gave: %v", i, err)
			}
		}
	}
}

func FuzzObject(f *testing.F) {
	f.Add(sample(f, keys{}))
	f.Add([]byte("H\x0f{\"name\":\"name\"}P\x03\x02\x00xS\x04\x02l1yU\x02l1B\x01z"))
	f.Fuzz(func(t *testing.T, data []byte) {
		// Sealing the data as well takes the fuzzer past the checksum, to the frames.
		var sealed bytes.Buffer
		must(t, keys{}.seal(&sealed, firstVersion, func(w io.Writer) error { _, err := w.Write(data); return err }))
		for _, content := range [][]byte{data, sealed.Bytes()} {
			_, err := keys{}.decode(bytes.NewReader(content), "name", func(f frame) error {
				if f.change.Revision < 0 || f.change.Sub < 0 {
					t.Fatalf("decoded %+v", f)
				}
				return nil
			})
			if err != nil && !errors.Is(err, errDamaged) && !errors.Is(err, errKey) && !strings.Contains(err.Error(), "newer autoetcd") {
				t.Fatalf("an error that does not name the cause: %v", err)
			}
		}
		a := (&Repository{}).archiveOf(first)
		if o, ok := a.parse(a.dir + snapshotsDir + string(data)); ok && !o.snapshot {
			t.Fatalf("took %q for a segment", o.name)
		}
	})
}

// testdata/v1 is as version 1 wrote it, and must never be written again. Its
// last segment is encrypted, with a key that guards nothing else.
func TestVersion1StillRestores(t *testing.T) {
	t.Parallel()
	dir, err := filepath.Abs("testdata/v1")
	must(t, err)
	b := openBed(t, dir, "testdata/v1.key")
	if g, err := b.Read(ctx); err != nil || g.Lineage != first.Lineage || b.StoreID() == "" {
		t.Fatalf("the witness says %v, %v", g, err)
	}
	b.expect(t, Target{Revision: 3}, 3, keyspace{"a": {"1", 2, 2, 1, 0}, "b": {"2", 3, 3, 1, 0}})
	latest := b.expect(t, Target{}, 5, keyspace{"a": {"3", 2, 4, 2, 7}})
	if !slices.Equal(latest.users, []string{"ann"}) {
		t.Fatalf("the users are %v", latest.users)
	}
	_, err = b.verify(t)
	must(t, err)
}

func TestNewerFormatsAreRefusedByName(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	_, _, objects := story(t, b)
	replace(t, b.path(objects[3]), []byte("autoetcd-backup 3 other\n"+strings.Repeat("?", 99)))
	b.refuse(t, Target{}, "newer autoetcd (format 3)")
	must(t, os.WriteFile(filepath.Join(b.dir, witnessName), []byte(`{"version": 3, "sha256": []}`), 0o600))
	_, err := b.Read(ctx)
	expectError(t, err, "newer autoetcd (format 3)")
}

func TestKeys(t *testing.T) {
	t.Parallel()
	dir, old, next := t.TempDir(), newKey(t), newKey(t)
	e, _, _ := story(t, openBed(t, dir, writeKeys(t, "\ufeff# a comment\r", "# an old Mac\r  "+strings.ToLower(old)+" # another\r")))
	openBed(t, dir, "").refuse(t, Target{}, "is encrypted; pass its key with --backup-key")
	openBed(t, dir, writeKeys(t, next)).refuse(t, Target{}, "encrypted with another key")
	if heads, err := openBed(t, dir, "").Heads(ctx); err != nil || heads[0].Position.Revision != 7 {
		t.Fatalf("without the key, the heads are %v, %v", heads, err)
	}

	both := openBed(t, dir, writeKeys(t, next, old))
	e.put(t, "key", "rotated")
	c := both.manualRun(t, e)
	c.ship(t)
	both.expect(t, Target{}, 8, e.keys(t))
	c.snapshot(t)
	openBed(t, dir, writeKeys(t, next)).expect(t, Target{}, 8, e.keys(t))

	_, err := readKeys(writeKeys(t, "# nothing"))
	expectError(t, err, "holds no key")
	_, err = readKeys(writeKeys(t, old, next[:40]))
	if expectError(t, err, "line 2"); strings.Contains(err.Error(), next[20:40]) {
		t.Fatalf("the error shows the secret: %v", err)
	}
}

func TestWitness(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	if g, err := b.Read(ctx); g != nil || err != nil || b.StoreID() != "" {
		t.Fatalf("an empty store says %v, %v", g, err)
	}
	peer, apart := openBed(t, b.dir, ""), newBed(t)
	must(t, errors.Join(b.Create(ctx, first), peer.Create(ctx, second), apart.Create(ctx, first)))
	if g, err := peer.Read(ctx); err != nil || g.Number != 1 || peer.StoreID() != b.StoreID() || apart.StoreID() == b.StoreID() {
		t.Fatalf("it says %v, %v, with the IDs %s, %s and %s", g, err, b.StoreID(), peer.StoreID(), apart.StoreID())
	}
	expectError(t, b.Create(ctx, model.Generation{Lineage: "other"}), "another lineage")
	peer.cluster = "other"
	_, err := peer.Read(ctx)
	expectError(t, err, `cluster "default", not "other"`)
	path := filepath.Join(b.dir, witnessName)
	replace(t, path, bytes.Replace(readFile(t, path), []byte(first.Lineage+`"`), []byte(`abd"`), 1))
	_, err = b.Read(ctx)
	expectError(t, err, "is damaged")
}
