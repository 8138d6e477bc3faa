package config

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/backup/store"
)

const (
	day     = 24 * time.Hour
	maxDays = 36500
)

// A span is a duration that may be written in days.
type span time.Duration

func (s span) String() string {
	if d := time.Duration(s); d > 0 && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return time.Duration(s).String()
}

// parseSpan reads a duration, which may start with whole days: 7d, 1d12h.
func parseSpan(text string) (span, error) {
	days, rest, found := strings.Cut(strings.ToLower(text), "d")
	if !found {
		days, rest = "0", days
	} else if rest == "" {
		rest = "0"
	}
	n, daysErr := strconv.ParseUint(days, 10, 16)
	d, err := parseDelay(rest)
	if daysErr != nil || err != nil || n > maxDays || d > maxDays*day {
		return 0, fmt.Errorf("%.60q is not a duration such as 90m, 12h or 7d, of at most %dd", text, maxDays)
	}
	return span(time.Duration(n)*day + d), nil
}

func parsePositiveSpan(text string) (span, error) {
	s, err := parseSpan(text)
	if err == nil && s == 0 {
		return 0, fmt.Errorf("%.60q is no time at all; give a duration such as 1h or 7d", text)
	}
	return s, err
}

func (l *loader) fillBackup() error {
	l.BackupRetention = time.Duration(l.own.backupRetention)
	l.BackupSnapshotEvery = time.Duration(l.own.backupSnapshotEvery)
	l.BackupVerifyEvery = time.Duration(l.own.backupVerifyEvery)
	if l.own.backup == "" {
		for _, name := range l.own.order {
			if strings.HasPrefix(name, "backup-") && l.own.isSet(name) {
				l.warnf("--%s has no effect: without --backup, nothing is backed up", name)
			}
		}
		return nil
	}

	s, err := store.Open(l.own.backup)
	if err != nil {
		return usagef("--backup: %w", err)
	}
	l.Backup, l.BackupKey = s.String(), l.own.backupKey
	return checkKeyFile(l.BackupKey)
}

func checkKeyFile(path string) error {
	if path == "" {
		return nil
	}
	if strings.Contains(strings.ToUpper(path), "AGE-SECRET-KEY-") {
		return usagef("--backup-key takes the path of a file, not the key itself")
	}
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("--backup-key: %s is not a regular file; name the file that age-keygen wrote", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("--backup-key: %w; name a readable file that age-keygen wrote", err)
	}
	return f.Close()
}
