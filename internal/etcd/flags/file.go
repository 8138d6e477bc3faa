package flags

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"
)

// MaxFileBytes limits a configuration file.
const MaxFileBytes = 1 << 20

// fileKeys maps each key of a configuration file to its flag; a nested key is section.key.
// embed.ConfigFromFile is no use here: it exits on a bad URL, opens the log files, and skips
// in silence the keys that etcd has dropped.
var fileKeys = func() map[string]string {
	keys := map[string]string{
		"client-transport-security.allowed-hostname":           "client-cert-allowed-hostname",
		"peer-transport-security.allowed-hostname":             "peer-cert-allowed-hostname",
		"peer-transport-security.allowed-cn":                   "peer-cert-allowed-cn",
		"peer-transport-security.skip-client-san-verification": "peer-skip-client-san-verification",
		"socket-options.reuse-port":                            "socket-reuse-port",
		"socket-options.reuse-address":                         "socket-reuse-address",
		"discovery-config.endpoints":                           "discovery-endpoints",
		"discovery-config.token":                               "discovery-token",
		"discovery-config.dial-timeout":                        "discovery-dial-timeout",
		"discovery-config.request-timeout":                     "discovery-request-timeout",
		"experimental-snapshot-catch-up-entries":               "experimental-snapshot-catchup-entries",
	}
	for _, key := range []string{
		"cert-file", "key-file", "client-cert-file", "client-key-file",
		"client-cert-auth", "trusted-ca-file", "auto-tls", "ca-file",
	} {
		keys["client-transport-security."+key] = key
		keys["peer-transport-security."+key] = "peer-" + key
	}

	top := []string{
		"listen-peer-urls", "listen-client-urls", "listen-client-http-urls", "initial-advertise-peer-urls",
		"advertise-client-urls", "cors", "host-whitelist", featureGates, "enable-v2",
	}
	top = slices.AppendSeq(top, maps.Keys(legacyFlags))
	for field := range reflect.TypeFor[Config]().Fields() {
		top = append(top, field.Tag.Get("json"))
	}
	for _, key := range top {
		// No release read these two outside their sections.
		if key != "ca-file" && key != "peer-ca-file" {
			keys[key] = key
		}
	}
	return keys
}()

func (r *Result) readFile(stock *flag.FlagSet) (settings, error) {
	file, err := os.Open(r.File)
	if err != nil {
		return nil, fmt.Errorf("configuration file: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("configuration file: %w", err)
	}
	found, err := r.parseFile(stock, text)
	if err != nil {
		return nil, fmt.Errorf("configuration file %s: %w", r.File, err)
	}
	return found, nil
}

func (r *Result) parseFile(stock *flag.FlagSet, text []byte) (settings, error) {
	values, err := decodeYAML(text)
	if err != nil {
		return nil, err
	}
	if len(values) == 0 {
		r.warnf("%s sets nothing, so etcd's defaults apply", r.File)
	}
	found := settings{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		origin := fmt.Sprintf("%s in %s", key, r.File)
		f := stock.Lookup(fileKeys[key])
		if f == nil {
			r.warnf("%s is ignored: %s", origin, whyNoKey(key))
			continue
		}
		value, err := flagText(f, values[key])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		if value != "" {
			found[f.Name] = setting{value, origin}
		}
	}
	return found, nil
}

// decodeYAML returns the values by key, lower-cased as etcd ignores case, without the null ones.
func decodeYAML(text []byte) (map[string]any, error) {
	if len(text) > MaxFileBytes {
		return nil, fmt.Errorf("larger than %d MiB", MaxFileBytes>>20)
	}
	asJSON, err := yaml.YAMLToJSON(text)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(asJSON))
	decoder.UseNumber()
	var top map[string]any
	if decoder.Decode(&top) != nil {
		return nil, errors.New("expected YAML lines of the form key: value")
	}

	values := map[string]any{}
	for key, value := range top {
		key = strings.ToLower(key)
		section, isSection := value.(map[string]any)
		switch {
		case isSection && isSectionName(key):
			for inner, value := range section {
				values[key+"."+strings.ToLower(inner)] = value
			}
		case value != nil && isSectionName(key):
			return nil, fmt.Errorf("%s: expected indented lines of the form key: value", key)
		default:
			values[key] = value
		}
	}
	maps.DeleteFunc(values, func(_ string, value any) bool { return value == nil })
	return values, nil
}

func isSectionName(name string) bool {
	for key := range fileKeys {
		if strings.HasPrefix(key, name+".") {
			return true
		}
	}
	return false
}

func whyNoKey(name string) string {
	for key, flagName := range fileKeys {
		if section, inner, nested := strings.Cut(key, "."); nested && flagName == name {
			return fmt.Sprintf("etcd reads it only as %s under %s", inner, section)
		}
	}
	return "etcd has no such key"
}

// flagText spells a YAML value as the command line would.
func flagText(f *flag.Flag, value any) (string, error) {
	switch value := value.(type) {
	case string:
		return strings.TrimSpace(value), nil
	case bool:
		return fmt.Sprint(value), nil
	case json.Number:
		if isDuration(f) {
			return value.String() + "ns", nil
		}
		return value.String(), nil
	case []any:
		items := make([]string, len(value))
		for i, item := range value {
			var err error
			if items[i], err = flagText(f, item); err != nil {
				return "", err
			}
		}
		return strings.Join(items, ","), nil
	}
	return "", errors.New("expected a value or a list of values")
}

func isDuration(f *flag.Flag) bool {
	getter, ok := f.Value.(flag.Getter)
	if ok {
		_, ok = getter.Get().(time.Duration)
	}
	return ok
}
