package doctor

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/api/contact"
	"github.com/autoetcd/autoetcd/internal/config"
	"github.com/autoetcd/autoetcd/internal/daemon"
	"github.com/autoetcd/autoetcd/internal/roster"
)

// subject is the member for which the host is checked.
type subject struct {
	contact.Card
	// roster is nil if the settings are a running member's, whose status lists the hosts.
	roster   roster.Source
	warnings []string
	// running is the card of the member at this address, if that can be seen.
	running *contact.Card
	// rival is the address of another member that runs on this data directory.
	rival string
}

func findSubject(args, environ []string) (subject, error) {
	cards, _ := contact.Find() // without cards, flags and its status say the same

	if len(args) == 0 {
		// A pod's variables are only a part of its member's settings, so the card comes first.
		dir := cmp.Or(variable(environ, "AUTOETCD_DATA_DIR"), variable(environ, "ETCD_DATA_DIR"))
		meant := slices.DeleteFunc(slices.Clone(cards), func(c contact.Card) bool { return dir != "" && !sameDir(dir, c.Needs.DataDir) })
		if len(meant) == 1 {
			return subject{Card: meant[0], running: &meant[0]}, nil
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
	s := subject{Card: daemon.CardOf(cfg), roster: cfg.Roster, warnings: cfg.Warnings}
	for _, card := range cards {
		switch sharesDir := sameDir(card.Needs.DataDir, cfg.DataDir); {
		case card.Address == s.Address && card.Cluster == s.Cluster:
			s.running = &card
			if !sharesDir {
				s.warnings = append(s.warnings, fmt.Sprintf("the running member keeps its data in %s, not in %s; check --data-dir", card.Needs.DataDir, cfg.DataDir))
			}
		case sharesDir:
			s.rival = card.Address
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
