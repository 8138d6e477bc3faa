package doctor

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/api/rpc"
	"github.com/autoetcd/autoetcd/internal/config"
	"github.com/autoetcd/autoetcd/internal/roster"
)

// subject is the member for which the host is checked.
type subject struct {
	rpc.Contact
	// roster is nil if the settings are a running member's, whose status lists the hosts.
	roster   roster.Source
	warnings []string
	// running is the contact of the member at this address, if that can be seen.
	running *rpc.Contact
	// otherUser is the address of another member that runs on this data directory.
	otherUser string
}

func findSubject(args, environ []string) (subject, error) {
	contacts, _ := rpc.FindContacts() // without contacts, flags and its status say the same

	if len(args) == 0 {
		// A pod's variables are only a part of its member's settings, so the contact comes first.
		dir := cmp.Or(variable(environ, "AUTOETCD_DATA_DIR"), variable(environ, "ETCD_DATA_DIR"))
		meant := slices.DeleteFunc(slices.Clone(contacts), func(c rpc.Contact) bool { return dir != "" && !sameDir(dir, c.Needs.DataDir) })
		if len(meant) == 1 {
			return subject{Contact: meant[0], running: &meant[0]}, nil
		}
		if len(meant) > 1 {
			return subject{}, &config.UsageError{Err: fmt.Errorf(
				"%d members run here; give the flags of one, or name its directory, as in AUTOETCD_DATA_DIR=%q", len(meant), meant[0].Needs.DataDir)}
		}
	}

	cfg, err := config.Load(config.Run, args, environ)
	if err != nil {
		return subject{}, err
	}
	s := subject{Contact: rpc.ContactOf(cfg), roster: cfg.Roster, warnings: cfg.Warnings}
	for _, contact := range contacts {
		switch sharesDir := sameDir(contact.Needs.DataDir, cfg.DataDir); {
		case contact.Address == s.Address && contact.Cluster == s.Cluster:
			s.running = &contact
			if !sharesDir {
				s.warnings = append(s.warnings, fmt.Sprintf("the running member keeps its data in %s, not in %s; check --data-dir", contact.Needs.DataDir, cfg.DataDir))
			}
		case sharesDir:
			s.otherUser = contact.Address
		}
	}
	return s, nil
}

func variable(environ []string, name string) string {
	for _, entry := range environ {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func sameDir(a, b string) bool {
	x, errX := os.Stat(a)
	y, errY := os.Stat(b)
	return errX == nil && errY == nil && os.SameFile(x, y)
}
