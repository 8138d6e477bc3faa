package main

import (
	"testing"
	"time"
)

func TestParseMoment(t *testing.T) {
	now := time.Date(2026, 1, 31, 15, 15, 0, 0, time.FixedZone("", 3600))
	want := now.Add(-10 * time.Minute)
	for _, text := range []string{
		"2026-01-31T14:05:00Z", " 2026-01-31t14:05:00.000z ", "2026-01-31 15:05", "2026-01-31  14:05:00 UTC",
		"2026-01-31 16:05:00 +0200", "2026-01-31T09:05-05:00", "10m", "-10m", "10M ago",
	} {
		if got, err := parseMoment(text, now); err != nil || !got.Equal(want) {
			t.Errorf("%q is %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "teatime", "2026-01-31", "01/02/2026 14:05", "2026-01-31 14:05 CET", "2026-01-31T15:05:00Z", "0001-01-01T00:00:00Z"} {
		if got, err := parseMoment(text, now); err == nil {
			t.Errorf("%q is accepted as %v", text, got)
		}
	}
}

func FuzzMoment(f *testing.F) {
	for _, text := range []string{"10m ago", "2026-01-31 14:05 utc", "2026-01-31T14:05:00.5+01:00"} {
		f.Add(text)
	}
	now := time.Date(2026, 2, 1, 0, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		// The zero time would mean the latest revision.
		if moment, err := parseMoment(text, now); err == nil && (moment.IsZero() || moment.After(now.Add(time.Minute))) {
			t.Errorf("%q reads as %s", text, moment)
		}
	})
}
