// Package users reads the users that an operator declares.
package users

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/sys/files"
)

const (
	maxUsers = 1000
	// maxPrefixes is for each list. Without it, YAML's aliases could make a small file large.
	maxPrefixes = 100
	maxPassword = 72 // bcrypt's limit
)

// parse reads an auth file. No error quotes a value that could be a password.
func parse(content []byte, readPassword func(path string) (string, error)) (model.DeclaredUsers, error) {
	declared := model.DeclaredUsers{Complete: true}
	text := string(files.DecodeText(content))
	var document, second yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	if err := decoder.Decode(&document); isEnd(err) {
		return declared, errors.New("it is empty; to declare no users, write `users: []`")
	} else if err != nil {
		return declared, fmt.Errorf("%w; look for a tab, a no-break space or a stray character, and indent with spaces", err)
	}
	if err := decoder.Decode(&second); !isEnd(err) && (err != nil || !isNull(second.Content[0])) {
		return declared, errors.New("it holds more than one document; join them")
	}
	top, err := fields(document.Content[0], "rootPasswordFile", "users")
	if err != nil {
		return declared, err
	}
	if declared.RootPassword, err = passwordIn(top["rootPasswordFile"], readPassword); err != nil {
		return declared, err
	}
	entries, err := items(top["users"], maxUsers)
	if err != nil {
		return declared, err
	}
	for _, entry := range entries {
		user, err := parseUser(entry, readPassword)
		if err != nil {
			return declared, err
		}
		if slices.ContainsFunc(declared.Users, func(u model.DeclaredUser) bool { return u.Name == user.Name }) {
			return declared, at(entry, "the user %q is declared twice; keep one entry", user.Name)
		}
		declared.Users = append(declared.Users, user)
	}
	slices.SortFunc(declared.Users, func(a, b model.DeclaredUser) int { return strings.Compare(a.Name, b.Name) })
	return declared, nil
}

func parseUser(entry *yaml.Node, readPassword func(string) (string, error)) (user model.DeclaredUser, err error) {
	given, err := fields(entry, "name", "passwordFile", "read", "readWrite")
	if err != nil {
		return user, err
	}
	if given["name"] == nil {
		return user, at(entry, "a user has no name; give it one")
	}
	switch user.Name, err = scalar(given["name"]); {
	case err != nil:
		return user, err
	case user.Name == model.Root:
		return user, at(entry, "root is always declared; take it out, and give its password in rootPasswordFile")
	case user.Name == "" || user.Name != strings.TrimSpace(user.Name) || strings.ContainsFunc(user.Name, unicode.IsControl):
		return user, at(entry, "a name must be printable, with no space around it; correct it")
	}
	var errs [3]error
	user.Password, errs[0] = passwordIn(given["passwordFile"], readPassword)
	user.Read, errs[1] = prefixes(given["read"])
	user.ReadWrite, errs[2] = prefixes(given["readWrite"])
	return user, errors.Join(errs[:]...)
}

func prefixes(node *yaml.Node) ([]string, error) {
	nodes, err := items(node, maxPrefixes)
	if err != nil {
		return nil, err
	}
	var found []string
	for _, item := range nodes {
		prefix, err := scalar(item)
		if err != nil {
			return nil, err
		}
		found = append(found, prefix)
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

func passwordIn(node *yaml.Node, readPassword func(string) (string, error)) (string, error) {
	if node == nil {
		return "", nil
	}
	path, err := scalar(node)
	if err != nil {
		return "", err
	}
	password, err := readPassword(path)
	if err != nil {
		return "", at(node, "%w", err)
	}
	return password, nil
}

// CheckPassword drops the line ends and blank lines that editors add, and refuses what could have been meant in two ways.
func CheckPassword(text string) (string, error) {
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\r' || r == '\n' })
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
	switch password := strings.Join(lines, "\n"); {
	case password == "":
		return "", errors.New("the password is empty; put one there")
	case !utf8.ValidString(password) || strings.ContainsFunc(password, unicode.IsControl):
		return "", errors.New("the password is not one line of UTF-8 text; save it alone")
	case password != strings.TrimSpace(password):
		return "", errors.New("the password begins or ends with a space; remove that")
	case len(password) > maxPassword:
		return "", fmt.Errorf("the password is longer than %d bytes, which is all that its hash takes; shorten it", maxPassword)
	default:
		return password, nil
	}
}
