package doctor

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize/english"
)

// Level says how much a finding matters.
type Level string

// The levels.
const (
	OK   Level = "ok"
	Note Level = "note" // nothing to fix, or nothing that could be checked
	Warn Level = "warn" // a member runs, but not as well as it should
	Fail Level = "fail" // a member would not start, or not work with the others
)

// Finding is the outcome of one check.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
	Fix     string `json:"fix"` // of each warning and failure
}

// Report is what doctor found.
type Report struct {
	Version  int       `json:"version"` // adding a field keeps it
	Address  string    `json:"address"` // empty if the settings do not load
	OK       bool      `json:"ok"`      // nothing failed
	Findings []Finding `json:"findings"`
}

func newReport(address string, findings []Finding) Report {
	r := Report{Version: 1, Address: address, Findings: findings}
	r.OK = r.count(Fail) == 0
	return r
}

func (r Report) count(level Level) (n int) {
	for _, f := range r.Findings {
		if f.Level == level {
			n++
		}
	}
	return n
}

var colours = map[Level]string{OK: "32", Note: "2", Warn: "33", Fail: "1;31"}

// Text is the report for a person to read, with the verdict last, beside the prompt.
func (r Report) Text(colour bool) string {
	paint := func(level Level, text string) string {
		if !colour {
			return text
		}
		return "\x1b[" + colours[level] + "m" + text + "\x1b[0m"
	}
	var out strings.Builder
	for _, f := range r.Findings {
		fmt.Fprintf(&out, "%s  %-12s  %s\n", paint(f.Level, fmt.Sprintf("%-4s", f.Level)), f.Check, inert(f.Message))
		if f.Fix != "" {
			fmt.Fprintf(&out, "%20s%s %s\n", "", paint(f.Level, "Fix:"), inert(f.Fix))
		}
	}
	verdict := english.Plural(r.count(Fail), "failure", "") + ", " + english.Plural(r.count(Warn), "warning", "")
	if r.Address != "" {
		verdict = inert(r.Address) + ": " + verdict
	}
	return out.String() + "\n" + verdict + "\n"
}

// inert keeps a peer's words from driving the terminal, or passing for a line of ours.
func inert(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) || r == unicode.ReplacementChar }) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}
