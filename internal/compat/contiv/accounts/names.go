package accounts

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// FoldName gives one spelling to the names that a directory takes for the same
// (RFC 4518): it ignores case, width, invisible characters and outer spaces.
func FoldName(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		} else if unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector) {
			return -1
		}
		return r
	}, name)
	return strings.Join(strings.Fields(norm.NFKC.String(cases.Fold().String(norm.NFKC.String(name)))), " ")
}

// RefuseLocalName returns ErrDenied if a local user has this name, in any spelling.
func (s *State) RefuseLocalName(ctx context.Context, name string) error {
	folded := FoldName(name)
	// The first two find an imported hidden user that is not listed yet.
	for _, local := range append([]string{strings.TrimSpace(name), folded}, s.knownNames()...) {
		if FoldName(local) != folded {
			continue
		}
		if _, err := s.User(ctx, local); errors.Is(err, ErrOutage) {
			return err
		} else if !errors.Is(err, ErrNotFound) {
			return ErrDenied
		}
	}
	return nil
}

// knownNames are sorted, and may include hidden users that are gone.
func (s *State) knownNames() []string {
	names := map[string]bool{}
	for key, node := range s.nodes {
		switch dir, name := path.Split(key); dir {
		case usersDir + "/":
			names[name] = true
		case hiddenDir + "/":
			names[node.Value] = true
		}
	}
	for _, g := range s.grants {
		if g.Local && isHidden(g.Principal) {
			names[g.Principal] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}
