package accounts

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/autoetcd/autoetcd/internal/contiv/directory"
)

const signingKeyLength = 128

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
		text, stale, err := keyring.open(node.Value)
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
		if secret = []byte(text); stale {
			return s.store.replace(ctx, signingKey, node, keyring.seal(text))
		}
		return nil
	})
	return secret, err
}

// Directory returns the settings, with the password sealed, or ErrNotFound.
func (s *State) Directory() (settings directory.Settings, err error) {
	node := s.nodes[settingsKey]
	if node == nil {
		return settings, ErrNotFound
	}
	if json.Unmarshal([]byte(node.Value), &settings) != nil {
		return settings, fmt.Errorf("the stored %s is not JSON; replace it with PUT", settingsKey)
	}
	return settings, nil
}

// OpenDirectory returns the settings with the password in clear.
func (s *State) OpenDirectory() (directory.Settings, error) {
	settings, err := s.Directory()
	if err != nil {
		return settings, err
	}
	if settings.ServiceAccountPassword, _, err = s.store.keyring.open(settings.ServiceAccountPassword); err != nil {
		return settings, fmt.Errorf("the directory's service account password does not open: %w; set it again", err)
	}
	return settings, nil
}

// PutDirectory creates or replaces the settings.
func (s *State) PutDirectory(ctx context.Context, settings directory.Settings) error {
	return s.change(ctx, func(s *State) error { return s.saveDirectory(ctx, settings, "") })
}

// PatchDirectory works even if the old password does not open, which is how it is set again.
func (s *State) PatchDirectory(ctx context.Context, patch func(directory.Settings) (directory.Settings, error)) (patched directory.Settings, err error) {
	err = s.change(ctx, func(s *State) error {
		stored, err := s.Directory()
		if err != nil {
			return err
		}
		if patched, err = patch(stored); err != nil {
			return err
		}
		return s.saveDirectory(ctx, patched, stored.ServiceAccountPassword)
	})
	return patched, err
}

// saveDirectory seals the password, unless it is the sealed one from before.
func (s *State) saveDirectory(ctx context.Context, settings directory.Settings, sealed string) error {
	if settings.ServiceAccountPassword != sealed {
		settings.ServiceAccountPassword = s.store.keyring.seal(settings.ServiceAccountPassword)
	}
	value, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	return s.store.replace(ctx, settingsKey, s.nodes[settingsKey], string(value))
}

// DeleteDirectory turns directory login off.
func (s *State) DeleteDirectory(ctx context.Context) error {
	if s.nodes[settingsKey] == nil {
		return ErrNotFound
	}
	return s.store.remove(ctx, settingsKey)
}

// Reseal moves the secrets of an earlier TLS key under the present one.
func (s *Store) Reseal(ctx context.Context) error {
	state, err := s.Read(ctx)
	if err != nil {
		return err
	}
	if _, err := state.signingSecret(ctx); err != nil {
		return err
	}
	return state.change(ctx, func(state *State) error {
		settings, _ := state.Directory() // without them there is nothing to seal
		password, stale, _ := s.keyring.open(settings.ServiceAccountPassword)
		if settings.ServiceAccountPassword = password; !stale {
			return nil
		}
		return state.saveDirectory(ctx, settings, "")
	})
}
