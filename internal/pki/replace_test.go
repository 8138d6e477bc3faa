package pki

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"
)

func rotateNow(files Files) (Files, error) { return Rotate(files, time.Now()) }

func TestARotationNeverOverwritesACopyThatHasJustArrived(t *testing.T) {
	dir, versions := t.TempDir(), history(1)
	check(t, WriteDir(dir, versions[0]))
	expectError(t, UpdateDir(dir, func(files Files) (Files, error) {
		check(t, WriteDir(dir, versions[1])) // as cp would, with no lock
		return rotateNow(files)
	}), "changed nothing")
	if !reflect.DeepEqual(must(ReadDir(dir)), versions[1]) || len(must(os.ReadDir(dir))) != len(caFiles) {
		t.Error("the directory does not hold just the copy")
	}
}

func TestARotationWritesThroughLinks(t *testing.T) {
	shared, links := t.TempDir(), t.TempDir()
	check(t, InitDir(shared, time.Now()))
	for _, name := range caFiles {
		check(t, os.Symlink(filepath.Join(shared, name), filepath.Join(links, name)))
	}
	check(t, UpdateDir(links, rotateNow))
	if versions := must(Parse(must(ReadDir(shared)))).Versions(); len(versions) != 2 {
		t.Errorf("the links' targets hold %v", versions)
	}

	check(t, os.RemoveAll(shared))
	expectError(t, WriteDir(links, history(0)[0]), "leads nowhere")
}

func TestAClockThatIsBehindRotatesNothing(t *testing.T) {
	_, err := Rotate(history(0)[0], time.Now().Add(-9*365*day))
	expectError(t, err, "check the clock")
}

func TestADroppedVersionIsNamed(t *testing.T) {
	versions := history(keptVersions)
	for i, files := range versions[1:] {
		var want []string
		if i == keptVersions-1 {
			want = must(Parse(versions[0])).Versions()
		}
		if got := must(Parse(files)).Dropped(versions[i]); !slices.Equal(got, want) {
			t.Errorf("rotation %d drops %v, want %v", i+1, got, want)
		}
	}
}

func TestRefillOnlyAddsWhatIsMissing(t *testing.T) {
	ours, theirs, note := history(0)[0], history(0)[0], Files{"note": []byte("kept")}
	for name, test := range map[string]struct{ present, want Files }{
		"emptied":            {nil, ours},
		"another key":        {note, with(ours, note)},
		"one file blanked":   {with(ours, Files{"ca.key": {}}), ours},
		"whole":              {ours, nil},
		"other CAs":          {theirs, nil},
		"other CAs, in part": {Files{"peer-ca.crt": theirs["peer-ca.crt"]}, nil},
	} {
		if got := must(Parse(ours)).Refill(test.present); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: the wrong %d files", name, len(got))
		}
	}
}

func TestAReplacementMayDropOnlyTheOldestOfAFullSet(t *testing.T) {
	versions := history(keptVersions)
	for i, after := range versions[1:] {
		check(t, CheckReplacement(versions[i], after))
	}
	expectError(t, CheckReplacement(versions[1], versions[0]), "lack version")
	expectError(t, CheckReplacement(versions[0], history(0)[0]), "lack version")
	expectError(t, CheckReplacement(versions[0], with(versions[1], Files{"ca.key": nil})), "do not load")
	expectError(t, CheckReplacement(with(versions[0], Files{"notes": []byte("x")}), versions[1]), "would lose notes")
}

func TestUnrelatedCAsNeverReplaceADirectory(t *testing.T) {
	dir, own := t.TempDir(), history(0)[0]
	check(t, WriteDir(dir, own))
	expectError(t, UpdateDir(dir, func(Files) (Files, error) { return New(time.Now()) }), "lack version")
	if !reflect.DeepEqual(must(ReadDir(dir)), own) {
		t.Error("the directory has changed")
	}
}
