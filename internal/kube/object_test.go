package kube

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
)

func TestUpdatesOfASecretLoseNothing(t *testing.T) {
	const writers = 8
	s := serveObject(t, `{"kind":"Secret","metadata":{"labels":{"owner":"helm"}},"future":"field"}`)
	var wg sync.WaitGroup
	for i := range writers {
		wg.Go(func() {
			err := UpdateSecret(t.Context(), "ns/a", func(data map[string][]byte) (map[string][]byte, error) {
				data[fmt.Sprint(i)] = []byte{0xff}
				return data, nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if data, err := ReadSecret(t.Context(), "ns/a"); len(data) != writers || string(data["0"]) != "\xff" {
		t.Errorf("got %v, %v", data, err)
	}
	if kept := fmt.Sprint(s.object); !strings.Contains(kept, "owner:helm") || !strings.Contains(kept, "future:field") {
		t.Errorf("fields are lost: %s", kept)
	}
}

func TestAChangeMayDeclineToWrite(t *testing.T) {
	s := serveObject(t, `{"kind":"Secret","metadata":{}}`)
	for _, want := range []error{nil, errors.New("no")} {
		err := UpdateSecret(t.Context(), "ns/a", func(map[string][]byte) (map[string][]byte, error) { return nil, want })
		if !errors.Is(err, want) || s.writes > 0 {
			t.Errorf("got %v after %d writes, want %v", err, s.writes, want)
		}
	}
}

func TestARefusedUpdateEndsAndQuotesNoData(t *testing.T) {
	for code, want := range map[int]string{409: "keep changing", 422: "immutable", 403: "admission policy"} {
		serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				answer(200, `{"kind":"Secret"}`)(w, r)
			} else {
				answer(code, `{"message":"denied: PRIVATE"}`)(w, r)
			}
		})
		err := UpdateSecret(t.Context(), "ns/a", func(data map[string][]byte) (map[string][]byte, error) { return data, nil })
		if expectError(t, err, "cannot update Secret ns/a", want); strings.Contains(fmt.Sprint(err), "PRIVATE") {
			t.Error(err)
		}
	}
}
