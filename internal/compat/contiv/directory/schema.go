package directory

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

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
	memberOf       = "memberOf"
	accountName    = "sAMAccountName"
	objectSID      = "objectSid"
	primaryGroupID = "primaryGroupID"
)

func (activeDirectory) userQuery(name string) (filter, nameAttribute string) {
	return fmt.Sprintf("(&(objectClass=user)(sAMAccountName=%s))", ldap.EscapeFilter(name)), accountName
}

// memberOf leaves out the primary group. Its SID is the user's, with another number in the last four bytes.
func (activeDirectory) groupsOfUser(c client, user *ldap.Entry) ([]string, error) {
	groups, sid := user.GetEqualFoldAttributeValues(memberOf), user.GetEqualFoldRawAttributeValue(objectSID)
	number, err := strconv.ParseUint(user.GetEqualFoldAttributeValue(primaryGroupID), 10, 32)
	if hasPrimary := err == nil && len(sid) > 4; !hasPrimary {
		return groups, nil
	}
	sid = binary.LittleEndian.AppendUint32(slices.Clone(sid[:len(sid)-4]), uint32(number))
	filter := fmt.Sprintf("(&(objectClass=group)(objectSid=%s))", ldap.EscapeFilter(string(sid)))
	entries, err := c.search(domainOf(user.DN, c.settings.BaseDN), ldap.ScopeWholeSubtree, filter, 1, noAttributes)
	if isHidden(err) {
		return groups, nil
	}
	for _, entry := range entries {
		groups = append(groups, entry.DN)
	}
	return groups, err
}

// domainOf returns the DC parts of a DN, since Domain Users is seldom below the base DN.
func domainOf(name, otherwise string) string {
	if dn, err := ldap.ParseDN(name); err == nil {
		if i := slices.IndexFunc(dn.RDNs, func(r *ldap.RelativeDN) bool { return strings.EqualFold(r.Attributes[0].Type, "dc") }); i >= 0 {
			return (&ldap.DN{RDNs: dn.RDNs[i:]}).String()
		}
	}
	return otherwise
}

func isHidden(err error) bool {
	return ldap.IsErrorAnyOf(err, ldap.LDAPResultNoSuchObject, ldap.LDAPResultReferral, ldap.LDAPResultInsufficientAccessRights)
}

// A group that is hidden from the user, or is kept in another domain, ends the chain.
func (activeDirectory) groupsOfGroup(c client, group string) ([]string, error) {
	entries, err := c.search(group, ldap.ScopeBaseObject, "(objectClass=group)", 1, memberOf)
	if isHidden(err) {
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
	gidNumber    = "gidNumber"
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
	if primary := user.GetEqualFoldAttributeValue(gidNumber); primary != "" {
		terms += fmt.Sprintf("(&(objectClass=posixGroup)(gidNumber=%s))", ldap.EscapeFilter(primary))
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
