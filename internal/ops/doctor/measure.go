package doctor

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/rpc"
	"github.com/autoetcd/autoetcd/internal/pki"
	"github.com/autoetcd/autoetcd/internal/roster"
)

// maxPeers bounds the sockets that are open at once.
const maxPeers = 64

func measure(ctx context.Context, s subject) facts {
	f := facts{subject: s, user: os.Geteuid()}
	var group sync.WaitGroup
	group.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, diskLimit)
		defer cancel()
		// One after the other, in case they share a device.
		f.data = measureDisk(ctx, s.Needs.DataDir)
		if s.Needs.WALDir != "" {
			f.wal = new(measureDisk(ctx, s.Needs.WALDir))
		}
	})
	group.Go(func() { f.certificates = measureCertificates(ctx, s.Needs) })
	group.Go(func() { f.measureNetwork(ctx) })
	group.Wait()
	return f
}

// measureNetwork takes at most four steps: one to learn the peers, and three for each.
func (f *facts) measureNetwork(ctx context.Context) {
	caller := newCaller(f.subject)
	var (
		group  sync.WaitGroup
		listed roster.Roster
	)
	group.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, stepLimit)
		defer cancel()
		f.ports = measurePorts(ctx, f.Needs.Listeners)
		if f.running != nil || slices.ContainsFunc(f.ports, func(p port) bool { return p.Role == "peer" && p.isTaken() }) {
			f.own = new(caller.askOwn(ctx, f.Contact))
		}
	})
	group.Go(func() { listed, f.rosterErr = readRoster(ctx, f.roster) })
	group.Wait()

	f.rosterWarnings = listed.Warnings
	addresses := listed.Addresses()
	if f.runs() {
		addresses = slices.Concat(addresses, f.own.Roster)
		for _, m := range f.own.Members { // a list need not name those that joined later
			addresses = append(addresses, m.Address)
		}
	}
	slices.Sort(addresses)
	addresses = slices.DeleteFunc(slices.Compact(addresses), func(a string) bool { return a == f.Address || a == "" })

	f.peers = make([]peer, min(len(addresses), maxPeers))
	f.unchecked = len(addresses) - len(f.peers)
	for i := range f.peers {
		group.Go(func() { f.peers[i] = caller.measurePeer(ctx, addresses[i]) })
	}
	group.Wait()
}

func readRoster(ctx context.Context, source roster.Source) (roster.Roster, error) {
	if source == nil {
		return roster.Roster{}, nil
	}
	return within(ctx, stepLimit, func(ctx context.Context) (roster.Roster, error) {
		if lagging, ok := source.(roster.Refresher); ok {
			lagging.Refresh(ctx)
		}
		return source.Roster()
	})
}

func measureCertificates(ctx context.Context, needs rpc.Needs) (found []certificate) {
	ctx, cancel := context.WithTimeout(ctx, diskLimit)
	defer cancel()
	check := func(what string, read func() ([]string, error)) {
		warnings, err := within(ctx, diskLimit, func(context.Context) ([]string, error) { return read() })
		// With a Secret, the first member to start makes the CAs.
		if needs.CASecret == "" || !errors.Is(err, pki.ErrNoCA) {
			found = append(found, certificate{what, warnings, err})
		}
	}
	if needs.CADir != "" {
		check("the CA directory "+needs.CADir, func() ([]string, error) {
			authority, err := pki.NewDirSource(needs.CADir).Authority()
			if err != nil {
				return nil, err
			}
			return authority.Warnings(time.Now()), nil
		})
	}
	for _, pair := range needs.KeyPairs {
		check("the certificate "+pair.CertFile, func() ([]string, error) {
			return pki.CheckFiles(pair.CertFile, pair.KeyFile, pair.CAFile, pair.Hosts, time.Now())
		})
	}
	return found
}
