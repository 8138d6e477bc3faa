package accounts

import (
	"errors"
	"testing"

	v2 "go.etcd.io/etcd/client/v2"
)

func TestALocalUserHasEverySpellingOfItsName(t *testing.T) {
	s := stateWith(t)
	s.nodes[userKey("Kim")] = &v2.Node{Value: "not JSON"}
	for name, want := range map[string]error{
		"ADMIN": ErrDenied, "\tadmin\u00a0": ErrDenied, "ad\u00admin": ErrDenied, "\uff21dmin": ErrDenied,
		"kim": ErrDenied, "\u212aim": ErrDenied,
		"ad min": nil, "admins": nil, "k\u00edm": nil,
	} {
		if err := s.RefuseLocalName(t.Context(), name); !errors.Is(err, want) {
			t.Errorf("%q: want %v, got %v", name, want, err)
		}
	}
}
