package main

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/autoetcd/autoetcd/internal/api/status"
)

// releasedPath lists what programs and manifests may rely on. Lines are only ever added.
const releasedPath = "testdata/released.txt"

func TestWhatWasReleasedIsStillThere(t *testing.T) {
	text, err := os.ReadFile(releasedPath)
	if err != nil {
		t.Fatal(err)
	}
	released := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	present := slices.Concat(commandsAndFlags(), chartValues(t),
		jsonFields("status ", reflect.TypeFor[status.Status]()))

	for _, line := range released {
		if !slices.Contains(present, line) {
			t.Errorf("released, but gone or changed: %s", line)
		}
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(released, present))))
	if *update {
		if err := os.WriteFile(releasedPath, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if len(all) > len(released) {
		t.Errorf("%s lacks %d additions; run `make reference`", releasedPath, len(all)-len(released))
	}
}

func commandsAndFlags() (lines []string) {
	walk(newRoot(), func(cmd *cobra.Command) {
		revealFlags(cmd)
		lines = append(lines, cmd.CommandPath())
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			lines = append(lines, fmt.Sprintf("%s --%s=%s", cmd.CommandPath(), f.Name, f.DefValue))
			if f.Shorthand != "" {
				lines = append(lines, cmd.CommandPath()+" -"+f.Shorthand)
			}
		})
	})
	return lines
}

func chartValues(t *testing.T) []string {
	var values map[string]any
	text, err := os.ReadFile("../../deploy/chart/values.yaml")
	if err == nil {
		err = yaml.Unmarshal(text, &values)
	}
	if err != nil {
		t.Fatal(err)
	}
	return keyPaths("chart ", values)
}

func keyPaths(prefix string, values map[string]any) (paths []string) {
	for key, value := range values {
		inner, _ := value.(map[string]any)
		paths = append(append(paths, prefix+key), keyPaths(prefix+key+".", inner)...)
	}
	return paths
}

// jsonFields names each field of a document, with its kind.
func jsonFields(prefix string, document reflect.Type) (lines []string) {
	for _, field := range reflect.VisibleFields(document) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" {
			continue
		}
		inner := field.Type
		for ; inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice; inner = inner.Elem() {
			if inner.Kind() == reflect.Slice {
				name += "[]"
			}
		}
		lines = append(lines, fmt.Sprintf("%s%s %s", prefix, name, inner.Kind()))
		if inner.Kind() == reflect.Struct {
			lines = append(lines, jsonFields(prefix+name+".", inner)...)
		}
	}
	return lines
}
