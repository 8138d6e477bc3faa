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
	v.line(span{s.State, bold + ";" + stateStyle(s.State)}, span{text: margin(s)})
	if s.Reason != "" {
		v.line(span{text: s.Reason})
	}
	if s.Next != "" {
		v.line(span{"Next: ", bold}, span{text: s.Next})
	}
	v.line()
	about := "Cluster " + s.Cluster
	if s.Generation > 0 {
		about += fmt.Sprintf(", generation %d", s.Generation)
	}
	if s.Name != "" && s.Address != "" {
		about += fmt.Sprintf(", as seen by %s (%s)", s.Name, s.Address)
	} else if who := s.Name + s.Address; who != "" {
		about += ", as seen by " + who
	}
	v.line(span{text: about})
	if b := s.Backup; b != nil {
		v.line(plain("Backed up to revision %d, %s ago", b.Revision, time.Duration(b.AgeSeconds)*time.Second))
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
	rows := [][]span{{{"NAME", bold}, {"ADDRESS", bold}, {"ROLE", bold}, {"ID", bold}, {"HEALTH", bold}}}
	for _, m := range members {
		health := span{"healthy", green}
		if !m.Healthy {
			health = span{"unhealthy", red}
		}
		if m.Note != "" {
			health.text += ": " + m.Note
		}
		var row []span
		for _, text := range []string{m.Name, m.Address, m.Role, m.ID} {
			row = append(row, span{text: cmp.Or(text, "-")})
		}
		rows = append(rows, append(row, health))
	}
	v.line()
	v.table(rows)
}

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

func (v *view) setAside(copies []SetAside) {
	if len(copies) > 0 {
		v.heading("Data set aside")
	}
	for _, c := range copies {
		v.line(plain("  %s  %s (%s): %s", stamp(c.Time), c.Path, humanize.IBytes(uint64(max(c.Bytes, 0))), c.Reason))
	}
}

func (v *view) decisions(decisions []Decision) {
	if len(decisions) > 0 {
		v.heading("Latest decisions")
	}
	decisions = slices.SortedStableFunc(slices.Values(decisions), func(a, b Decision) int { return a.Time.Compare(b.Time) })
	for _, d := range decisions[max(len(decisions)-shownDecisions, 0):] {
		spans := []span{plain("  %s  %s", stamp(d.Time), d.Action)}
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
