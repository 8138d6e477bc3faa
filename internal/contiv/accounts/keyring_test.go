package accounts

import (
	"crypto/ed25519"
	"strings"
	"testing"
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
