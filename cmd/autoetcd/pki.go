package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/autoetcd/autoetcd/internal/pki"
	"github.com/autoetcd/autoetcd/internal/sys/lazy"
)

const secretTimeout = 30 * time.Second

func newPKICommand() *cobra.Command {
	return withExamples(group("pki", "Make the cluster's CAs and its clients' certificates",
		newPKIInitCommand(), newPKIIssueCommand(), newPKIRotateCommand()))
}

func newPKIInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "init",
		Short:   "Make the CAs of a new cluster",
		Example: "  autoetcd pki init --ca-dir /etc/autoetcd/ca",
	}
	store := newCAStore(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := store.create(cmd); err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		fmt.Fprintf(out, "Made a client CA and a peer CA in %s. Whoever can read it can join the cluster.\n", store)
		if store.dir != "" {
			fmt.Fprintln(out, `Next, copy it to every host, and pass it to "autoetcd run" as --ca-dir.`)
		}
		fmt.Fprintln(out, `Give each client a certificate with "autoetcd pki issue".`)
		return nil
	}
	return cmd
}

func newPKIIssueCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "issue",
		Short: "Issue a client's ca.crt, tls.crt and tls.key",
		Example: "  autoetcd pki issue --ca-dir /etc/autoetcd/ca --name app --out app-tls\n" +
			"  kubectl exec POD -- autoetcd pki issue --name app --out - | kubectl apply -f -",
	}
	store, flags := newCAStore(cmd), cmd.Flags()
	name := flags.String("name", "", "the client's common `name`, which is its user when etcd's auth is on")
	noUser := flags.Bool("no-common-name", false, "name no user, for a client that logs in with a password; the JSON gateway needs this when auth is on")
	out := flags.String("out", "", "the `directory` to write to, or - to print a Kubernetes Secret")
	lifetime := flags.Duration("lifetime", 365*24*time.Hour, "how long the certificate is valid")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		name := strings.TrimSpace(*name)
		if err := pki.CheckName(name); err != nil {
			return misuse(cmd, "--name: %w", err)
		}
		switch _, err := os.Lstat(filepath.Join(*out, "ca.key")); {
		case *out == "":
			return misuse(cmd, "--out is missing")
		case *out != "-" && err == nil:
			return misuse(cmd, "--out: %s holds a CA, whose ca.crt would be overwritten; choose another directory", *out)
		case *lifetime <= 0:
			return misuse(cmd, "--lifetime must be above zero")
		}
		authority, err := store.load(cmd)
		if err != nil {
			return err
		}
		now, issue := time.Now(), authority.IssueClient
		if *noUser {
			issue = authority.IssueForPassword
		}
		files, err := issue(name, *lifetime, now)
		if err != nil {
			return err
		}
		for _, warning := range authority.Warnings(now) {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning:", warning)
		}
		if *out == "-" {
			return printSecret(cmd.OutOrStdout(), name, files)
		}
		if err := pki.WriteDir(*out, files); err != nil {
			return fmt.Errorf("%w; check --out", err)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Wrote ca.crt, tls.crt and tls.key for %q to %s.\n", name, *out)
		return nil
	}
	return cmd
}

var notInObjectNames = lazy.Regexp(`[^a-z0-9]+`)

// printSecret names no namespace, since the client's need not be the cluster's.
func printSecret(out io.Writer, client string, files pki.Files) error {
	name := strings.Trim(notInObjectNames().ReplaceAllString(strings.ToLower(client), "-"), "-")
	manifest, err := yaml.Marshal(map[string]any{
		"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls",
		"metadata": map[string]string{"name": cmp.Or(name, "client") + "-etcd-tls"},
		"data":     files,
	})
	if err == nil {
		_, err = out.Write(manifest)
	}
	return err
}

func newPKIRotateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rotate",
		Short:   "Add new CAs, to which the cluster moves by itself",
		Example: "  autoetcd pki rotate --ca-dir /etc/autoetcd/ca",
	}
	store := newCAStore(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var rotated *pki.Authority
		var dropped []string
		err := store.update(cmd, func(files pki.Files) (pki.Files, error) {
			after, err := pki.Rotate(files, time.Now())
			if err == nil {
				rotated, err = pki.Parse(after)
			}
			if err == nil {
				dropped = rotated.Dropped(files)
			}
			return after, err
		})
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		for _, version := range dropped {
			fmt.Fprintf(out, "Dropped CA version %s, the oldest. A client that still has a certificate from it is shut out.\n", version)
		}
		fmt.Fprintf(out, "Added CA version %s to %s. Next:\n", rotated.Versions()[0], store)
		if store.dir != "" {
			fmt.Fprintln(out, "- Copy the directory to every host. Do not rotate there too.")
		}
		fmt.Fprint(out, `- Reissue every client with "autoetcd pki issue". Members drop the old CAs once all
  of them have the new ones and no old client is connected; an idle client is then shut out.
- Follow it with "autoetcd status".
`)
		return nil
	}
	return cmd
}
