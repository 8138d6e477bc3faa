package flags

import (
	"flag"
	"strings"

	"go.etcd.io/etcd/pkg/v3/flags"

	"github.com/autoetcd/autoetcd/internal/sys/lazy"
)

var (
	serviceLink = lazy.Regexp(`^\w+_(SERVICE_HOST=|SERVICE_PORT(_\w+)?=|PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?=|PORT=(tcp|udp|sctp)://)`)
	// Variables that are no flag, yet mean something to etcd's libraries, to autoetcd or to Contiv's init container.
	notAFlag = lazy.Regexp(`^ETCD_(UNSUPPORTED_ARCH|CLIENT_DEBUG|VERIFY|ROOT_PASSWORD(_FILE)?|INIT_\w+)$`)
)

// A Variable is an environment variable that stands for a flag.
type Variable struct{ Name, Flag, Value string }

// Variables finds the PREFIX_SOME_NAME variables for the flags in fs, and the names of those
// that match no flag. It leaves out empty ones, and those that Kubernetes makes up for
// Services: one called etcd-client yields ETCD_CLIENT_PORT=tcp://10.96.0.9:2379.
func Variables(prefix string, fs *flag.FlagSet, environ []string) (known []Variable, unknown []string) {
	flagOf := map[string]string{}
	fs.VisitAll(func(f *flag.Flag) { flagOf[flags.FlagToEnv(prefix, f.Name)] = f.Name })
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		value = strings.TrimSpace(value) // an environment file with CRLF line ends leaves the CR
		switch {
		case value == "" || !strings.HasPrefix(name, prefix+"_") || serviceLink().MatchString(entry):
		case flagOf[name] != "":
			known = append(known, Variable{name, flagOf[name], value})
		default:
			unknown = append(unknown, name)
		}
	}
	return known, unknown
}

func (r *Result) readEnviron(stock *flag.FlagSet, environ []string) settings {
	found := settings{}
	known, unknown := Variables("ETCD", stock, environ)
	for _, v := range known {
		if v.Flag != "version" { // images use ETCD_VERSION for their own ends
			found[v.Flag] = setting{v.Value, v.Name}
		}
	}
	for _, name := range unknown {
		if !notAFlag().MatchString(name) {
			r.warnf("%s is ignored: etcd has no such setting", name) // never the value: it may be a password
		}
	}
	return found
}
