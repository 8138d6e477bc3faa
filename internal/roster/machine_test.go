package roster

import (
	"context"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func ips(list string) (all []netip.Addr) {
	for text := range strings.FieldsSeq(list) {
		all = append(all, netip.MustParseAddr(text))
	}
	return all
}

func TestLocate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dns := map[string]string{"me": "fd00::1 127.0.1.1 ::ffff:10.0.0.1", "other": "10.0.0.2", "debian": "127.0.1.1"}
		m := Machine{IPs: ips("127.0.0.1 10.0.0.1 fd00::1"), Resolve: func(ctx context.Context, name string) ([]netip.Addr, error) {
			if dns[name] == "" {
				<-ctx.Done()
			}
			return ips(dns[name]), ctx.Err()
		}}
		want := map[string]string{
			"10.0.0.1": "10.0.0.1", "fd00::1": "fd00::1", "127.9.9.9": "127.9.9.9", "localhost": "127.0.0.1",
			"me": "10.0.0.1", "debian": "127.0.1.1", "10.0.0.2": "", "other": "", "::1": "", "hangs": "", "hangs-too": "",
		}
		var hosts []string
		for host := range want {
			hosts = append(hosts, host)
		}

		start := time.Now()
		places := m.Locate(t.Context(), hosts...)
		if took := time.Since(start); took != LookupTimeout {
			t.Errorf("two hung lookups took %v", took)
		}
		for host, local := range want {
			if p := places[host]; p.IsLocal() != (local != "") || p.IsLocal() && p.Local.String() != local {
				t.Errorf("%s: got %v, want %q", host, p.Local, local)
			}
		}
		if places["hangs"].Resolved() || !places["me"].Meets(places["fd00::1"]) || places["me"].Meets(places["other"]) {
			t.Errorf("wrong places: %v", places)
		}
	})
}

func TestThisMachineHasLoopback(t *testing.T) {
	m, err := ThisMachine()
	if err != nil {
		t.Fatal(err)
	}
	if !(Place{IPs: m.IPs}).Meets(Place{IPs: ips("127.0.0.1")}) {
		t.Errorf("got %v", m.IPs)
	}
}
