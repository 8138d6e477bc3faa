package proxy

import (
	"flag"
	"net/url"
	"strings"
	"testing"
)

func FuzzOptions(f *testing.F) {
	f.Add("--data-store-address=etcd://127.0.0.1:6666 -netmaster-address 127.0.0.1:9999 --data-store-driver ETCD")
	f.Add("--data-store-address https://[::1]:1/x --data-store-cacert ca --client-write-timeout 99")
	f.Add("--data-store-address etcd://a:6666,b:6666 --netmaster-address 127.0.0.1:9999")
	f.Fuzz(func(t *testing.T, line string) {
		o, err := Parse(strings.Fields(line), func(string) string { return "" }, func(*flag.FlagSet) error { return nil })
		if err != nil {
			return
		}
		if store, err := url.Parse(o.store); err != nil || !strings.HasPrefix(store.Scheme, "http") || store.Path != "" {
			t.Errorf("%q gives the store %q (%v)", line, o.store, err)
		}
	})
}
