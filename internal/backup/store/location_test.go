package store

import (
	"strings"
	"testing"
)

var goodURLs = map[string]string{
	"file:///a/b/":                                     "file:///a/b",
	"\ufeff FILE:///My 100% disk\r\n":                  "file:///My 100% disk",
	"file://localhost/a":                               "file:///a",
	"file:/a":                                          "file:///a",
	"GS://bucket/a/":                                   "gs://bucket/a",
	"azblob://container/a?Account=Prod":                "azblob://container/a?account=prod",
	"s3://bucket?addressing=Virtual":                   "s3://bucket?addressing=virtual",
	"S3://bucket/":                                     "s3://bucket",
	"s3://bucket//a//b/":                               "s3://bucket/a/b",
	"s3://bucket?Region=r1&endpoint=Host.example/":     "s3://bucket?endpoint=https://host.example&region=r1",
	"s3://bucket/a?endpoint=http%3A%2F%2F[::1]%3A9000": "s3://bucket/a?endpoint=http://[::1]:9000",
}

func TestURLs(t *testing.T) {
	for text, want := range goodURLs {
		if got := open(t, text).String(); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
	for text, advice := range map[string]string{
		"":                                     "file:///dir, s3://",
		"ftp://hush":                           "file:///dir, s3://",
		"gs://bucket?region=r1":                "only the options endpoint,",
		"azblob://Container":                   "small letters",
		"azblob://container?sig=hush":          "only the options endpoint, account",
		"azblob://container?account=hush!":     "storage account's name",
		"s3://bucket?addressing=hush":          "path or virtual",
		"/backup":                              "put file:// before",
		"file://backup/etcd":                   "three slashes",
		"file:///a\nb":                         "one line",
		"file:///" + strings.Repeat("a", 4000): "at most 2048",
		"https://id:hush@host/bucket":          "?endpoint=https://",
		"s3://id:hush/hush@bucket":             "AWS_ACCESS_KEY_ID",
		"s3://host:9000/bucket":                "?endpoint=",
		"s3://bucket/../a":                     "cannot hold . or ..",
		"s3://bucket?secret=hush":              "only the options",
		"s3://bucket?region=a&REGION=b":        "each once",
		"s3://bucket?region=":                  "eu-west-1",
		"s3://bucket?endpoint=http://h/hush":   "no path",
		"s3://bucket?endpoint=a:hush%40h":      "credentials",
	} {
		_, err := Open(text)
		wantFault(t, text, err, advice)
	}
}

// FuzzLocation checks that a store's printed URL opens the same store.
func FuzzLocation(f *testing.F) {
	for text := range goodURLs {
		f.Add(text)
	}
	f.Add("file:///a /")
	f.Add("s3://bucket/a /")
	f.Fuzz(func(t *testing.T, text string) {
		at, err := parseLocation(text)
		if err != nil || len(at.String()) > maxURLBytes {
			return
		}
		if again, err := parseLocation(at.String()); again != at {
			t.Errorf("%#v became %#v, %v", at, again, err)
		}
	})
}
