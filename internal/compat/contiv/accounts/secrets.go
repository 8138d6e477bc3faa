package accounts

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

const (
	signingKeyLength = 128
	sealsVersion     = 1
)

// storedSeals is the signing key under each recent TLS key, the latest first.
// Contiv's format for the signing key itself has room for one seal only.
type storedSeals struct {
	Version int      `json:"v"`
	Seals   []string `json:"seals"`
}

// signingSeals ignores a list that lacks the stored signing key. That list is of
// a deleted key, whose tokens must stay void.
func (s *State) signingSeals() ([]string, error) {
	present := s.nodes[signingKey].Value
	var stored storedSeals
	if node := s.nodes[sealsKey]; node != nil {
		_ = json.Unmarshal([]byte(node.Value), &stored) // a broken list is replaced
	}
	switch {
	case stored.Version > sealsVersion:
		return nil, fmt.Errorf("%s was written by a newer autoetcd; upgrade this proxy", sealsKey)
	case slices.Contains(stored.Seals, present):
		return stored.Seals[:min(len(stored.Seals), maxSeals)], nil
	}
	return []string{present}, nil
}

// signingSecret returns the key of tokens, and creates it on first use.
func (s *State) signingSecret(ctx context.Context) (secret []byte, err error) {
	keyring := s.store.keyring
	err = s.change(ctx, func(s *State) error {
		node := s.nodes[signingKey]
		if node == nil {
			var text string
			for len(text) < signingKeyLength {
				text += rand.Text()
			}
			secret = []byte(text[:signingKeyLength])
			return s.store.replace(ctx, signingKey, nil, keyring.seal(string(secret)))
		}
		seals, err := s.signingSeals()
		if err != nil {
			return err
		}
		text, _, err := keyring.openAny(seals)
		if errors.Is(err, errOtherKey) {
			// Replacing it would fight with a replica that can still open it. Deriving
			// one from it keeps the promise that deleting it voids every token.
			mac := hmac.New(sha256.New, keyring.present().secret)
			mac.Write([]byte(node.Value))
			secret = mac.Sum(nil)
			return nil
		} else if err != nil {
			return fmt.Errorf("the signing key does not open: %w", err)
		}
		secret = []byte(text)
		return nil
	})
	return secret, err
}

// Reseal seals under the present TLS key each secret that only an earlier key opens.
// It is safe to repeat, and to run on several replicas that have different keys.
func (s *Store) Reseal(ctx context.Context) error {
	state, err := s.Read(ctx)
	if err != nil {
		return err
	}
	return errors.Join(
		state.change(ctx, func(s *State) error { return s.resealDirectory(ctx) }),
		state.change(ctx, func(s *State) error { return s.resealSigningKey(ctx) }),
	)
}

func (s *State) resealDirectory(ctx context.Context) error {
	stored, _ := s.storedDirectory() // without settings, no seal opens
	seals, added := s.store.keyring.reseal(stored.seals())
	if !added {
		return nil
	}
	stored.ServiceAccountPassword, stored.EarlierSeals = seals[0], seals[1:]
	return s.saveDirectory(ctx, stored)
}

// resealSigningKey writes the list first, so that the old seal is never lost.
func (s *State) resealSigningKey(ctx context.Context) error {
	node := s.nodes[signingKey]
	if node == nil {
		return nil
	}
	seals, err := s.signingSeals()
	if err != nil {
		return err
	}
	seals, added := s.store.keyring.reseal(seals)
	if added {
		value, _ := json.Marshal(storedSeals{sealsVersion, seals}) // strings and numbers cannot fail
		if err := s.store.replace(ctx, sealsKey, s.nodes[sealsKey], string(value)); err != nil {
			return err
		}
	}
	if node.Value == seals[0] {
		return nil
	}
	return s.store.replace(ctx, signingKey, node, seals[0])
}
