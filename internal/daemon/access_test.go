package daemon

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autoetcd/autoetcd/internal/etcd/datadir"
	"github.com/autoetcd/autoetcd/internal/model"
)

func TestOnlyListedHostsWithDataListOthers(t *testing.T) {
	peer := func(address string, disk model.Disk, lists string) model.Peer {
		return model.Peer{Address: address, Report: &model.Report{Disk: disk, Roster: []string{lists}}}
	}
	self := &model.Report{Roster: []string{"blank"}, Members: []model.Member{{Address: "member"}, {Address: "silent"}}}
	listed := listedHosts(self, []model.Peer{
		peer("member", model.Intact, "spare"), peer("blank", model.Blank, "outsider"), peer("outsider", model.Intact, "outsider"), {Address: "silent"},
	})
	if got, want := slices.Sorted(maps.Keys(listed)), []string{"blank", "member", "silent", "spare"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestGuessesAreBoundedForEachAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g guesses
		guesser, checked := netip.MustParseAddr("192.0.2.1"), 0
		for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(time.Millisecond) {
			_ = g.try(t.Context(), guesser, func() error { checked++; return errWrongLogin })
		}
		if most := freeGuesses + int(time.Minute/guessInterval); checked > most || checked < most-2 {
			t.Errorf("%d guesses were checked in a minute, want about %d", checked, most)
		}
		for range 2 * freeGuesses {
			if err := g.try(t.Context(), netip.MustParseAddr("192.0.2.2"), func() error { return nil }); err != nil {
				t.Fatalf("another address is held up: %v", err)
			}
		}
	})
}

func TestAUserWithoutAPasswordNeedsItsCertificate(t *testing.T) {
	admins := datadir.Admins{Auth: true, Hashes: map[string][]byte{"root": nil}}
	for claim, want := range map[login]error{
		{User: "root"}:                  errWrongLogin,
		{User: "root", Certified: true}: nil,
		{User: "app", Certified: true}:  errNotRootCertificate,
	} {
		if got := verifyLogin(admins, claim); !errors.Is(got, want) {
			t.Errorf("%+v: got %v, want %v", claim, got, want)
		}
	}
}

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
