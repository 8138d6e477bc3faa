package accounts

import (
	"bytes"
	"crypto/ed25519"
	"strings"
	"testing"

	v2 "go.etcd.io/etcd/client/v2"
)

// sealedByVersion1 is the text "secret", under the key of sampleKeyring.
const sealedByVersion1 = "v1:iwDdletHm3Up/qzQhVu+ocn0LMKUjtr2ll16f37Jw2VdpQ=="

func sampleKeyring(t testing.TB) *Keyring {
	var keyring Keyring
	if err := keyring.Use(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))); err != nil {
		t.Fatal(err)
	}
	return &keyring
}

func TestVersion1StillOpens(t *testing.T) {
	if text, _, err := sampleKeyring(t).open(sealedByVersion1); text != "secret" || err != nil {
		t.Errorf("it opens as %q, %v", text, err)
	}
	if _, _, err := sampleKeyring(t).open("v2:abc"); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Errorf("version 2 gives %v", err)
	}
}

func FuzzSealed(f *testing.F) {
	keyring := sampleKeyring(f)
	f.Add(sealedByVersion1)
	f.Fuzz(func(t *testing.T, sealed string) {
		if text, _, err := keyring.open(sealed); err == nil && text != "secret" {
			t.Errorf("%q opens as %q", sealed, text)
		}
	})
}

func keyringOf(t *testing.T, seeds ...byte) *Keyring {
	var keyring Keyring
	for _, seed := range seeds {
		if err := keyring.Use(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))); err != nil {
			t.Fatal(err)
		}
	}
	return &keyring
}

func TestResealKeepsTheLastKeysAndNeverFlaps(t *testing.T) {
	seals := []string{keyringOf(t, 0).seal("secret")}
	for key := byte(1); key <= maxSeals; key++ {
		if _, added := keyringOf(t, key).reseal(seals); added {
			t.Fatalf("key %d replaced a secret that it cannot open", key)
		}
		seals, _ = keyringOf(t, key-1, key).reseal(seals)
		for _, replica := range []*Keyring{keyringOf(t, key-1, key), keyringOf(t, key, key-1)} {
			if _, added := replica.reseal(seals); added {
				t.Fatalf("at key %d, two replicas keep sealing", key)
			}
		}
	}
	for key := range byte(maxSeals + 1) {
		if text, _, _ := keyringOf(t, key).openAny(seals); (text == "secret") != (key > 0) {
			t.Errorf("key %d opens %q", key, text)
		}
	}
}

func TestANewerListOfSealsIsRefused(t *testing.T) {
	s := stateWith(t)
	s.nodes[sealsKey] = &v2.Node{Value: `{"v":2}`}
	if _, err := s.signingSecret(t.Context()); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Errorf("got %v", err)
	}
}
