package inventory

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/authpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
)

func withKeys(kvs ...*mvccpb.KeyValue) Inventory {
	holders := Holders{}
	for _, kv := range kvs {
		holders.Note(kv)
	}
	return New(false, nil, nil, holders)
}

func leased(key string, lease int64) *mvccpb.KeyValue {
	return &mvccpb.KeyValue{Key: []byte(key), Lease: lease}
}

func timed(path, year, value string) *mvccpb.KeyValue {
	return &mvccpb.KeyValue{Key: []byte("/autoetcd/v2/nodes" + path), Value: fmt.Appendf(nil, "f{\"v\":1,\"expires\":\"%s-01-01T00:00:00Z\"}\n%s", year, value)}
}

func TestOnlyAChangeOfHolderCounts(t *testing.T) {
	now := withKeys(leased("same", 1), leased("moved", 2), leased("new", 2), timed("/refreshed", "2031", "a"), timed("/moved", "2030", "b"))
	restored := withKeys(leased("same", 1), leased("moved", 3), leased("revoked", 3), leased("deleted", 3), leased("deleted", 0),
		timed("/refreshed", "2030", "a"), timed("/moved", "2030", "a"))
	if effects, _ := Compare(&now, restored); len(effects) != 2 || !strings.Contains(effects[0], "1 returns and 2 change hands") {
		t.Errorf("got %q", effects)
	}
	if effects, _ := Compare(&now, now); len(effects) > 0 {
		t.Errorf("no change gave %q", effects)
	}
}

func TestAuthChangesAreNamed(t *testing.T) {
	user := func(hash string, roles ...string) []*authpb.User {
		return []*authpb.User{{Name: []byte("app"), Password: []byte(hash), Roles: roles}}
	}
	now, restored := New(true, user("new-hash", "reader"), nil, nil), New(false, user("old-hash", "root"), nil, nil)
	effects, off := Compare(&now, restored)
	if !off || !slices.Equal(effects[1:], []string{`users whose password changes: "app"`, `users whose roles change: "app"`}) {
		t.Errorf("got %q, %t", effects, off)
	}
	if effects, off := Compare(nil, now); off || len(effects) != 2 || !strings.Contains(effects[0], "auth is turned on") {
		t.Errorf("onto blank hosts: got %q, %t", effects, off)
	}
	if text, _ := json.Marshal(now); strings.Contains(string(text), "new-hash") {
		t.Errorf("the hash is in %s", text)
	}
}

func FuzzCompareStaysShortAndPrintable(f *testing.F) {
	f.Add("\x1b[2J\n"+strings.Repeat("x", 1000), []byte("not a whole entry"))
	f.Fuzz(func(t *testing.T, name string, leased []byte) {
		restored := Inventory{Users: map[string]User{}, Leased: leased}
		for i := range 100 {
			restored.Users[fmt.Sprint(i, name)] = User{}
		}
		effects, _ := Compare(nil, restored)
		if text := strings.Join(effects, " "); len(text) > 8000 || strings.ContainsAny(text, "\x1b\n") || !strings.Contains(text, "and 90 more") {
			t.Errorf("got %q", text)
		}
	})
}
