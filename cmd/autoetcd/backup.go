package main

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/autoetcd/autoetcd/internal/backup"
	"github.com/autoetcd/autoetcd/internal/model"
)

func newBackupCommand() *cobra.Command {
	return withExamples(group("backup", "Take, list and check backups",
		newBackupNowCommand(), newBackupListCommand(), newBackupLogCommand(), newBackupVerifyCommand()))
}

// backupSource is the backup that a command reads.
type backupSource struct {
	url, keyFile, lineage string
	clusterID             model.ID
}

func newBackupSource(cmd *cobra.Command, usage string) *backupSource {
	s := &backupSource{}
	cmd.Flags().StringVar(&s.url, "backup", "", usage)
	cmd.Flags().StringVar(&s.keyFile, "backup-key", "", "the age identity `file`, if the backup is encrypted")
	cmd.Flags().StringVar(&s.lineage, "lineage", "", "if the store has held several clusters, the `ID` of one (default the one in its witness)")
	return s
}

// offerBranches adds the flag that chooses between generations of which neither descends from the other.
func (s *backupSource) offerBranches(cmd *cobra.Command) {
	cmd.Flags().Func("cluster-id", "if the history in the store has branched, the cluster `ID` of the generation to read", func(text string) error {
		return s.clusterID.UnmarshalText([]byte(strings.TrimSpace(text)))
	})
}

const storeUsage = "the store's `URL`: file:///dir, or bucket/prefix after s3://, azblob:// or gs://"

// open also takes a directory's bare path.
func (s *backupSource) open(cmd *cobra.Command, cluster string) (*backup.Repository, error) {
	s.url, s.lineage = strings.TrimSpace(s.url), strings.ToLower(strings.TrimSpace(s.lineage))
	if s.url == "" {
		return nil, misuse(cmd, "--backup is missing")
	}
	location := s.url
	if path, local := localPath(s.url); local && !strings.Contains(s.url, ":") {
		absolute, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		location = fileURL(absolute)
	}
	repo, err := backup.Open(location, strings.TrimSpace(s.keyFile), cluster)
	if err != nil {
		return nil, misuse(cmd, "%w", err)
	}
	return repo, nil
}

func progressTo(cmd *cobra.Command) func(string) {
	return func(line string) { fmt.Fprintln(cmd.ErrOrStderr(), line) }
}

func newBackupNowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "now",
		Short:   "Take a snapshot, and wait until the store has it",
		Example: "  autoetcd backup now --member 10.0.0.1 --insecure",
		Args:    takes(),
	}
	member := newTarget(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, stop := untilSignalled()
		defer stop()
		if err := member.connect(ctx, cmd); err != nil {
			return err
		}
		revision, err := member.client.BackupNow(ctx, member.address)
		if err != nil {
			return fmt.Errorf("no snapshot was taken: %w", err)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Backed up a snapshot of revision %d.\n", revision)
		return nil
	}
	return cmd
}

func newBackupListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "Show which revisions and times can be restored",
		Example: "  autoetcd backup list --backup s3://bucket/prefix",
		Args:    takes(),
	}
	source := newBackupSource(cmd, storeUsage)
	wantsJSON := offerJSON(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		asJSON, err := wantsJSON()
		if err != nil {
			return err
		}
		repo, err := source.open(cmd, "")
		if err != nil {
			return err
		}
		ctx, stop := untilSignalled()
		defer stop()
		holdings, err := repo.List(ctx, source.lineage)
		if err != nil {
			return err
		}
		if !asJSON {
			return showHoldings(cmd.OutOrStdout(), holdings)
		}
		return printJSON(cmd.OutOrStdout(), map[string]any{"version": 1, "store": repo.String(), "generations": holdings})
	}
	return cmd
}

func showHoldings(out io.Writer, holdings []backup.Holding) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "LINEAGE\tGENERATION\tFROM REVISION\tTO REVISION\tFROM\tTO\tSNAPSHOTS\tSIZE")
	for _, h := range holdings {
		stored := fmt.Sprintf("%d\t%s", h.Snapshots, humanize.Bytes(uint64(h.Bytes)))
		for _, r := range h.Ranges {
			// Rounded up, so that each time shown restores the revision beside it or a later one.
			from := r.From.Time.Add(time.Second - 1).Truncate(time.Second)
			to := r.To.Time.Add(time.Second - 1).Truncate(time.Second)
			fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%s\t%s\t%s\n", h.Generation.Lineage, h.Generation.Number,
				r.From.Revision, r.To.Revision, from.Format(time.RFC3339), to.Format(time.RFC3339), stored)
			stored = "\t"
		}
	}
	for _, h := range holdings {
		for _, missing := range h.Missing {
			fmt.Fprintf(table, "Warning: generation %d of %s is missing %s.\n", h.Generation.Number, h.Generation.Lineage, missing)
		}
	}
	return table.Flush()
}

func newBackupVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "verify",
		Short:   "Read the whole backup, restore it in TMPDIR and compare hashes",
		Example: "  autoetcd backup verify --backup s3://bucket/prefix --backup-key backup.key",
		Args:    takes(),
	}
	source := newBackupSource(cmd, storeUsage)
	source.offerBranches(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		repo, err := source.open(cmd, "")
		if err != nil {
			return err
		}
		ctx, stop := untilSignalled()
		defer stop()
		verdict, err := repo.Verify(ctx, backup.Target{Lineage: source.lineage, ClusterID: source.clusterID}, "", progressTo(cmd))
		if err != nil {
			return fmt.Errorf("verification failed: %w", err)
		}
		out := cmd.OutOrStdout()
		fmt.Fprintf(out, "Verified %s, and restored %s at %s.\n",
			english.Plural(verdict.Objects, "object", ""), english.Plural(verdict.Keys, "key", ""), verdict.Latest)
		if verdict.Compared != nil {
			fmt.Fprintf(out, "Replaying the log gives the same keys as the snapshot at %s.\n", verdict.Compared)
		}
		return nil
	}
	return cmd
}
