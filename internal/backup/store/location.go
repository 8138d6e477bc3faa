package store

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/autoetcd/autoetcd/internal/sys/lazy"
)

const maxURLBytes = 2048

// A location is a parsed store URL: either dir, or the rest.
type location struct {
	dir string

	scheme, name, prefix string // prefix is empty or ends in a slash
	// An option that is empty is left to the environment.
	endpoint, region, addressing, account string
}

var (
	accountName = lazy.Regexp(`^[a-z0-9]{3,24}$`)
	regionName  = lazy.Regexp(`^[A-Za-z0-9._-]{1,64}$`)
	hostPort    = lazy.Regexp(`^([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?$`)
)

// parseLocation never quotes text in an error, since a mistaken URL may hold a secret.
func parseLocation(text string) (location, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if len(text) > maxURLBytes || strings.ContainsFunc(text, unicode.IsControl) {
		return location{}, fmt.Errorf("the backup URL must be one line of at most %d bytes", maxURLBytes)
	}
	scheme, rest, _ := strings.Cut(text, ":")
	switch scheme = strings.ToLower(scheme); {
	case scheme == "file":
		return parseDirectory(rest)
	case providers[scheme].connect != nil && strings.HasPrefix(rest, "//"):
		return parseBucket(scheme, rest[2:])
	case scheme == "http" || scheme == "https":
		return location{}, errors.New("write an S3 server's URL as s3://bucket/prefix?endpoint=" + scheme + "://host:port")
	case strings.HasPrefix(text, "/"):
		return location{}, errors.New("the backup store is a URL: put file:// before the path")
	}
	return location{}, errors.New("the backup URL must be file:///dir, s3://bucket/prefix, azblob://container/prefix or gs://bucket/prefix")
}

// parseDirectory takes the path as typed: spaces, % and ? are part of it.
func parseDirectory(rest string) (location, error) {
	path := strings.TrimPrefix(strings.TrimPrefix(rest, "//localhost/"), "//")
	if strings.HasPrefix(rest, "//localhost/") {
		path = "/" + path
	}
	if !filepath.IsAbs(path) {
		return location{}, errors.New("the backup directory must be an absolute path, with three slashes: file:///dir")
	}
	return location{dir: filepath.Clean(path)}, nil
}

func parseBucket(scheme, rest string) (location, error) {
	p := providers[scheme]
	if strings.Contains(rest, "@") {
		return location{}, errors.New("the backup URL cannot hold credentials or an @; set " + p.credentials)
	}
	path, query, _ := strings.Cut(rest, "?")
	name, prefix, _ := strings.Cut(path, "/")
	if !p.name().MatchString(name) {
		return location{}, fmt.Errorf("the backup URL must start with %s:// and %s; a server goes in ?endpoint=https://host:port", scheme, p.names)
	}
	at := location{scheme: scheme, name: name}
	for part := range strings.FieldsFuncSeq(prefix, func(r rune) bool { return r == '/' }) {
		if part == "." || part == ".." {
			return location{}, errors.New("the backup URL's prefix cannot hold . or .. as a part")
		}
		at.prefix += part + "/"
	}

	options, err := url.ParseQuery(query)
	if err != nil {
		return location{}, errors.New("the backup URL's options must read ?NAME=VALUE&NAME=VALUE")
	}
	for name, values := range options {
		name = strings.ToLower(name)
		if len(values) > 1 || !slices.Contains(p.options, name) || *at.option(name) != "" {
			return location{}, fmt.Errorf("the backup URL takes only the options %s, each once", strings.Join(p.options, ", "))
		}
		if *at.option(name), err = parseOption(name, strings.TrimSpace(values[0])); err != nil {
			return location{}, fmt.Errorf("the backup URL's %s %w", name, err)
		}
	}
	return at, nil
}

func (at *location) option(name string) *string {
	return map[string]*string{"endpoint": &at.endpoint, "region": &at.region, "addressing": &at.addressing, "account": &at.account}[name]
}

func parseOption(name, value string) (string, error) {
	lower := strings.ToLower(value)
	switch _, known := addressings[lower]; {
	case name == "endpoint":
		return parseEndpoint(value)
	case name == "region" && !regionName().MatchString(value):
		return "", errors.New("must be a name such as eu-west-1")
	case name == "region":
		return value, nil
	case name == "addressing" && !known:
		return "", errors.New("must be path or virtual")
	case name == "account" && !accountName().MatchString(lower):
		return "", errors.New("must be a storage account's name, of 3 to 24 letters and digits")
	}
	return lower, nil
}

// parseEndpoint returns scheme://host[:port]. The scheme defaults to https.
func parseEndpoint(text string) (string, error) {
	scheme, host, found := strings.Cut(strings.ToLower(text), "://")
	if !found {
		scheme, host = "https", scheme
	}
	host = strings.TrimSuffix(host, "/")
	if scheme != "http" && scheme != "https" || !hostPort().MatchString(host) {
		return "", errors.New("must be https://host[:port] or http://host[:port], with no path or credentials")
	}
	return scheme + "://" + host, nil
}

func (at location) String() string {
	if at.dir != "" {
		return trimSlash("file://" + strings.TrimSuffix(at.dir, "/") + "/")
	}
	text := trimSlash(at.scheme + "://" + at.name + "/" + at.prefix)
	var options []string
	for _, name := range providers[at.scheme].options {
		if value := *at.option(name); value != "" {
			options = append(options, name+"="+value)
		}
	}
	if len(options) == 0 {
		return text
	}
	return text + "?" + strings.Join(options, "&")
}

// trimSlash drops a last slash, unless it is the root or guards a space from being trimmed.
func trimSlash(text string) string {
	short := strings.TrimSuffix(text, "/")
	if short == "file://" || short != strings.TrimSpace(short) {
		return text
	}
	return short
}
