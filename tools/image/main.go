// Command image packs autoetcd into container images, without Docker.
// The Makefile's image, image-compat and push targets call it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	flags := flag.NewFlagSet("image", flag.ContinueOnError)
	var (
		reference = flags.String("name", "", "the image's name, as `REGISTRY/REPOSITORY:TAG`")
		archList  = flags.String("arch", "", "the `architectures`, comma-separated: amd64, arm64")
		binary    = flags.String("binary", "", "the `path` of autoetcd; {arch} stands for the architecture")
		busybox   = flags.String("busybox", "", "the `path` of a static busybox, which makes this the compat image; {arch} as above")
		archive   = flags.String("output", "", "write one architecture's image to this `file`")
		upload    = flags.Bool("push", false, "push an index of all the architectures")
	)
	if err := flags.Parse(args); err != nil {
		return err
	}
	archs := strings.Fields(strings.ReplaceAll(*archList, ",", " "))
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case *binary == "" || len(archs) == 0:
		return errors.New("-binary and -arch are required")
	case *upload == (*archive != ""):
		return errors.New("give either -output FILE or -push")
	case !*upload && len(archs) > 1:
		return errors.New("an archive holds one architecture; give one, or use -push")
	}
	tag, err := parseTag(*reference)
	if err != nil {
		return err
	}

	images := make([]v1.Image, len(archs))
	for i, arch := range archs {
		expand := strings.NewReplacer("{arch}", arch).Replace
		if images[i], err = assemble(arch, expand(*binary), expand(*busybox)); err != nil {
			return err
		}
	}
	var digest v1.Hash
	if *upload {
		digest, err = push(ctx, tag, images)
	} else {
		digest, err = write(*archive, tag, images[0])
	}
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%s@%s\n", tag, digest)
	return err
}

// parseTag assumes no registry and no tag, so that a slip cannot publish to a public one.
func parseTag(reference string) (name.Tag, error) {
	tag, err := name.NewTag(reference, name.WithDefaultRegistry(""), name.WithDefaultTag(""))
	hasRegistry := tag.RegistryStr() != "" || strings.HasPrefix(reference, "localhost/")
	if err != nil || !hasRegistry || tag.TagStr() == "" {
		return tag, fmt.Errorf("%q is not an image name of the form REGISTRY/REPOSITORY:TAG, such as registry.example.com/autoetcd:v1", reference)
	}
	return tag, nil
}

// write saves the image as `docker save` would. A failure leaves no partial archive.
func write(path string, tag name.Tag, image v1.Image) (v1.Hash, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return v1.Hash{}, err
	}
	partial := path + ".partial"
	defer os.Remove(partial)
	if err := tarball.WriteToFile(partial, tag, image); err != nil {
		return v1.Hash{}, err
	}
	if err := os.Rename(partial, path); err != nil {
		return v1.Hash{}, err
	}
	return image.Digest()
}

func push(ctx context.Context, tag name.Tag, images []v1.Image) (v1.Hash, error) {
	var index v1.ImageIndex = empty.Index
	for _, image := range images {
		config, err := image.ConfigFile()
		if err != nil {
			return v1.Hash{}, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return v1.Hash{}, fmt.Errorf("push %s: %w; check the name, and log in with docker, podman or crane", tag, err)
	}
	return index.Digest()
}
