package main

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

const appletTable = "\x00cat\x00usage\x00\x00\x01[\x00[[\x00busybox\x00cat\x00run-parts\x00sh\x00\x00zebra\x00"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// program is the least that passes for an executable.
func program(arch string, segment elf.ProgType, body string) []byte {
	header := elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), 1},
		Type:  uint16(elf.ET_EXEC), Machine: uint16(machines[arch]), Version: 1, Phoff: 64, Phentsize: 56, Phnum: 1,
	}
	content, _ := binary.Append(nil, binary.LittleEndian, header)
	content, _ = binary.Append(content, binary.LittleEndian, elf.Prog64{Type: uint32(segment)})
	return append(content, body...)
}

// enterWorkspace moves to a directory of inputs, good and bad.
func enterWorkspace(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	for arch := range machines {
		must(t, os.WriteFile("autoetcd-"+arch, program(arch, elf.PT_LOAD, "autoetcd"), 0o600))
		must(t, os.WriteFile("busybox-"+arch, program(arch, elf.PT_LOAD, appletTable), 0o600))
	}
	must(t, os.WriteFile("dynamic", program("amd64", elf.PT_INTERP, appletTable), 0o600))
	must(t, os.WriteFile("script", []byte("#!/bin/sh\n"), 0o600))
}

func runWith(t *testing.T, args string) (string, error) {
	var out strings.Builder
	err := run(t.Context(), strings.Fields("-name localhost/autoetcd:dev -arch amd64 -binary autoetcd-{arch} "+args), &out)
	return out.String(), err
}

// unpack checks an image and returns its configuration and files. A link reads "-> TARGET".
func unpack(t *testing.T, image v1.Image) (*v1.ConfigFile, map[string]string) {
	t.Helper()
	must(t, validate.Image(image))
	config, err := image.ConfigFile()
	must(t, err)
	files := map[string]string{}
	stream := mutate.Extract(image)
	defer stream.Close()
	for r := tar.NewReader(stream); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return config, files
		}
		must(t, err)
		content, err := io.ReadAll(r)
		must(t, err)
		files[header.Name] = string(content)
		if header.Linkname != "" {
			files[header.Name] = "-> " + header.Linkname
		}
		if strings.Contains(header.Name, "bin/") && header.Mode&0o005 != 0o005 {
			t.Errorf("not every user may run %s: its mode is %o", header.Name, header.Mode)
		}
	}
}

func TestArchivesHoldWhatManifestsCall(t *testing.T) {
	for _, c := range []struct {
		variant, args   string
		entrypoint, cmd []string
		shell           string
	}{
		{variant: "plain", entrypoint: []string{"/usr/local/bin/autoetcd"}},
		{variant: "compat", args: "-busybox busybox-{arch}", cmd: []string{"/usr/local/bin/etcd"}, shell: "-> busybox"},
	} {
		t.Run(c.variant, func(t *testing.T) {
			enterWorkspace(t)
			_, err := runWith(t, "-arch arm64 -output dist/image.tar "+c.args)
			must(t, err)
			tag, err := name.NewTag("localhost/autoetcd:dev")
			must(t, err)
			image, err := tarball.ImageFromPath(filepath.Join("dist", "image.tar"), &tag)
			must(t, err)
			config, files := unpack(t, image)

			if config.Platform().String() != "linux/arm64" || !slices.Equal(config.Config.Entrypoint, c.entrypoint) || !slices.Equal(config.Config.Cmd, c.cmd) {
				t.Errorf("unexpected configuration: %+v", config)
			}
			for path, want := range map[string]string{
				"usr/local/bin/autoetcd": string(program("arm64", elf.PT_LOAD, "autoetcd")),
				"usr/local/bin/etcd":     "-> autoetcd",
				"usr/local/bin/etcdctl":  "-> autoetcd",
				"usr/local/bin/etcdutl":  "-> autoetcd",
				"bin/sh":                 c.shell,
				"bin/cat":                c.shell,
			} {
				if files[path] != want {
					t.Errorf("%s is %q, want %q", path, files[path], want)
				}
			}
			if !x509.NewCertPool().AppendCertsFromPEM([]byte(files["etc/ssl/certs/ca-certificates.crt"])) {
				t.Error("the image has no CA roots")
			}
		})
	}
}

func TestTheSameInputsGiveTheSameArchive(t *testing.T) {
	var archives [2][]byte
	for i := range archives {
		enterWorkspace(t)
		_, err := runWith(t, "-busybox busybox-amd64 -output image.tar")
		must(t, err)
		archives[i], err = os.ReadFile("image.tar")
		must(t, err)
	}
	if !bytes.Equal(archives[0], archives[1]) {
		t.Error("the archives differ")
	}
}

func TestPushGivesEachArchitectureItsOwnPrograms(t *testing.T) {
	enterWorkspace(t)
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag, err := name.NewTag(server.Listener.Addr().String() + "/team/autoetcd:v1")
	must(t, err)
	out, err := runWith(t, "-push -arch amd64,arm64 -busybox busybox-{arch} -name "+tag.String())
	must(t, err)

	index, err := remote.Index(tag)
	must(t, err)
	must(t, validate.Index(index))
	if digest, err := index.Digest(); err != nil || out != tag.String()+"@"+digest.String()+"\n" {
		t.Errorf("it printed %q, and the registry holds %s (%v)", out, digest, err)
	}
	for arch := range machines {
		image, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		must(t, err)
		_, files := unpack(t, image)
		if files["usr/local/bin/autoetcd"] != string(program(arch, elf.PT_LOAD, "autoetcd")) ||
			files["bin/busybox"] != string(program(arch, elf.PT_LOAD, appletTable)) {
			t.Errorf("the image for %s holds other programs", arch)
		}
	}
}

func TestBadInputIsNamedAndWritesNothing(t *testing.T) {
	enterWorkspace(t)
	for args, want := range map[string]string{
		"-arch riscv64":                       "use amd64 or arm64",
		"-arch amd64,arm64":                   "one architecture",
		"-binary missing":                     "missing",
		"-binary .":                           "not a file",
		"-binary script":                      "not a Linux program",
		"-busybox busybox-arm64":              "give one built for amd64",
		"-busybox dynamic":                    "give a static build",
		"-busybox autoetcd-amd64":             "not a busybox",
		"-name team/autoetcd:v1":              "REGISTRY/REPOSITORY:TAG",
		"-name registry.example.com/autoetcd": "REGISTRY/REPOSITORY:TAG",
		"-name localhost/Auto:v1":             "REGISTRY/REPOSITORY:TAG",
		"-output=":                            "either -output FILE or -push",
		"extra":                               "unexpected argument",
	} {
		if _, err := runWith(t, "-output image.tar "+args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
		if left, _ := filepath.Glob("image.tar*"); left != nil {
			t.Fatalf("%s: left %v", args, left)
		}
	}
}

func TestAppletsAreReadFromTheirTable(t *testing.T) {
	if got, want := applets([]byte(appletTable)), []string{"[", "[[", "busybox", "cat", "run-parts", "sh"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzApplets(f *testing.F) {
	f.Add([]byte(appletTable))
	f.Fuzz(func(t *testing.T, busybox []byte) {
		names := applets(busybox)
		for i, applet := range names {
			if !filepath.IsLocal(applet) || strings.Contains(applet, "/") || i > 0 && applet <= names[i-1] {
				t.Fatalf("%q cannot all be links in one directory", names)
			}
		}
	})
}
