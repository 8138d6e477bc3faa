package config

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/roster"
)

const (
	minCertLifetime = 2 * time.Second // certificates count in whole seconds
	maxCertNames    = 100
)

func (l *loader) readCA() error {
	l.CADir, l.KubeCASecret = l.own.caDir, l.own.caSecret
	l.CertLifetime, l.CertNames = l.own.certLifetime, l.own.certNames
	l.ServerOnlyTLS = l.own.serverOnlyTLS
	if given := l.caFlags(); len(given) > 0 && l.own.insecure {
		return usagef("--%s asks for TLS and --insecure for plain HTTP; remove one of them", given[0])
	}
	return nil
}

func (l *loader) caFlags() []string { return filter([]string{"ca-dir", "kube-ca-secret"}, l.own.isSet) }

// chooseIssued gives TLS to each side for which the user has not chosen otherwise.
func (l *loader) chooseIssued() {
	if len(l.caFlags()) > 0 {
		l.IssuePeer, l.IssueClient = l.peer.needsCert(), l.client.needsCert()
		l.peer.hasCert = l.peer.hasCert || l.IssuePeer
		l.client.hasCert = l.client.hasCert || l.IssueClient
	}
	if l.IssuePeer || l.IssueClient {
		return
	}
	for _, flag := range l.caFlags() {
		l.warnf("--%s issues nothing: peers and clients each have their own certificates or only http URLs", flag)
	}
	for _, flag := range filter([]string{"cert-lifetime", "cert-names"}, l.own.isSet) {
		l.warnf("--%s has no effect: it is for certificates issued with --ca-dir or --kube-ca-secret", flag)
	}
}

func (s *side) needsCert() bool {
	return !s.hasCert && (!s.given() || slices.ContainsFunc(slices.Concat(s.listen, s.advertise), isTLS))
}

func isTLS(u url.URL) bool { return u.Scheme == "https" || u.Scheme == "unixs" }

func parseLifetime(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < minCertLifetime {
		return 0, fmt.Errorf("%.60q is not a duration of %v or more, such as 24h", text, minCertLifetime)
	}
	return d, nil
}

// names are the host names and IPs for a certificate.
type names []string

func (n names) String() string { return strings.Join(n, ",") }

func parseNames(text string) (names, error) {
	var found names
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		domain, wild := strings.CutPrefix(item, "*.")
		name, port, err := roster.ParseHostPort(domain)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", roster.Quote(item), err)
		case port != 0:
			return nil, fmt.Errorf("%s: a certificate names no port; leave it out", roster.Quote(item))
		case wild:
			name = "*." + name
		}
		if found = appendNew(found, name); len(found) > maxCertNames {
			return nil, fmt.Errorf("there are more than %d names; a wildcard such as *.example.com covers many", maxCertNames)
		}
	}
	return found, nil
}
