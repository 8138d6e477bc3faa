package accounts

import (
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/md5"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"sync"
)

// sealedV1 begins a secret in our own format, for keys and lengths that the
// original's RSA cannot serve. A colon is not in base64's alphabet.
const sealedV1 = "v1:"

// maxSeals is how many TLS keys a secret stays sealed under.
const maxSeals = 4

var errOtherKey = errors.New("it was sealed under another TLS key")

// Keyring seals secrets under the TLS key. It remembers earlier keys for as long
// as the process lives, so that their secrets can be sealed anew.
type Keyring struct {
	mu sync.Mutex
	// keys has the present one first.
	keys []sealingKey
	// opened spares each request an RSA decryption.
	opened map[string]opened
}

type sealingKey struct {
	rsa    *rsa.PrivateKey
	secret []byte
	box    cipher.AEAD
}

type opened struct {
	text string
	// age is 0 for the present key, and negative if no key opens it.
	age int
}

// Use makes a TLS key the present one.
func (k *Keyring) Use(private crypto.PrivateKey) error {
	der, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return err
	}
	material, err := hkdf.Key(sha256.New, der, nil, "autoetcd proxy v1", 64)
	if err != nil {
		return err
	}
	block, err := aes.NewCipher(material[:32])
	if err != nil {
		return err
	}
	key := sealingKey{secret: material[32:]}
	key.rsa, _ = private.(*rsa.PrivateKey)
	if key.box, err = cipher.NewGCMWithRandomNonce(block); err != nil {
		return err
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	others := slices.DeleteFunc(k.keys, func(other sealingKey) bool { return slices.Equal(other.secret, key.secret) })
	k.keys, k.opened = append([]sealingKey{key}, others...), map[string]opened{}
	return nil
}

// Changed reports whether there has been more than one key.
func (k *Keyring) Changed() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.keys) > 1
}

func (k *Keyring) present() sealingKey {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.keys[0]
}

// seal writes the original's format whenever it can.
func (k *Keyring) seal(text string) string {
	key := k.present()
	if key.rsa != nil {
		if sealed, err := rsa.EncryptOAEP(md5.New(), rand.Reader, &key.rsa.PublicKey, []byte(text), nil); err == nil {
			return base64.StdEncoding.EncodeToString(sealed)
		}
	}
	return sealedV1 + base64.StdEncoding.EncodeToString(key.box.Seal(nil, nil, []byte(text), nil))
}

// reseal decides, with no I/O, which seals Reseal stores. It adds one under the
// present key, if only earlier keys open a secret. It keeps the old seals:
// another replica may not have the new key yet, and the
// new key may be a mistake that is about to be undone.
func (k *Keyring) reseal(seals []string) (_ []string, added bool) {
	text, stale, err := k.openAny(seals)
	if err != nil || !stale {
		return seals, false
	}
	return append([]string{k.seal(text)}, seals[:min(len(seals), maxSeals-1)]...), true
}

// openAny takes the seals of one secret. It is stale if none is under the present key.
func (k *Keyring) openAny(seals []string) (text string, stale bool, err error) {
	err = errOtherKey
	for _, sealed := range seals {
		switch opened, earlier, failure := k.open(sealed); {
		case failure == nil && !earlier:
			return opened, false, nil
		case failure == nil:
			text, stale, err = opened, true, nil
		case !errors.Is(failure, errOtherKey):
			return "", false, failure
		}
	}
	return text, stale, err
}

// open also reports whether it took an earlier key.
func (k *Keyring) open(sealed string) (text string, stale bool, err error) {
	if version, _, ok := strings.Cut(sealed, ":"); ok && version+":" != sealedV1 {
		return "", false, errors.New("it was sealed by a newer autoetcd")
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	result, known := k.opened[sealed]
	if !known {
		result.age = slices.IndexFunc(k.keys, func(key sealingKey) (ok bool) {
			result.text, ok = key.open(sealed)
			return ok
		})
		const remembered = 16
		if len(k.opened) >= remembered {
			clear(k.opened)
		}
		k.opened[sealed] = result
	}
	if result.age < 0 {
		return "", false, errOtherKey
	}
	return result.text, result.age > 0, nil
}

func (key sealingKey) open(sealed string) (string, bool) {
	encoded, ours := strings.CutPrefix(sealed, sealedV1)
	raw, err := base64.StdEncoding.DecodeString(encoded)
	var text []byte
	switch {
	case err != nil:
	case ours:
		text, err = key.box.Open(nil, nil, raw, nil)
	case key.rsa != nil:
		text, err = rsa.DecryptOAEP(md5.New(), nil, key.rsa, raw, nil)
	default:
		err = errOtherKey
	}
	return string(text), err == nil
}
