package status

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/autoetcd/autoetcd/internal/model"
)

const shownDecisions = 8

// ANSI graphic renditions.
const (
	bold   = "1"
	red    = "31"
	green  = "32"
	yellow = "33"
)

// Render writes the status for a person to read, the verdict first.
func Render(w io.Writer, s Status, colour bool) {
	v := view{colour: colour}
	v.verdict(s)
	v.members(s.Members)
	v.warnings(s.Warnings)
	v.safeguards(s)
	v.setAside(s.SetAside)
	v.decisions(s.Decisions)
	_, _ = io.WriteString(w, v.out.String())
}

// A span is text in one style. All output passes through line as spans, which
// is what keeps a remote member's text from driving the terminal.
type span struct{ text, style string }

func plain(format string, args ...any) span { return span{text: fmt.Sprintf(format, args...)} }

type view struct {
	out    strings.Builder
	colour bool
}

func (v *view) line(spans ...span) {
	for _, s := range spans {
		if v.colour && s.style != "" {
			v.out.WriteString("\x1b[" + s.style + "m" + escape(s.text) + "\x1b[0m")
		} else {
			v.out.WriteString(escape(s.text))
		}
	}
	v.out.WriteByte('\n')
}

func (v *view) heading(title string) {
	v.line()
	v.line(span{title, bold})
}

func (v *view) verdict(s Status) {
	headline := []span{{s.State, bold + ";" + stateStyle(s.State)}, {text: margin(s)}}
	if s.Backup != nil && s.Backup.Problem != "" {
		headline = append(headline, span{"; the backup has a problem", bold + ";" + red})
	}
	v.line(headline...)
	if s.Reason != "" {
		v.line(span{text: s.Reason})
	}
	if s.Next != "" {
		v.line(span{"Next: ", bold}, span{text: s.Next})
	}
	if !s.PausedUntil.IsZero() {
		v.line(span{"Paused", bold + ";" + yellow}, plain(" until %s; `autoetcd resume` ends it sooner", stamp(s.PausedUntil)))
	}
	for _, step := range s.HeldBack {
		v.line(plain("  held back: %s", step))
	}
	v.line()
	about := "Cluster " + s.Cluster
	if s.Generation > 0 {
		about += fmt.Sprintf(", generation %d", s.Generation)
	}
	if s.RequestID != "" {
		about += fmt.Sprintf(" (begun by request %s)", s.RequestID)
	}
	if s.Name != "" && s.Address != "" {
		about += fmt.Sprintf(", as seen by %s (%s)", s.Name, s.Address)
	} else if who := s.Name + s.Address; who != "" {
		about += ", as seen by " + who
	}
	v.line(span{text: about})
	if s.MayHaveLost != "" {
		v.line(span{"Note: ", bold}, span{text: s.MayHaveLost})
	}
}

func stateStyle(state string) string {
	switch state {
	case Healthy:
		return green
	case NoQuorum, Conflict, Damaged:
		return red
	default:
		return yellow
	}
}

// margin says how many failures are left, in the states where that is known.
func margin(s Status) string {
	switch {
	case s.CanLose == 1:
		return ": can lose 1 more member"
	case s.CanLose > 1:
		return fmt.Sprintf(": can lose %d more members", s.CanLose)
	case s.State == Healthy || s.State == Degraded:
		return ": cannot lose any member"
	default:
		return ""
	}
}

func (v *view) members(members []Member) {
	if len(members) == 0 {
		return
	}
	rows := make([][]span, 1)
	for _, title := range []string{"NAME", "ADDRESS", "ZONE", "ROLE", "LAG", "VERSION", "SIZE", "HEALTH"} {
		rows[0] = append(rows[0], span{title, bold})
	}
	for _, m := range members {
		health := span{"healthy", green}
		if !m.Healthy {
			health = span{"unhealthy", red}
		}
		if m.Note != "" {
			health.text += ": " + m.Note
		}
		var row []span
		for _, text := range []string{m.Name, m.Address, m.Zone, m.Role, lag(m), m.Version, size(m)} {
			row = append(row, span{text: cmp.Or(text, "-")})
		}
		rows = append(rows, append(row, health))
	}
	if !slices.ContainsFunc(members, func(m Member) bool { return m.Zone != "" }) {
		for i := range rows {
			rows[i] = slices.Delete(rows[i], 2, 3)
		}
	}
	v.line()
	v.table(rows)
}

func lag(m Member) string {
	if m.Lag == nil {
		return ""
	}
	return strconv.FormatUint(*m.Lag, 10)
}

func size(m Member) string {
	if m.QuotaBytes <= 0 {
		return ""
	}
	return fmt.Sprintf("%s of %s", byteCount(m.DBBytes), byteCount(m.QuotaBytes))
}

func byteCount(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

// table aligns by hand, because text/tabwriter counts colour codes as text.
func (v *view) table(rows [][]span) {
	const widest = 80 // one absurd cell must not widen every row
	width := func(s span) int { return min(utf8.RuneCountInString(escape(s.text)), widest) }
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], width(cell))
		}
	}
	for _, row := range rows {
		var spans []span
		for i, cell := range row {
			spans = append(spans, cell, span{text: strings.Repeat(" ", widths[i]-width(cell)+2)})
		}
		v.line(spans[:len(spans)-1]...)
	}
}

func (v *view) warnings(warnings []string) {
	if len(warnings) > 0 {
		v.heading("Warnings")
	}
	for _, warning := range warnings {
		v.line(span{"  " + warning, yellow})
	}
}

// safeguards says so when one is off, too.
func (v *view) safeguards(s Status) {
	if len(s.Members) == 0 && s.Backup == nil && len(s.Certificates) == 0 {
		return
	}
	v.line()
	v.line(span{"Backup: ", bold}, backupState(s.Backup))
	if len(s.Certificates) == 0 {
		v.line(span{"TLS: ", bold}, plain("off"))
	}
	for _, c := range s.Certificates {
		switch when := humanize.RelTime(c.Expires, s.Time, "ago", "from now"); {
		case c.Expires.Before(s.Time):
			v.line(span{"TLS: ", bold}, span{fmt.Sprintf("the %s expired %s", c.Name, when), red})
		case c.Renews:
			v.line(span{"TLS: ", bold}, plain("the %s renews itself, and expires %s", c.Name, when))
		default:
			v.line(span{"TLS: ", bold}, plain("the %s expires on %s, %s", c.Name, c.Expires.UTC().Format(time.DateOnly), when))
		}
	}
}

func backupState(b *Backup) span {
	switch {
	case b == nil:
		return plain("off")
	case b.Problem != "":
		return span{"has a problem: " + b.Problem, red}
	case b.Revision == 0:
		return span{"none yet", yellow}
	}
	state := plain("revision %d, %s old", b.Revision, time.Duration(b.AgeSeconds)*time.Second)
	if b.Encrypted != nil && *b.Encrypted {
		state.text += ", encrypted"
	} else if b.Encrypted != nil {
		state.text += ", not encrypted"
	}
	return state
}

func (v *view) setAside(copies []SetAside) {
	if len(copies) > 0 {
		v.heading("Data set aside")
	}
	for _, c := range copies {
		v.line(plain("  %s  %s (%s): %s", stamp(c.Time), c.Path, byteCount(c.Bytes), c.Reason))
	}
}

func (v *view) decisions(decisions []model.Decision) {
	if len(decisions) > 0 {
		v.heading("Latest decisions")
	}
	decisions = slices.SortedStableFunc(slices.Values(decisions), func(a, b model.Decision) int { return a.Time.Compare(b.Time) })
	for _, d := range decisions[max(len(decisions)-shownDecisions, 0):] {
		spans := []span{plain("  %s  %s: %s", stamp(d.Time), d.Address, d.Action)}
		if d.Reason != "" {
			spans = append(spans, plain(" (%s)", d.Reason))
		}
		if d.Error != "" {
			spans = append(spans, span{" failed: " + d.Error, red})
		}
		v.line(spans...)
	}
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// escape spells out whatever a terminal would act on instead of showing.
func escape(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
