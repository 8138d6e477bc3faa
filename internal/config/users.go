package config

import (
	"strings"

	"github.com/autoetcd/autoetcd/internal/users"
)

// DeclaresUsers means that no client is to be served before auth is on.
func (m *Member) DeclaresUsers() bool { return m.Users != users.Settings{} }

func (l *loader) fillUsers(environ []string) error {
	l.Users.File = l.own.authFile
	for _, entry := range environ {
		// An environment file with CRLF line ends leaves the CR.
		switch name, value, _ := strings.Cut(strings.TrimSuffix(entry, "\r"), "="); name {
		case "ETCD_ROOT_PASSWORD":
			l.Users.RootPassword = value
		case "ETCD_ROOT_PASSWORD_FILE":
			l.Users.RootPasswordFile = strings.TrimSpace(value)
		}
	}
	if l.ServerOnlyTLS && (!l.IssueClient || !l.DeclaresUsers()) {
		return usagef("--server-only-tls is for clients with passwords; it needs --ca-dir, https client URLs, and --auth-file or ETCD_ROOT_PASSWORD")
	}
	if !l.DeclaresUsers() {
		return nil
	}
	if l.EnableV2 && (l.own.isSet("enable-v2") || l.stock.IsSet("enable-v2")) {
		l.warnf("--enable-v2 has no effect: the v2 API is off while users are declared")
	}
	l.EnableV2 = false
	return nil
}
