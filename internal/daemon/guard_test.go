package daemon

import (
	"net/url"
	"testing"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/autoetcd/autoetcd/internal/config"
)

func TestPeerCertsRequired(t *testing.T) {
	secure, plain := url.URL{Scheme: "https"}, url.URL{Scheme: "http"}
	withCA := transport.TLSInfo{TrustedCAFile: "ca.crt"}
	for name, test := range map[string]struct {
		member config.Member
		want   bool
	}{
		"issued":       {config.Member{IssuePeer: true, Etcd: &embed.Config{ListenPeerUrls: []url.URL{secure}}}, true},
		"own CA":       {config.Member{Etcd: &embed.Config{ListenPeerUrls: []url.URL{secure}, PeerTLSInfo: withCA}}, true},
		"self-signed":  {config.Member{Etcd: &embed.Config{ListenPeerUrls: []url.URL{secure}, PeerAutoTLS: true}}, false},
		"also plain":   {config.Member{Etcd: &embed.Config{ListenPeerUrls: []url.URL{secure, plain}, PeerTLSInfo: withCA}}, false},
		"clients only": {config.Member{Etcd: &embed.Config{ListenPeerUrls: []url.URL{plain}, ListenClientUrls: []url.URL{secure}, ClientTLSInfo: withCA}}, false},
	} {
		if got := peerCertsRequired(&test.member); got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
