package store

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestDirectory(t *testing.T) {
	conform(t, func(t *testing.T) Store { return open(t, "file://"+t.TempDir()+"/not yet/made") })
}

func TestBrokenDirectoryIsNotEmpty(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/file", nil, 0o600))
	wantBroken(t, open(t, "file://"+dir+"/file"), "must name a directory")
	must(t, os.Symlink("unmounted", dir+"/link"))
	wantBroken(t, open(t, "file://"+dir+"/link"), "link to nothing")
	if os.Geteuid() != 0 {
		must(t, os.Mkdir(dir+"/locked", 0))
		wantBroken(t, open(t, "file://"+dir+"/locked"), "read and write")
	}
}

func TestDirectoryKeepsItselfTidy(t *testing.T) {
	dir := t.TempDir()
	s := open(t, "file://"+dir)
	for _, name := range []string{".incoming/abandoned", ".incoming/busy", "lost+found/1", "hollow/.nfs01"} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	must(t, os.Chtimes(dir+"/.incoming/abandoned", time.Time{}, time.Now().Add(-2*abandonedAfter)))
	put(t, s, "a/b/c")
	must(t, s.Delete(t.Context(), "a/b/c"))

	if dirs, err := s.Dirs(t.Context(), ""); dirs != nil || err != nil || list(t, s, "", "") != nil {
		t.Errorf("got %v, %v and %v", dirs, err, list(t, s, "", ""))
	}
	left, err := filepath.Glob(dir + "/*/*")
	if !slices.Equal(left, []string{dir + "/.incoming/busy", dir + "/hollow/.nfs01", dir + "/lost+found/1"}) {
		t.Errorf("left %v, %v", left, err)
	}
}
