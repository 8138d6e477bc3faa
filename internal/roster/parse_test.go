package roster

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

func TestParseAddress(t *testing.T) {
	for text, want := range map[string]string{
		"10.0.0.1":             "10.0.0.1:2380",
		"\t10.0.0.1:06667\r":   "10.0.0.1:6667",
		"Etcd-0.Example.COM.":  "etcd-0.example.com:2380",
		"etcd.example.com.:99": "etcd.example.com:99",
		"compose_etcd_1":       "compose_etcd_1:2380",
		"2001:DB8:0:0::1":      "[2001:db8::1]:2380",
		"[2001:db8::1]":        "[2001:db8::1]:2380",
		"[0:0::1]:6667":        "[::1]:6667",
		"::ffff:10.0.0.1":      "10.0.0.1:2380",
	} {
		if got, err := ParseAddress(text, 2380); got != want || err != nil {
			t.Errorf("ParseAddress(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
	if got, err := ParseAddress("a", 0); err == nil {
		t.Errorf("with no port at all, got %q", got)
	}
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

func TestParseReadsListsAsPeopleWriteThem(t *testing.T) {
	want := []Host{{"", "", "10.0.0.1:2380"}, {"", "", "[fd00::2]:2380"}, {"c", "https", "c.example:6667"}}
	const lines = "# masters, all three\r\nc=https://c.example:6667 # new\r\n\r\n10.0.0.1\r\nfd00::2\r\n"
	for name, text := range map[string]string{
		"commas":          "10.0.0.1,fd00::2,c=https://c.example:6667",
		"spaces and case": " 10.0.0.1 ,\t[FD00::2]:2380\u00a0, c = HTTPS://C.example.:6667/ ,",
		"CRLF":            lines,
		"CR":              strings.ReplaceAll(lines, "\n", ""),
		"BOM":             "\ufeff" + lines,
		"UTF-16LE":        inUTF16("\ufeff"+lines, binary.LittleEndian),
		"UTF-16BE":        inUTF16("\ufeff"+lines, binary.BigEndian),
	} {
		if got, err := Parse(text, 2380); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestUTF16WithoutAMarkIsRefusedByName(t *testing.T) {
	if _, err := Parse(inUTF16("10.0.0.1", binary.LittleEndian), 2380); err == nil || !strings.Contains(err.Error(), "save it as UTF-8") {
		t.Errorf("got %v", err)
	}
}

func TestParseNamesTheFault(t *testing.T) {
	var many strings.Builder
	for i := range MaxHosts + 1 {
		fmt.Fprintf(&many, "h%d,", i)
	}
	for text, want := range map[string]string{
		"":                                    "names no host",
		"# a\n,":                              "names no host",
		"a\r\nb\r\nA.:2380":                   `line 3, entry "A.:2380": a:2380 is already listed on line 1`,
		"x=a,x=b":                             "the name x is already used",
		"=a":                                  "name before = is missing",
		"x y=a":                               "without spaces",
		"a b":                                 "separate hosts with commas",
		"a;b":                                 "separate hosts with commas",
		"a:":                                  "not a number from 1 to 65535",
		"a:0":                                 "not a number from 1 to 65535",
		"a:65536":                             "not a number from 1 to 65535",
		":2380":                               "host is missing",
		"10.0.0.256":                          "not an IPv4 address",
		"10.0.0.01":                           "not an IPv4 address",
		"10.0.1":                              "not an IPv4 address",
		"10.0.0.1/24":                         "no path or network prefix",
		"0.0.0.0":                             "wildcard",
		"[::]:2380":                           "wildcard",
		"224.0.0.1":                           "multicast",
		"fe80::1%eth0":                        "zone",
		"[::1":                                "expected [IPv6 address]",
		"a:1:2":                               "not an IPv6 address",
		"-a":                                  "not a host name",
		"ftp://a":                             "http, https",
		"http://root:hunter2@a":               `entry "...@a": an address takes no user name`,
		many.String():                         "at most 256 hosts",
		strings.Repeat("n", MaxName+1) + "=a": "at most 253 bytes",
		strings.Repeat("#", MaxBytes+1):       "longer than 64 KiB",
	} {
		if _, err := Parse(text, 2380); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%.40q): got %v, want %q", text, err, want)
		}
	}
}

// Whatever parses is sorted and distinct, and parses to the same hosts when written out again.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a", "x=https://[::1]:1,10.0.0.1 # c\r\nB.", "::ffff:1.2.3.4", "\xff\xfea\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		hosts, err := Parse(text, 2380)
		if err != nil {
			return
		}
		var lines []string
		for i, h := range hosts {
			if i > 0 && hosts[i-1].Address >= h.Address {
				t.Fatalf("out of order: %v", hosts)
			}
			line := h.Address
			if h.Scheme != "" {
				line = h.Scheme + "://" + line
			}
			if h.Name != "" {
				line = h.Name + "=" + line
			}
			lines = append(lines, line)
		}
		again := strings.Join(lines, "\n")
		if got, err := Parse(again, 1); len(again) <= MaxBytes && !slices.Equal(got, hosts) {
			t.Fatalf("%v came back as %v, %v", hosts, got, err)
		}
	})
}
