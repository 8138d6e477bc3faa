package main

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

const maxProgramSize = 1 << 30

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

// readProgram refuses a file that would fail only once a node tried to run it.
func readProgram(path, arch string) ([]byte, error) {
	machine, known := machines[arch]
	if !known {
		return nil, fmt.Errorf("unknown architecture %q; use amd64 or arm64", arch)
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxProgramSize {
		return nil, fmt.Errorf("%s is not a file of at most 1 GiB; give the path of the program itself", path)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, err := elf.NewFile(bytes.NewReader(content))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s is not a Linux program (%w); give one built for linux/%s", path, err, arch)
	case file.Machine != machine:
		return nil, fmt.Errorf("%s is built for %s; give one built for %s", path, file.Machine, arch)
	case slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }):
		return nil, fmt.Errorf("%s needs shared libraries, which the image lacks; give a static build", path)
	}
	return content, nil
}

func busyboxFiles(path, arch string) ([]entry, error) {
	busybox, err := readProgram(path, arch)
	if err != nil {
		return nil, err
	}
	names := applets(busybox)
	if names == nil {
		return nil, fmt.Errorf("%s is not a busybox with sh and cat; give one, such as Debian's busybox-static", path)
	}
	files := []entry{{path: "bin/", mode: 0o755}, {path: "bin/busybox", mode: 0o755, content: busybox}}
	for _, applet := range names {
		if applet != "busybox" {
			files = append(files, entry{path: "bin/" + applet, link: "busybox"})
		}
	}
	return files, nil
}

var appletName = regexp.MustCompile(`^[a-z\[][a-z0-9_.\[-]*$`)

// applets reads what `busybox --list` would print, since a busybox for another
// architecture cannot be run. The names are stored in order, each ended by a NUL.
func applets(busybox []byte) []string {
	var run []string
	for word := range strings.SplitSeq(string(busybox)+"\x00", "\x00") {
		valid := appletName.MatchString(word)
		if len(run) > 0 && (!valid || word <= run[len(run)-1]) {
			if slices.Contains(run, "cat") && slices.Contains(run, "sh") {
				return run
			}
			run = nil
		}
		if valid {
			run = append(run, word)
		} else if strings.HasSuffix(word, "[") { // No NUL need precede the first name.
			run = []string{"["}
		}
	}
	return nil
}
