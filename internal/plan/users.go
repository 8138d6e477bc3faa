package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/model"
)

// rolePrefix and a declared user's name make the name of its role, which also marks the user as declared.
const rolePrefix = "autoetcd:"

// KeepsUsers reports whether this host is the one to bring etcd's users to the declared state.
// While hosts declare different users none does, except to turn auth on, since no client is served before that.
func KeepsUsers(o Observation) bool {
	hosts := o.declaringUsers()
	chosen, ok := first(hosts, (*model.Report).Serves)
	return ok && chosen.Address == o.Self.Address && (!o.Self.Auth || o.CalledAll && len(byDeclaration(hosts)) == 1)
}

func (o Observation) declaringUsers() []*model.Report {
	return filter(o.participants(), func(r *model.Report) bool { return r.Users != "" && o.countsOn(r) })
}

// byDeclaration returns the addresses of the hosts, one list for each set of declared users.
func byDeclaration(hosts []*model.Report) []string {
	groups := map[string][]string{}
	for _, r := range hosts {
		groups[r.Users] = append(groups[r.Users], r.Address)
	}
	var lists []string
	for _, addresses := range groups {
		lists = append(lists, strings.Join(addresses, ", "))
	}
	slices.Sort(lists)
	return lists
}

func (o Observation) usersWarnings() []string {
	if lists := byDeclaration(o.declaringUsers()); len(lists) > 1 {
		return []string{fmt.Sprintf("the hosts declare different users or passwords (%s), so etcd's stay as they are; give every host the same files",
			strings.Join(lists, " against "))}
	}
	return nil
}

// AuthChanges returns the requests that bring etcd to the declared state. Begun again after any of them, it returns the rest.
func AuthChanges(declared model.DeclaredUsers, state model.AuthState) []model.AuthChange {
	var changes []model.AuthChange
	if declared.Complete {
		changes = deletions(declared, state)
	}
	for _, user := range declared.Users {
		role := rolePrefix + user.Name
		changes = slices.Concat(changes, roleChanges(role, permissionsOf(user), state), userChanges(user.Name, role, user.Password != "", state))
	}
	changes = append(changes, userChanges(model.Root, model.Root, declared.RootPassword != "", state)...)
	if !state.Enabled {
		changes = append(changes, model.AuthChange{Kind: model.AuthEnable})
	}
	return changes
}

// deletions take the user before its role, without which it would pass for one made by hand.
func deletions(declared model.DeclaredUsers, state model.AuthState) (changes []model.AuthChange) {
	for _, role := range slices.Sorted(maps.Keys(state.Roles)) {
		name, ours := strings.CutPrefix(role, rolePrefix)
		if !ours || slices.ContainsFunc(declared.Users, func(u model.DeclaredUser) bool { return u.Name == name }) {
			continue
		}
		if name != model.Root && slices.Contains(state.Users[name].Roles, role) {
			changes = append(changes, model.AuthChange{Kind: model.UserDelete, User: name})
		}
		changes = append(changes, model.AuthChange{Kind: model.RoleDelete, Role: role})
	}
	return changes
}

func roleChanges(role string, wanted []model.Permission, state model.AuthState) (changes []model.AuthChange) {
	granted, exists := state.Roles[role]
	if !exists {
		changes = append(changes, model.AuthChange{Kind: model.RoleAdd, Role: role})
	}
	// Grants come first, so that a client whose prefix is narrowed or widened is never without it.
	for _, p := range wanted {
		if !slices.Contains(granted, p) {
			changes = append(changes, model.AuthChange{Kind: model.RoleGrantPermission, Role: role, Permission: p})
		}
	}
	for _, p := range granted {
		if !slices.ContainsFunc(wanted, func(w model.Permission) bool { return w.Key == p.Key && w.End == p.End }) {
			changes = append(changes, model.AuthChange{Kind: model.RoleRevokePermission, Role: role, Permission: p})
		}
	}
	return changes
}

func userChanges(name, role string, hasPassword bool, state model.AuthState) (changes []model.AuthChange) {
	user, exists := state.Users[name]
	var missing []string
	if !slices.Contains(user.Roles, role) {
		missing = []string{role}
	}
	if exists && user.NoPassword && hasPassword {
		changes = append(changes, model.AuthChange{Kind: model.UserDelete, User: name})
		exists, missing = false, append(missing, user.Roles...)
	}
	if !exists {
		changes = append(changes, model.AuthChange{Kind: model.UserAdd, User: name})
	}
	// A new user without a password has a random one for a moment, which spares it the option NoPassword.
	if exists && !user.AsDeclared || !exists && !hasPassword {
		changes = append(changes, model.AuthChange{Kind: model.UserPasswd, User: name})
	}
	for _, role := range missing {
		changes = append(changes, model.AuthChange{Kind: model.UserGrantRole, User: name, Role: role})
	}
	return changes
}

func permissionsOf(user model.DeclaredUser) (permissions []model.Permission) {
	for _, prefix := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(user.Read, user.ReadWrite)))) {
		p := model.Permission{Key: "\x00", End: "\x00", Read: true, Write: slices.Contains(user.ReadWrite, prefix)} // every key
		if prefix != "" {
			// A prefix is UTF-8, so its last byte is not the highest.
			end := []byte(prefix)
			end[len(end)-1]++
			p.Key, p.End = prefix, string(end)
		}
		permissions = append(permissions, p)
	}
	return permissions
}
