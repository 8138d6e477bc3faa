//go:build system

package store

import (
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

func TestEveryBucketConforms(t *testing.T) {
	for scheme, start := range harness.Buckets {
		t.Run(scheme, func(t *testing.T) {
			server := start(t)
			server.Setenv(t)
			conform(t, func(t *testing.T) Store { return open(t, server.URLOf(t.Name())) })

			t.Run("the server obeys the condition", func(t *testing.T) {
				b := open(t, server.URL).(*bucket)
				put(t, b, "taken")
				if _, err := b.putWhole(t.Context(), "taken", []byte("other"), condition{absent: true}); !errors.Is(err, fs.ErrExist) {
					t.Errorf("got %v", err)
				}
			})
			t.Run("a probe notices another's", func(t *testing.T) {
				ours, theirs := open(t, server.URLOf("shared")), open(t, server.URLOf("shared"))
				expectProbes(t, []Store{ours, ours, theirs, ours, ours}, true, false, true, true, false)
				if names := list(t, ours, "", ""); names != nil || ours.Notes() != nil {
					t.Errorf("it lists %v, and notes %v", names, ours.Notes())
				}
			})
			t.Run("neighbours", func(t *testing.T) {
				put(t, open(t, server.URLOf("prod2")), "a/b")
				testEmpty(t, open(t, server.URLOf("prod")))
			})
			t.Run("missing bucket", func(t *testing.T) {
				s := open(t, strings.Replace(server.URL, harness.BucketName, "missing", 1))
				_, err := s.Dirs(t.Context(), "")
				wantFault(t, "Dirs", err, "does not exist; create it")
				_, err = s.Get(t.Context(), "a")
				wantFault(t, "Get", err, "does not exist; create it")
				wantFault(t, "Create", s.Create(t.Context(), "a", nil), "does not exist; create it")
			})
		})
	}
}
