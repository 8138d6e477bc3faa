package store

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/autoetcd/autoetcd/internal/sys/lazy"
)

const maxURLBytes = 2048

// A location is a parsed store URL: either dir, or the rest.
type location struct {
	dir string

	bucket, prefix   string // prefix is empty or ends in a slash
	endpoint, region string // empty leaves them to the environment
}

var (
	bucketName = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]{1,61}[A-Za-z0-9]$`)
	regionName = lazy.Regexp(`^[A-Za-z0-9._-]{1,64}$`)
	hostPort   = lazy.Regexp(`^([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?$`)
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
	case scheme == "s3" && strings.HasPrefix(rest, "//"):
		return parseBucket(rest[2:])
	case scheme == "http" || scheme == "https":
		return location{}, errors.New("write an S3 server's URL as s3://bucket/prefix?endpoint=" + scheme + "://host:port")
	case strings.HasPrefix(text, "/"):
		return location{}, errors.New("the backup store is a URL: put file:// before the path")
	}
	return location{}, errors.New("the backup URL must be file:///dir or s3://bucket/prefix")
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

func parseBucket(rest string) (location, error) {
	if strings.Contains(rest, "@") {
		return location{}, errors.New("the backup URL cannot hold credentials or an @; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	path, query, _ := strings.Cut(rest, "?")
	bucket, prefix, _ := strings.Cut(path, "/")
	if !bucketName().MatchString(bucket) {
		return location{}, errors.New("the backup URL must start with s3:// and a bucket's name of 3 to 63 letters, digits, " +
			"dots and dashes; a server goes in ?endpoint=https://host:port")
	}
	at := location{bucket: bucket}
	for part := range strings.FieldsFuncSeq(prefix, func(r rune) bool { return r == '/' }) {
		if part == "." || part == ".." {
			return location{}, errors.New("the backup URL's prefix cannot hold . or .. as a part")
		}
		at.prefix += part + "/"
	}

	options, err := url.ParseQuery(query)
	if err != nil {
		return location{}, errors.New("the backup URL's options must read ?endpoint=URL&region=NAME")
	}
	for name, values := range options {
		switch name, value := strings.ToLower(name), strings.TrimSpace(values[0]); {
		case len(values) == 1 && name == "endpoint" && at.endpoint == "":
			if at.endpoint, err = parseEndpoint(value); err != nil {
				return location{}, fmt.Errorf("the backup URL's endpoint %w", err)
			}
		case len(values) == 1 && name == "region" && at.region == "":
			if at.region = value; !regionName().MatchString(value) {
				return location{}, errors.New("the backup URL's region must be a name such as eu-west-1")
			}
		default:
			return location{}, errors.New("the backup URL takes only the options endpoint and region, each once")
		}
	}
	return at, nil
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
	text := trimSlash("s3://" + at.bucket + "/" + at.prefix)
	var options []string
	if at.endpoint != "" {
		options = append(options, "endpoint="+at.endpoint)
	}
	if at.region != "" {
		options = append(options, "region="+at.region)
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
