package daemon

import (
	"testing"

	"github.com/autoetcd/autoetcd/internal/model"
)

func TestWhichDataMayHaveUsedTheCAs(t *testing.T) {
	at := func(url string) []model.Member { return []model.Member{{PeerURLs: []string{url}}} }
	for name, test := range map[string]struct {
		disk             model.Contents
		issuesPeer, want bool
	}{
		"blank":              {model.Contents{Disk: model.Blank}, true, false},
		"TLS peers":          {model.Contents{Disk: model.Intact, Members: at("https://a:2380")}, true, true},
		"TLS is turned on":   {model.Contents{Disk: model.Intact, Members: at("http://a:2380")}, true, false},
		"TLS clients alone":  {model.Contents{Disk: model.Intact, Members: at("http://a:2380")}, false, true},
		"stock etcd's data":  {model.Contents{Disk: model.Intact, Members: at("https://a:2380"), Stock: model.StockDisk{Stock: model.Stock{Pending: true}}}, true, false},
		"it cannot be known": {model.Contents{Disk: model.Damaged}, true, true},
	} {
		if got := mayHaveUsedCAs(test.disk, test.issuesPeer); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
