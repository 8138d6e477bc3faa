package directory

import (
	"fmt"

	"github.com/go-ldap/ldap/v3"
)

// A schema knows how one kind of directory names its users and records membership.
type schema interface {
	// userQuery returns the filter that finds a user, and the attribute that holds its names.
	userQuery(name string) (filter, nameAttribute string)
	// groupsOfUser is called while bound as the user.
	groupsOfUser(c client, user *ldap.Entry) ([]string, error)
	groupsOfGroup(c client, group string) ([]string, error)
}

// In Active Directory each entry lists the groups that it is in.
type activeDirectory struct{}

const (
	memberOf    = "memberOf"
	accountName = "sAMAccountName"
)

func (activeDirectory) userQuery(name string) (filter, nameAttribute string) {
	return fmt.Sprintf("(&(objectClass=user)(sAMAccountName=%s))", ldap.EscapeFilter(name)), accountName
}

func (activeDirectory) groupsOfUser(_ client, user *ldap.Entry) ([]string, error) {
	return user.GetEqualFoldAttributeValues(memberOf), nil
}

// A group that is hidden from the user, or is kept in another domain, ends the chain.
func (activeDirectory) groupsOfGroup(c client, group string) ([]string, error) {
	entries, err := c.search(group, ldap.ScopeBaseObject, "(objectClass=group)", 1, memberOf)
	if ldap.IsErrorAnyOf(err, ldap.LDAPResultNoSuchObject, ldap.LDAPResultReferral, ldap.LDAPResultInsufficientAccessRights) {
		return nil, nil
	}
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	return entries[0].GetEqualFoldAttributeValues(memberOf), nil
}

// In OpenLDAP each group lists its members; memberOf exists only with an overlay.
type openLDAP struct{}

const (
	uid          = "uid"
	noAttributes = "1.1" // RFC 4511, section 4.5.1.8
)

func (openLDAP) userQuery(name string) (filter, nameAttribute string) {
	return fmt.Sprintf("(&(|(objectClass=person)(objectClass=posixAccount))(uid=%s))", ldap.EscapeFilter(name)), uid
}

func (o openLDAP) groupsOfUser(c client, user *ldap.Entry) ([]string, error) {
	// Ordinary users are often not allowed to search the groups.
	if err := c.bindService(); err != nil {
		return nil, err
	}
	terms := o.holds(user.DN)
	// memberUid is case-sensitive and uid is not, so the name as typed would not do.
	for _, name := range user.GetEqualFoldAttributeValues(uid) {
		terms += fmt.Sprintf("(&(objectClass=posixGroup)(memberUid=%s))", ldap.EscapeFilter(name))
	}
	return o.groupsMatchingAny(c, terms)
}

func (o openLDAP) groupsOfGroup(c client, group string) ([]string, error) {
	return o.groupsMatchingAny(c, o.holds(group))
}

func (openLDAP) holds(dn string) string {
	return fmt.Sprintf("(member=%[1]s)(uniqueMember=%[1]s)", ldap.EscapeFilter(dn))
}

func (openLDAP) groupsMatchingAny(c client, terms string) ([]string, error) {
	entries, err := c.search(c.settings.BaseDN, ldap.ScopeWholeSubtree, "(|"+terms+")", maxGroups, noAttributes)
	var groups []string
	for _, entry := range entries {
		groups = append(groups, entry.DN)
	}
	return groups, err
}
