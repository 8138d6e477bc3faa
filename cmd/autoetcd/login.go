package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

const maxPassword = 4096

// readLogin takes --user and --password as etcdctl does, and asks for a password that neither gives.
func readLogin(cmd *cobra.Command, userFlag, passwordFlag string) (user, password string, err error) {
	user, password, given := userFlag, passwordFlag, passwordFlag != ""
	if !given {
		user, password, given = strings.Cut(userFlag, ":")
	}
	switch backup := cmd.Flags().Lookup("backup"); {
	case user == "" && given:
		return "", "", misuse(cmd, "a password is given, but --user names nobody")
	case user == "" || given:
		return user, password, nil
	case backup != nil && backup.Value.String() == "-":
		return "", "", misuse(cmd, "standard input holds the snapshot, so the password cannot be asked for: set AUTOETCD_PASSWORD")
	}
	fmt.Fprint(cmd.ErrOrStderr(), "Password: ")
	defer fmt.Fprintln(cmd.ErrOrStderr())
	if password, err = readPassword(cmd.InOrStdin()); err != nil {
		return "", "", fmt.Errorf("no password was read: %w; type it, or set AUTOETCD_PASSWORD", err)
	}
	return user, password, nil
}

func readPassword(in io.Reader) (string, error) {
	if file, ok := in.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		typed, err := term.ReadPassword(int(file.Fd()))
		return string(typed), err
	}
	// A buffer would swallow the next line, which may answer the next question.
	var line []byte
	for next := make([]byte, 1); len(line) <= maxPassword; line = append(line, next[0]) {
		_, err := io.ReadFull(in, next)
		if err == nil && next[0] == '\n' || errors.Is(err, io.EOF) && len(line) > 0 {
			return strings.TrimSuffix(string(line), "\r"), nil
		} else if err != nil {
			return "", err
		}
	}
	return "", fmt.Errorf("the line is longer than %d bytes", maxPassword)
}
