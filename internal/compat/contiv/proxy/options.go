package proxy

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"time"
)

// Options are the proxy's settings.
type Options struct {
	listen, certFile, keyFile      string
	netmaster, driver, store       string
	storeCA, storeCert, storeKey   string
	netmasterTimeout               int
	readTimeout, writeTimeout      int
	uiDir, passwordFile, password  string
	skipNetmaster, skipVersionTest bool

	// Debug asks for a line for each request.
	Debug bool
}

// Flags returns the flags that fill o. As in Contiv's proxy they take one dash or two.
func (o *Options) Flags() *flag.FlagSet {
	flags := flag.NewFlagSet("proxy", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&o.listen, "listen-address", ":10000", "the `address` to serve HTTPS on")
	flags.StringVar(&o.certFile, "tls-certificate", "cert.pem", "the certificate `file`, read again when it changes")
	flags.StringVar(&o.keyFile, "tls-key-file", "local.key", "its key `file`, RSA or EC, which also seals the stored secrets")
	flags.StringVar(&o.netmaster, "netmaster-address", "localhost:9999", "netmaster's `host:port`; of several, comma-separated, one that answers is used")
	flags.StringVar(&o.driver, "data-store-driver", "", "the store's `kind`: etcd")
	flags.StringVar(&o.store, "data-store-address", "", "the `URL` of an etcd that serves the v2 API")
	flags.StringVar(&o.storeCA, "data-store-cacert", "", "the store's CA `file`")
	flags.StringVar(&o.storeCert, "data-store-cert", "", "a client certificate `file` for the store")
	flags.StringVar(&o.storeKey, "data-store-key", "", "its key `file`")
	flags.IntVar(&o.netmasterTimeout, "netmaster-timeout", 10, "`seconds` that netmaster may take")
	flags.IntVar(&o.readTimeout, "client-read-timeout", 5, "`seconds` that a client may take to send its request")
	flags.IntVar(&o.writeTimeout, "client-write-timeout", 11, "`seconds` within which it is answered; more than netmaster-timeout")
	flags.StringVar(&o.uiDir, "ui-dir", "", "serve Contiv's UI from this `directory`, not the built-in page")
	flags.StringVar(&o.passwordFile, "admin-password-file", "", "the `file` with the admin's first password, generated if missing (default admin-password beside the TLS key)")
	flags.BoolVar(&o.Debug, "debug", false, "log each request")
	return flags
}

// Parse lets readVariables set flags, and then reads the arguments, which win.
// Its error is flag.ErrHelp, or a mistake in them.
func Parse(args []string, getenv func(string) string, readVariables func(*flag.FlagSet) error) (*Options, error) {
	o := &Options{
		password:      getenv("AUTOETCD_ADMIN_PASSWORD"),
		skipNetmaster: getenv("NO_NETMASTER_STARTUP_CHECK") != "", skipVersionTest: getenv("NO_NETMASTER_SEMVER_CHECK") != "",
	}
	flags := o.Flags()
	if err := errors.Join(readVariables(flags), flags.Parse(args)); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	return o, o.check()
}

func (o *Options) check() error {
	store, err := url.Parse(strings.TrimSpace(o.store))
	if err == nil && store.Scheme == "etcd" {
		store, err = url.Parse("http://" + store.Host) // only then is the port checked, and a list refused
	}
	driver := strings.ToLower(strings.TrimSpace(o.driver))
	switch {
	case driver == "consul" || err == nil && store.Scheme == "consul":
		return errors.New("the consul driver is not supported: copy the keys under auth_proxy/ into an etcd, and use --data-store-driver etcd")
	case driver != "" && driver != "etcd":
		return fmt.Errorf("--data-store-driver is etcd, not %q", o.driver)
	case err != nil || store.Host == "" || store.Scheme != "http" && store.Scheme != "https":
		return errors.New("--data-store-address needs one URL, such as http://127.0.0.1:6666")
	case (o.storeCert == "") != (o.storeKey == ""):
		return errors.New("--data-store-cert and --data-store-key go together")
	case o.storeCA+o.storeCert != "" && store.Scheme != "https":
		return errors.New("the store's certificates need an https:// --data-store-address")
	case min(o.netmasterTimeout, o.readTimeout, o.writeTimeout) <= 0:
		return errors.New("each timeout must be above 0 seconds")
	case len(o.netmasters()) == 0:
		return errors.New("--netmaster-address is empty; give host:port")
	case o.writeTimeout <= o.netmasterTimeout:
		return errors.New("--client-write-timeout must be longer than --netmaster-timeout")
	}
	for _, address := range o.netmasters() {
		if _, _, err := net.SplitHostPort(address); err != nil || strings.Contains(address, "/") {
			return fmt.Errorf("--netmaster-address is host:port, or several with commas between, not %q", o.netmaster)
		}
	}
	o.store = store.Scheme + "://" + store.Host
	return nil
}

func (o *Options) netmasters() []string {
	return strings.Fields(strings.ReplaceAll(o.netmaster, ",", " "))
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }
