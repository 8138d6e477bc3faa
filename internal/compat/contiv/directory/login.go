package directory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-ldap/ldap/v3"
)

const (
	// loginTimeout leaves time for a reply within the proxy's default write timeout.
	loginTimeout      = 8 * time.Second
	maxNameLength     = 256
	maxPasswordLength = 1024
	maxGroups         = 1024
)

// ErrDenied means that the name or the password is wrong, or that the user is in no group.
var ErrDenied = errors.New("the directory denied the login")

// Login checks a user's password, and returns the user's DN and the DNs of all
// groups that hold the user, directly or through other groups, nearest first.
// An error other than ErrDenied means that the directory gave no verdict.
//
// The password is sent only if admit accepts each name of the entry that was found:
// an entry can have several, and servers match loosely.
func Login(ctx context.Context, s Settings, name, password string, admit func(name string) error) (dn string, groups []string, err error) {
	if !plausible(name, password) {
		return "", nil, ErrDenied
	}
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()

	dn, groups, err = login(ctx, s, name, password, admit)
	if err == nil || errors.Is(err, ErrDenied) {
		return dn, groups, err
	}
	if ctx.Err() != nil {
		err = ctx.Err() // The closed socket is only its consequence.
	}
	return "", nil, fmt.Errorf("directory %s: %w", s.address(), err)
}

// Test does what every login begins with, and returns why that fails.
func Test(ctx context.Context, s Settings) error {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	conn, err := connect(ctx, s)
	if err == nil {
		defer func() { _ = conn.Close() }()
		err = client{conn: conn, settings: s}.findBase()
	}
	if err != nil {
		return fmt.Errorf("the directory at %s cannot be used: %w", s.address(), cmp.Or(ctx.Err(), err))
	}
	return nil
}

func (c client) findBase() error {
	if err := c.bindService(); err != nil {
		return err
	}
	if _, err := c.search(c.settings.BaseDN, ldap.ScopeBaseObject, "(objectClass=*)", 1, noAttributes); err != nil {
		return fmt.Errorf("search the base DN %q: %w", c.settings.BaseDN, err)
	}
	return nil
}

// plausible keeps back an empty password, which many servers accept as an
// anonymous bind, and one that a server written in C could cut down to that.
func plausible(name, password string) bool {
	return name != "" && len(name) <= maxNameLength &&
		password != "" && len(password) <= maxPasswordLength &&
		!strings.ContainsRune(name+password, 0)
}

func login(ctx context.Context, s Settings, name, password string, admit func(string) error) (string, []string, error) {
	layout, err := s.schema()
	if err != nil {
		return "", nil, err
	}
	conn, err := connect(ctx, s)
	if err != nil {
		return "", nil, err
	}
	defer func() { _ = conn.Close() }()
	c := client{conn: conn, settings: s}

	if err := c.bindService(); err != nil {
		return "", nil, err
	}
	filter, nameAttribute := layout.userQuery(name)
	user, err := c.findUser(filter, nameAttribute)
	if err != nil {
		return "", nil, err
	}
	for _, found := range user.GetEqualFoldAttributeValues(nameAttribute) {
		if err := admit(found); err != nil {
			return "", nil, err
		}
	}
	if err := c.bindUser(user.DN, password); err != nil {
		return "", nil, err
	}
	direct, err := layout.groupsOfUser(c, user)
	if err != nil {
		return "", nil, fmt.Errorf("find the groups of %q: %w", user.DN, err)
	}
	if len(direct) == 0 {
		return "", nil, fmt.Errorf("%w: %q is in no group", ErrDenied, user.DN)
	}
	groups, err := withAncestors(direct, func(group string) ([]string, error) { return layout.groupsOfGroup(c, group) })
	if err != nil {
		return "", nil, fmt.Errorf("find the groups of %q: %w", user.DN, err)
	}
	return user.DN, groups, nil
}

// withAncestors visits each group once, as groups may contain each other.
func withAncestors(queue []string, parentsOf func(string) ([]string, error)) ([]string, error) {
	var groups []string
	seen := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		group := queue[0]
		if seen[group] {
			continue
		}
		if len(groups) == maxGroups {
			return nil, fmt.Errorf("there are more than %d", maxGroups)
		}
		seen[group] = true
		groups = append(groups, group)
		parents, err := parentsOf(group)
		if err != nil {
			return nil, fmt.Errorf("group %q: %w", group, err)
		}
		queue = append(queue, parents...)
	}
	return groups, nil
}

type client struct {
	conn     *ldap.Conn
	settings Settings
}

func (c client) bindService() error {
	if err := c.conn.Bind(c.settings.ServiceAccountDN, c.settings.ServiceAccountPassword); err != nil {
		return fmt.Errorf("bind as the service account %q: %w", c.settings.ServiceAccountDN, err)
	}
	return nil
}

func (c client) bindUser(dn, password string) error {
	err := c.conn.Bind(dn, password)
	switch {
	case err == nil:
		return nil
	// Some servers have codes of their own for a locked account, or one with no password.
	case ldap.IsErrorAnyOf(err, ldap.LDAPResultInvalidCredentials, ldap.LDAPResultInappropriateAuthentication,
		ldap.LDAPResultConstraintViolation, ldap.LDAPResultUnwillingToPerform):
		return ErrDenied
	}
	return fmt.Errorf("bind as %q: %w", dn, err)
}

func (c client) findUser(filter, nameAttribute string) (*ldap.Entry, error) {
	entries, err := c.search(c.settings.BaseDN, ldap.ScopeWholeSubtree, filter, 2, nameAttribute, memberOf, objectSID, primaryGroupID, gidNumber)
	switch {
	case len(entries) > 1 || ldap.IsErrorWithCode(err, ldap.LDAPResultSizeLimitExceeded):
		return nil, fmt.Errorf("%w: several entries have that name", ErrDenied)
	case err != nil:
		return nil, fmt.Errorf("search the base DN %q: %w", c.settings.BaseDN, err)
	case len(entries) == 0:
		return nil, ErrDenied
	}
	return entries[0], nil
}

// search follows no referral, so passwords go to the configured server alone.
func (c client) search(base string, scope int, filter string, limit int, attributes ...string) ([]*ldap.Entry, error) {
	result, err := c.conn.Search(&ldap.SearchRequest{
		BaseDN:       base,
		Scope:        scope,
		DerefAliases: ldap.DerefAlways,
		SizeLimit:    limit,
		TimeLimit:    int(loginTimeout / time.Second),
		Filter:       filter,
		Attributes:   attributes,
	})
	if err != nil {
		return nil, err
	}
	return result.Entries, nil
}
