package store

import (
	"os"
	"regexp"
	"strings"

	"github.com/autoetcd/autoetcd/internal/sys/lazy"
)

// A provider is what differs between the schemes of buckets' URLs.
type provider struct {
	connect func(*bucket) (service, error)
	name    func() *regexp.Regexp
	// names and credentials go into advice.
	names, credentials string
	options            []string
}

var providers = map[string]provider{
	"s3": {
		connect: connectS3, options: []string{"endpoint", "region", "addressing"},
		name:        lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]{1,61}[A-Za-z0-9]$`),
		names:       "a bucket's name of 3 to 63 letters, digits, dots and dashes",
		credentials: "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
	},
	"azblob": {
		connect: connectAzure, options: []string{"endpoint", "account"},
		name:        lazy.Regexp(`^[a-z0-9][a-z0-9-]{1,61}[a-z0-9]$`),
		names:       "a container's name of 3 to 63 small letters, digits and dashes",
		credentials: "AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN",
	},
	"gs": {
		connect: connectGCS, options: []string{"endpoint"},
		name:        lazy.Regexp(`^[a-z0-9][a-z0-9._-]{1,220}[a-z0-9]$`),
		names:       "a bucket's name of 3 or more small letters, digits, dots and dashes",
		credentials: "GOOGLE_APPLICATION_CREDENTIALS",
	},
}

// setting returns the first of the variables that is set. A Secret's value often ends in a newline.
func setting(names ...string) string {
	for _, name := range names {
		if value := strings.TrimSpace(os.Getenv(name)); value != "" {
			return value
		}
	}
	return ""
}
