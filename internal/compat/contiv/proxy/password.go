package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/autoetcd/autoetcd/internal/compat/contiv/accounts"
	"github.com/autoetcd/autoetcd/internal/sys/files"
	"github.com/autoetcd/autoetcd/internal/users"
)

// prepareStore gives a new store its built-in users. There is no default password.
func (p *proxy) prepareStore(ctx context.Context) error {
	path := cmp.Or(p.options.passwordFile, filepath.Join(filepath.Dir(p.options.keyFile), "admin-password"))
	generated := false
	used, err := p.store.Prepare(ctx, func() (string, error) {
		if p.options.password != "" {
			return checkPassword("AUTOETCD_ADMIN_PASSWORD", p.options.password)
		}
		err := generatePassword(path)
		if generated = generated || err == nil; err != nil && !errors.Is(err, fs.ErrExist) {
			return "", fmt.Errorf("%w; set AUTOETCD_ADMIN_PASSWORD, or --admin-password-file to a place that can be written", err)
		}
		return readPassword(path)
	})
	switch {
	case used && p.options.password != "":
		p.log.Info("created the user admin, with the password in AUTOETCD_ADMIN_PASSWORD")
	case used:
		p.log.Info("created the user admin", "password-file", path)
	case generated && err == nil:
		p.log.Info("another replica created the user admin; its log says where the password is")
		return p.dropUnusedPassword(ctx, path)
	}
	return err
}

// dropUnusedPassword spares a file that the other replica shares, and took its password from.
func (p *proxy) dropUnusedPassword(ctx context.Context, path string) error {
	password, err := readPassword(path)
	if err != nil {
		return err
	}
	state, err := p.store.Read(ctx)
	if err != nil {
		return err
	}
	if _, err = state.Login(ctx, accounts.Admin, password); errors.Is(err, accounts.ErrDenied) {
		return files.RemoveFile(path)
	}
	return err
}

func generatePassword(path string) error {
	if _, err := os.Stat(path); err == nil {
		return fs.ErrExist
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(f, rand.Text())
	return errors.Join(err, f.Sync(), f.Close())
}

func readPassword(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	return checkPassword(path, string(files.DecodeText(text)))
}

func checkPassword(source, text string) (string, error) {
	password, err := users.CheckPassword(text)
	if err != nil {
		return "", fmt.Errorf("admin is not created yet: in %s, %w", source, err)
	}
	return password, nil
}
