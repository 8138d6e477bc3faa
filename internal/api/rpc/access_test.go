package rpc

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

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
	admins := Admins{Auth: true, Hashes: map[string][]byte{"root": nil}}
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
