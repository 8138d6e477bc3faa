package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

// enterProgram makes a program that uses the module "lib", and on macOS "bare" too.
func enterProgram(t *testing.T) {
	files := fstest.MapFS{}
	for name, text := range map[string]string{
		"go.mod": "module program\ngo 1.26\nrequire (\nlib v1.2.3\nbare v1.0.0\n)\nreplace lib => ./lib\nreplace bare => ./bare\n",

		"main.go":                 `package main; import (_ "fmt"; _ "lib/borrowed/deep")`,
		"main_darwin.go":          `package main; import _ "bare"`,
		"lib/go.mod":              "module lib",
		"lib/License.md":          "terms of lib",
		"lib/NOTICE":              "notice of lib",
		"lib/borrowed/COPYING":    "terms of the borrowed code",
		"lib/borrowed/deep/a.go":  "package deep",
		"lib/borrowed/license.go": "package borrowed // irrelevant",
		"lib/unused/LICENSE":      "irrelevant",
		"bare/go.mod":             "module bare",
		"bare/NOTICE":             "a notice grants nothing",
		"bare/a.go":               "package bare",
	} {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
}

func TestWritesTheTermsOfLinkedCodeOnly(t *testing.T) {
	enterProgram(t)
	if err := write("out", ".", "linux", "amd64"); err != nil {
		t.Fatal(err)
	}
	out, _ := os.ReadFile("out")
	for text, want := range map[string]bool{
		"Go: LICENSE": true, "lib v1.2.3: License.md": true, "terms of lib": true, "notice of lib": true,
		"terms of the borrowed code": true, "irrelevant": false, "bare v1": false,
	} {
		if strings.Contains(string(out), text) != want {
			t.Errorf("the output holds %q: %t, want %t", text, !want, want)
		}
	}
}

func TestAModuleWithNoLicenceFails(t *testing.T) {
	enterProgram(t)
	if err := write("out", ".", "darwin", "arm64"); err == nil || !strings.Contains(err.Error(), "bare v1.0.0 has no licence") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat("out"); err == nil {
		t.Error("a failed run wrote its file")
	}
}
