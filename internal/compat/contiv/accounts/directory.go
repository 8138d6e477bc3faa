package accounts

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"

	"github.com/autoetcd/autoetcd/internal/compat/contiv/directory"
)

// storedDirectory is Contiv's record, with the password sealed, and two more fields.
type storedDirectory struct {
	directory.Settings
	// Epoch is in the token of each directory user. It is empty in settings that
	// were stored without it, as it is in the tokens of that time.
	Epoch string `json:"token_epoch,omitempty"`
	// EarlierSeals hold the same password under earlier TLS keys.
	EarlierSeals []string `json:"earlier_password_seals,omitempty"`
}

func (d storedDirectory) seals() []string {
	return append([]string{d.ServiceAccountPassword}, d.EarlierSeals...)
}

func (s *State) storedDirectory() (stored storedDirectory, err error) {
	node := s.nodes[settingsKey]
	if node == nil {
		return stored, ErrNotFound
	}
	if json.Unmarshal([]byte(node.Value), &stored) != nil {
		return storedDirectory{}, fmt.Errorf("the stored %s is not JSON; replace it with PUT", settingsKey)
	}
	return stored, nil
}

// Directory returns the settings, with the password sealed, or ErrNotFound.
func (s *State) Directory() (directory.Settings, error) {
	stored, err := s.storedDirectory()
	return stored.Settings, err
}

// OpenDirectory returns the settings with the password in clear.
func (s *State) OpenDirectory() (directory.Settings, error) {
	stored, err := s.storedDirectory()
	if err != nil {
		return directory.Settings{}, err
	}
	if stored.ServiceAccountPassword, _, err = s.store.keyring.openAny(stored.seals()); err != nil {
		return directory.Settings{}, fmt.Errorf("the directory's service account password does not open: %w; set it again", err)
	}
	return stored.Settings, nil
}

// PutDirectory creates or replaces the settings.
func (s *State) PutDirectory(ctx context.Context, settings directory.Settings) error {
	return s.change(ctx, func(s *State) error {
		stored, _ := s.storedDirectory() // missing or broken settings are replaced too
		return s.saveDirectory(ctx, stored.with(settings, s.store.keyring))
	})
}

// PatchDirectory works even if the old password does not open, which is how it is set again.
func (s *State) PatchDirectory(ctx context.Context, patch func(directory.Settings) (directory.Settings, error)) (patched directory.Settings, err error) {
	err = s.change(ctx, func(s *State) error {
		stored, err := s.storedDirectory()
		if err != nil {
			return err
		}
		if patched, err = patch(stored.Settings); err != nil {
			return err
		}
		return s.saveDirectory(ctx, stored.with(patched, s.store.keyring))
	})
	return patched, err
}

// with seals the password, unless it is the sealed one from before. If the settings
// lead to other users than before, it ends the tokens of the old ones.
func (d storedDirectory) with(settings directory.Settings, keyring *Keyring) storedDirectory {
	if !settings.SameUsers(d.Settings) {
		d.Epoch = rand.Text()
	}
	if settings.ServiceAccountPassword != d.ServiceAccountPassword {
		settings.ServiceAccountPassword, d.EarlierSeals = keyring.seal(settings.ServiceAccountPassword), nil
	}
	d.Settings = settings
	return d
}

func (s *State) saveDirectory(ctx context.Context, stored storedDirectory) error {
	value, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	return s.store.replace(ctx, settingsKey, s.nodes[settingsKey], string(value))
}

// DeleteDirectory turns directory login off, which ends its users' tokens.
func (s *State) DeleteDirectory(ctx context.Context) error {
	if s.nodes[settingsKey] == nil {
		return ErrNotFound
	}
	return s.store.remove(ctx, settingsKey)
}
