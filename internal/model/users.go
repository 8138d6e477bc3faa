package model

// Root is the name of etcd's administrator, and of the role that may do everything.
const Root = "root"

// DeclaredUsers are those that an operator wants etcd to have. An empty password means that its user logs in by certificate alone.
type DeclaredUsers struct {
	RootPassword string
	// Users are sorted by name. Complete means that they come from a file, so that one who is left out is to be deleted.
	Users    []DeclaredUser
	Complete bool
}

// DeclaredUser may use the keys under these sorted prefixes.
type DeclaredUser struct {
	Name, Password  string
	Read, ReadWrite []string
}

// Password returns the one that is declared for a user, if any.
func (d DeclaredUsers) Password(name string) string {
	if name == Root {
		return d.RootPassword
	}
	user, _ := find(d.Users, func(u DeclaredUser) bool { return u.Name == name })
	return user.Password
}

// AuthState is what etcd has.
type AuthState struct {
	Enabled bool
	Users   map[string]User
	Roles   map[string][]Permission
}

// User is one that etcd has.
type User struct {
	Roles []string
	// AsDeclared means that its password is the declared one, or that it has none and none is declared.
	AsDeclared bool
	// NoPassword is etcd's option, which cannot be changed: such a user can never be given a password.
	NoPassword bool
}

// Permission is for the keys from Key up to End.
type Permission struct {
	Key, End    string
	Read, Write bool
}

// AuthChange is one request to etcd's auth service. It holds no password: each is the declared one.
type AuthChange struct {
	Kind       AuthChangeKind
	User, Role string
	Permission Permission
}

// AuthChangeKind is named as in etcdctl.
type AuthChangeKind string

// The kinds.
const (
	UserAdd              AuthChangeKind = "user add"
	UserDelete           AuthChangeKind = "user delete"
	UserPasswd           AuthChangeKind = "user passwd"
	UserGrantRole        AuthChangeKind = "user grant-role"
	RoleAdd              AuthChangeKind = "role add"
	RoleDelete           AuthChangeKind = "role delete"
	RoleGrantPermission  AuthChangeKind = "role grant-permission"
	RoleRevokePermission AuthChangeKind = "role revoke-permission"
	AuthEnable           AuthChangeKind = "auth enable"
)

func (c AuthChange) String() string {
	text := string(c.Kind)
	for _, name := range []string{c.User, c.Role} {
		if name != "" {
			text += " " + name
		}
	}
	return text
}
