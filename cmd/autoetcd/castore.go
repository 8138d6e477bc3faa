package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/autoetcd/autoetcd/internal/kube"
	"github.com/autoetcd/autoetcd/internal/pki"
)

// caStore is where a command finds the CAs: a directory or a Secret.
type caStore struct {
	dir, secret string
	// The flags that were typed, and did not come from variables.
	typedDir, typedSecret bool
}

func newCAStore(cmd *cobra.Command) *caStore {
	s, flags := &caStore{}, cmd.Flags()
	flags.StringVar(&s.dir, "ca-dir", "", "the `directory` that holds the CAs")
	flags.StringVar(&s.secret, "kube-ca-secret", "", "the Secret that holds them, as `NAMESPACE/NAME` (set in the chart's pods)")
	cmd.Args = func(cmd *cobra.Command, args []string) error { // runs before variables are read
		s.typedDir, s.typedSecret = flags.Changed("ca-dir"), flags.Changed("kube-ca-secret")
		return takes()(cmd, args)
	}
	return s
}

func (s *caStore) String() string { return cmp.Or(s.dir, "the Secret "+s.secret) }

// choose leaves one of the two. If both are variables the directory is taken for
// a read-only mount of the Secret.
func (s *caStore) choose(cmd *cobra.Command) error {
	switch {
	case s.typedDir && s.typedSecret:
		return misuse(cmd, "pass either --ca-dir or --kube-ca-secret")
	case s.typedDir:
		s.secret = ""
	case s.secret != "":
		s.dir = ""
	}
	if s.dir == "" && s.secret == "" {
		return misuse(cmd, "--ca-dir is missing")
	}
	return nil
}

func (s *caStore) load(cmd *cobra.Command) (*pki.Authority, error) {
	if err := s.choose(cmd); err != nil {
		return nil, err
	}
	if s.dir != "" {
		return pki.NewDirSource(s.dir).Authority()
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), secretTimeout)
	defer cancel()
	files, err := kube.ReadSecret(ctx, s.secret)
	if err != nil {
		return nil, err
	}
	if !pki.HasCA(files) {
		return nil, s.notFilled()
	}
	authority, err := pki.Parse(files)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s, err)
	}
	return authority, nil
}

func (s *caStore) update(cmd *cobra.Command, change func(pki.Files) (pki.Files, error)) error {
	if err := s.choose(cmd); err != nil {
		return err
	}
	if s.dir != "" {
		return pki.UpdateDir(s.dir, change)
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), secretTimeout)
	defer cancel()
	return kube.UpdateSecret(ctx, s.secret, func(files map[string][]byte) (map[string][]byte, error) {
		if !pki.HasCA(files) {
			return nil, s.notFilled()
		}
		after, err := change(files)
		if err != nil {
			return nil, err
		}
		return after, pki.CheckReplacement(files, after)
	})
}

// create makes the first CAs, and never replaces any.
func (s *caStore) create(cmd *cobra.Command) error {
	if err := s.choose(cmd); err != nil {
		return err
	}
	if s.dir != "" {
		return pki.InitDir(s.dir, time.Now())
	}
	fresh, err := pki.NewAuthority(time.Now())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), secretTimeout)
	defer cancel()
	return kube.UpdateSecret(ctx, s.secret, func(files map[string][]byte) (map[string][]byte, error) {
		if pki.HasCA(files) {
			return nil, fmt.Errorf("%s already has CAs, and nothing was changed; to replace them, run `autoetcd pki rotate`", s)
		}
		return fresh.Refill(files), nil
	})
}

func (s *caStore) notFilled() error {
	return fmt.Errorf("%s is empty; wait for a member to fill it, and if none does, read `autoetcd status`", s)
}
