package roster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// The bubble's clock stands still during a read, so a slow machine cannot outlast readTimeout.
func TestFileFollowsEditsAndKeepsTheLastGoodRoster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "peers")
		write := func(text string) error { return os.WriteFile(path, []byte(text), 0o600) }
		if _, err := OpenFile(path, 1); err == nil {
			t.Fatal("opened a missing file")
		}
		if err := write("a"); err != nil {
			t.Fatal(err)
		}
		f, err := OpenFile(path, 1)
		if err != nil {
			t.Fatal(err)
		}
		after := func(change error, want, wantErr string) {
			t.Helper()
			if change != nil {
				t.Fatal(change)
			}
			r, err := f.Roster()
			got := strings.Join(r.Addresses(), " ")
			if got != want || (err == nil) != (wantErr == "") || err != nil && !strings.Contains(err.Error(), wantErr) {
				t.Errorf("got %q, %v; want %q, %q", got, err, want, wantErr)
			}
		}
		after(write("b"), "b:1", "")
		after(write("b\nb"), "b:1", path+": line 2")
		after(write(""), "b:1", "names no host")
		after(write(strings.Repeat("c,", MaxBytes)), "b:1", "longer than")
		after(write("b"), "b:1", "")
		after(os.Remove(path), "b:1", "no such file")
		after(os.Mkdir(path, 0o700), "b:1", "not a regular file")
		after(os.Remove(path), "b:1", "no such file")
		after(write("c\nb"), "b:1 c:1", "")
	})
}

func TestFileOutlastsAHungMount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := make(chan string)
		f := &File{defaultPort: 1, good: New(Host{Address: "a:1"}), read: func(string) (string, error) { return <-disk, nil }}
		start := time.Now()
		for range 10 {
			if r, _ := f.Roster(); len(r.Hosts) != 1 {
				t.Fatalf("got %v", r)
			}
		}
		if waited := time.Since(start); waited != readTimeout {
			t.Errorf("ten calls waited %v in all", waited)
		}
		disk <- "a,b"
		synctest.Wait()
		close(disk)
		r, _ := f.Roster()
		if _, ok := r.Find("b:1"); !ok {
			t.Errorf("the late read was lost: %v", r)
		}
	})
}
