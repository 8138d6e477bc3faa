package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A component is a module, or Go's standard library.
type component struct {
	name, root string
	// dirs holds each linked package's directory and those above it, relative
	// to root: code that a module has borrowed keeps its licence beside it.
	dirs map[string]bool
}

// linkedInto lists a program's components by name, without its own module.
func linkedInto(program, goos, goarch string) ([]component, error) {
	list := exec.Command("go", "list", "-deps", "-json=Dir,Standard,Module", program)
	list.Env, list.Stderr = append(os.Environ(), "GOOS="+goos, "GOARCH="+goarch, "CGO_ENABLED=0"), os.Stderr
	out, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("list the packages of %s: %w", program, err)
	}
	goDir, err := goLicenceDir()
	if err != nil {
		return nil, err
	}
	found := map[string]component{}
	for packages := json.NewDecoder(bytes.NewReader(out)); packages.More(); {
		var p struct {
			Dir      string
			Standard bool
			Module   struct {
				Path, Version, Dir string
				Main               bool
			}
		}
		if err := packages.Decode(&p); err != nil {
			return nil, err
		}
		name, root := p.Module.Path+" "+p.Module.Version, p.Module.Dir
		if p.Standard {
			name, root = "Go", goDir
		} else if p.Module.Main {
			continue
		}
		if _, known := found[name]; !known {
			found[name] = component{name, root, map[string]bool{".": true}}
		}
		dir, err := filepath.Rel(root, p.Dir)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for ; dir != "."; dir = filepath.Dir(dir) {
			found[name].dirs[dir] = true
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b component) int { return strings.Compare(a.name, b.name) }), nil
}

// goLicenceDir allows for Homebrew, which keeps the licence above GOROOT.
func goLicenceDir() (string, error) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return "", fmt.Errorf("find GOROOT: %w", err)
	}
	return strings.TrimSuffix(strings.TrimSpace(string(goroot)), "/libexec"), nil
}

var (
	licenceName = regexp.MustCompile(`(?i)^((un)?licen[cs]e|copying)([._-].*)?$`)
	noticeName  = regexp.MustCompile(`(?i)^(notice|patents|copyright)([._-].*)?$`)
)

type document struct {
	name string
	text []byte
}

// documents fails unless a licence at the root covers the whole component.
func (c component) documents() ([]document, error) {
	var documents []document
	licensed := false
	for _, dir := range slices.Sorted(maps.Keys(c.dirs)) {
		entries, err := os.ReadDir(filepath.Join(c.root, dir))
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			isLicence := licenceName.MatchString(entry.Name())
			if entry.IsDir() || filepath.Ext(entry.Name()) == ".go" || !isLicence && !noticeName.MatchString(entry.Name()) {
				continue
			}
			name := filepath.Join(dir, entry.Name())
			text, err := os.ReadFile(filepath.Join(c.root, name))
			if err != nil {
				return nil, err
			}
			documents = append(documents, document{name, text})
			licensed = licensed || isLicence && dir == "." && len(bytes.TrimSpace(text)) > 0
		}
	}
	if !licensed {
		return nil, fmt.Errorf("%s has no licence file in %s; use a release of it that has one, or do without it", c.name, c.root)
	}
	return documents, nil
}
