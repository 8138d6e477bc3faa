package config

import (
	"net/url"
	"testing"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"
)

func TestPeerCertsRequired(t *testing.T) {
	secure, plain := url.URL{Scheme: "https"}, url.URL{Scheme: "http"}
	withCA := transport.TLSInfo{TrustedCAFile: "ca.crt"}
	for name, test := range map[string]struct {
		member Member
		want   bool
	}{
		"issued":       {Member{IssuePeer: true, Etcd: &embed.Config{ListenPeerUrls: []url.URL{secure}}}, true},
		"own CA":       {Member{Etcd: &embed.Config{ListenPeerUrls: []url.URL{secure}, PeerTLSInfo: withCA}}, true},
		"self-signed":  {Member{Etcd: &embed.Config{ListenPeerUrls: []url.URL{secure}, PeerAutoTLS: true}}, false},
		"also plain":   {Member{Etcd: &embed.Config{ListenPeerUrls: []url.URL{secure, plain}, PeerTLSInfo: withCA}}, false},
		"clients only": {Member{Etcd: &embed.Config{ListenPeerUrls: []url.URL{plain}, ListenClientUrls: []url.URL{secure}, ClientTLSInfo: withCA}}, false},
	} {
		if got := test.member.PeerCertsRequired(); got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
