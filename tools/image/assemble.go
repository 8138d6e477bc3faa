package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"io"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// epoch dates everything, so that the same inputs give the same digest.
var epoch = time.Unix(0, 0).UTC()

// entry is a file, a symbolic link, or, if its path ends in a slash, a directory.
type entry struct {
	path, link string
	mode       int64
	content    []byte
}

// assemble makes the image for one architecture; with a busybox, the compat image.
func assemble(arch, binaryPath, busyboxPath string) (v1.Image, error) {
	binary, err := readProgram(binaryPath, arch)
	if err != nil {
		return nil, err
	}
	layers := [][]entry{baseFiles(), autoetcdFiles(binary)}
	config := v1.Config{
		Entrypoint: []string{"/usr/local/bin/autoetcd"},
		Env:        []string{"PATH=/usr/local/bin:/usr/bin:/bin"},
		WorkingDir: "/",
		Labels:     map[string]string{"org.opencontainers.image.title": "autoetcd"},
	}
	if busyboxPath != "" {
		files, err := busyboxFiles(busyboxPath, arch)
		if err != nil {
			return nil, err
		}
		layers = append(layers, files)
		// As in etcd's own images: no command means etcd, and arguments alone name a program.
		config.Entrypoint, config.Cmd = nil, []string{"/usr/local/bin/etcd"}
	}

	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err = mutate.ConfigFile(image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, Created: v1.Time{Time: epoch}, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	for _, entries := range layers {
		layer, err := pack(entries)
		if err != nil {
			return nil, err
		}
		if image, err = mutate.Append(image, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: epoch}}}); err != nil {
			return nil, err
		}
	}
	return image, nil
}

func baseFiles() []entry {
	return []entry{
		{path: "etc/", mode: 0o755},
		{path: "etc/group", mode: 0o644, content: []byte("root:x:0:\nnonroot:x:65532:\n")},
		{path: "etc/passwd", mode: 0o644, content: []byte("root:x:0:0::/:/bin/sh\nnonroot:x:65532:65532::/:/bin/sh\n")},
		{path: "etc/ssl/", mode: 0o755},
		{path: "etc/ssl/certs/", mode: 0o755},
		{path: "etc/ssl/certs/ca-certificates.crt", mode: 0o644, content: caRoots()},
		{path: "tmp/", mode: 0o1777},
	}
}

// caRoots are Mozilla's, as go.mod pins them. The build machine's could hold private CAs.
func caRoots() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil { // A PEM file cannot express partial trust.
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}

func autoetcdFiles(binary []byte) []entry {
	return []entry{
		{path: "usr/", mode: 0o755},
		{path: "usr/local/", mode: 0o755},
		{path: "usr/local/bin/", mode: 0o755},
		{path: "usr/local/bin/autoetcd", mode: 0o755, content: binary},
		{path: "usr/local/bin/etcd", link: "autoetcd"},
		{path: "usr/local/bin/etcdctl", link: "autoetcd"},
		{path: "usr/local/bin/etcdutl", link: "autoetcd"},
	}
}

func pack(entries []entry) (v1.Layer, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, e := range entries {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: e.path, Mode: e.mode, Size: int64(len(e.content)), ModTime: epoch}
		switch {
		case e.link != "":
			header.Typeflag, header.Linkname, header.Mode = tar.TypeSymlink, e.link, 0o777
		case strings.HasSuffix(e.path, "/"):
			header.Typeflag = tar.TypeDir
		}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := w.Write(e.content); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}
