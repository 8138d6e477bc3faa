package roster

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

// Limits on the text of a roster.
const (
	MaxBytes = 64 << 10
	MaxHosts = 256
	MaxName  = 253 // bytes in a member's name
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Parse reads entries of the form [name=][scheme://]host[:peer-port], separated by commas or
// line ends; # starts a comment. The text is decoded as by files.Text. Hosts come back sorted by address.
func Parse(text string, defaultPort int) ([]Host, error) {
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("the list is longer than %d KiB", MaxBytes>>10)
	}
	text = string(files.DecodeText([]byte(text)))
	if strings.Contains(text, "\x00") {
		return nil, errors.New("the list holds a zero byte; save it as UTF-8, or as UTF-16 with a byte order mark")
	}
	var hosts []Host
	addressLine, nameLine := map[string]int{}, map[string]int{}
	for i, line := range strings.Split(lineEnds.Replace(text), "\n") {
		line, _, _ = strings.Cut(line, "#")
		for entry := range strings.SplitSeq(line, ",") {
			if entry = strings.TrimFunc(entry, isBlank); entry == "" {
				continue
			}
			h, err := ParseEntry(entry, defaultPort)
			switch {
			case err != nil:
			case addressLine[h.Address] > 0:
				err = fmt.Errorf("%s is already listed on line %d; list each host once", h.Address, addressLine[h.Address])
			case h.Name != "" && nameLine[h.Name] > 0:
				err = fmt.Errorf("the name %s is already used on line %d; give each host its own", h.Name, nameLine[h.Name])
			case len(hosts) == MaxHosts:
				err = fmt.Errorf("a roster holds at most %d hosts", MaxHosts)
			}
			if err != nil {
				return nil, fmt.Errorf("line %d, entry %s: %w", i+1, Quote(entry), err)
			}
			addressLine[h.Address], nameLine[h.Name] = i+1, i+1
			hosts = append(hosts, h)
		}
	}
	if len(hosts) == 0 {
		return nil, errors.New("the list names no host")
	}
	return New(hosts...).Hosts, nil
}

// ParseEntry reads one [name=][scheme://]host[:peer-port].
func ParseEntry(entry string, defaultPort int) (h Host, err error) {
	if name, rest, named := strings.Cut(entry, "="); named {
		h.Name, entry = strings.TrimFunc(name, isBlank), rest
		if err := checkName(h.Name); err != nil {
			return Host{}, err
		}
	}
	entry = strings.TrimFunc(entry, isBlank)
	if strings.ContainsFunc(entry, isBlank) || strings.ContainsAny(entry, ";=") {
		return Host{}, errors.New("expected one host; separate hosts with commas or line ends")
	}
	if scheme, rest, ok := strings.Cut(entry, "://"); ok {
		h.Scheme, entry = strings.ToLower(scheme), strings.TrimSuffix(rest, "/")
		if !slices.Contains([]string{"http", "https", "unix", "unixs"}, h.Scheme) {
			return Host{}, errors.New("the scheme must be http, https, unix or unixs")
		}
	}
	if h.Address, err = ParseAddress(entry, defaultPort); err != nil {
		return Host{}, err
	}
	return h, nil
}

func checkName(name string) error {
	unfit := func(r rune) bool {
		return r == utf8.RuneError || r == ' ' || r == '"' || r == '\'' || !unicode.IsPrint(r)
	}
	switch {
	case name == "":
		return errors.New("the name before = is missing")
	case len(name) > MaxName:
		return fmt.Errorf("a name has at most %d bytes", MaxName)
	case strings.ContainsFunc(name, unfit):
		return errors.New("a name is printable UTF-8 without spaces or quotes")
	}
	return nil
}

// Quote prepares an entry for a message: short, escaped, and without any password in it.
func Quote(entry string) string {
	if at := strings.LastIndex(entry, "@"); at >= 0 {
		entry = "..." + entry[at:]
	}
	return fmt.Sprintf("%.120q", entry)
}

// isBlank includes the byte order mark, which joining files leaves in mid-text, and the
// zero-width space that comes along when a list is copied from a web page.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }
