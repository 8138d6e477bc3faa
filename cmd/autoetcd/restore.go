package main

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/autoetcd/autoetcd/internal/backup"
	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
)

func newRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore",
		Short: "Put a prefix or the whole cluster back to a point in the backup, or write that point to a file",
		Example: "  autoetcd restore --backup s3://bucket/prefix --prefix /apisix/routes/ --to-revision 4711 --member 10.0.0.1 --insecure\n" +
			"  autoetcd restore --backup s3://bucket/prefix --to-time 10m --member 10.0.0.1 --insecure\n" +
			"  autoetcd restore --backup file:///backup --to-revision 4711 --output snapshot.db",
		Args: takes(),
	}
	r := &restoration{cmd: cmd, source: newBackupSource(cmd, storeUsage+", or the path of a snapshot file, or - to read one from standard input")}
	r.source.offerBranches(cmd)
	request := newRequester(cmd)
	flags := cmd.Flags()
	flags.Int64Var(&r.target.Revision, "to-revision", 0, "restore this `revision` (default the latest)")
	toTime := flags.String("to-time", "", "restore the state at this `time`: 2026-01-31T14:05:00Z, \"2026-01-31 14:05\" in local time, or 10m for that long ago")
	output := flags.String("output", "", "write a snapshot `file` for etcdutl, or - for standard output, and leave the cluster alone")
	// AUTOETCD_OUTPUT is the format of status.
	_ = flags.SetAnnotation("output", noVariable, []string{}) // the flag exists
	flags.BoolVar(&r.dropLeased, "drop-leased-keys", false, "leave out the keys that have a lease or a TTL, so that no old lock returns")
	prefix := flags.String("prefix", "", "put back only the keys that begin with this `text`, by ordinary writes")
	port := newClientPort(cmd, request.member)
	acceptLoss(cmd, &r.clone, "clone", "fill this cluster from another one's backup, which is only read")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		switch {
		case flags.Changed("prefix") && keyFrom(*prefix) == "":
			// Most likely a variable that is not set, and without it everything would be rolled back.
			return misuse(cmd, "--prefix is empty; name the keys to put back, or leave it out to roll the whole cluster back")
		case flags.Changed("prefix") && flags.Changed("output"):
			return misuse(cmd, "give --prefix or --output, not both")
		case flags.Changed("endpoints") && !flags.Changed("prefix"):
			return misuse(cmd, "--endpoints is for --prefix; a rollback needs a --member")
		case flags.Changed("to-revision") && flags.Changed("to-time"):
			return misuse(cmd, "give --to-revision or --to-time, not both")
		case flags.Changed("to-revision") && r.target.Revision < 1:
			return misuse(cmd, "--to-revision must be 1 or more")
		case flags.Changed("output") && flags.Changed("member"):
			return misuse(cmd, "give --output or --member, not both")
		case flags.Changed("output") && *output == "":
			return misuse(cmd, "--output is empty")
		case flags.Changed("output") && request.dryRun:
			return misuse(cmd, "--dry-run is for a restore of the cluster; --output changes nothing there")
		case r.source.url == standardInput && *output == "" && !request.consent.given && !request.dryRun:
			return misuse(cmd, "the snapshot takes standard input, so nothing can be asked: pass --yes")
		case flags.Changed("to-time"):
			if r.target.Time, err = parseMoment(*toTime, time.Now()); err != nil {
				return misuse(cmd, "--to-time: %w", err)
			}
		}
		if err := r.locate(request.member.cluster); err != nil {
			return err
		}
		switch {
		case *prefix != "" && r.repo != nil && r.target.Revision == 0 && r.target.Time.IsZero() && !r.clone:
			return misuse(cmd, "--prefix needs --to-revision or --to-time; `autoetcd backup log --prefix` shows when its keys changed")
		case *prefix != "":
			return r.toPrefix(keyFrom(*prefix), port, request)
		case *output == standardOutput:
			return r.toStandardOutput()
		case *output != "":
			return r.toFile(*output)
		}
		return r.toCluster(request)
	}
	return cmd
}

// These let a snapshot into and out of a container that has no shell or tar.
const standardInput, standardOutput = "-", "-"

// restoration turns a backup or a snapshot file into a snapshot file.
type restoration struct {
	cmd        *cobra.Command
	source     *backupSource
	target     backup.Target
	dropLeased bool
	clone      bool

	// One of these is set by locate.
	repo *backup.Repository
	file string
}

func (r *restoration) locate(cluster string) (err error) {
	path, local := localPath(strings.TrimSpace(r.source.url))
	if info, err := os.Stat(path); path == standardInput || local && err == nil && info.Mode().IsRegular() {
		if r.file = path; r.target != (backup.Target{}) {
			return misuse(r.cmd, "%s is a single snapshot: --to-revision and --to-time need a backup store", path)
		}
		return nil
	}
	if r.clone {
		cluster = "" // it names the one to fill
	}
	r.repo, err = r.source.open(r.cmd, cluster)
	r.target.Lineage, r.target.ClusterID = r.source.lineage, r.source.clusterID
	return err
}

// write returns the snapshot's revision.
func (r *restoration) write(ctx context.Context, path string) (int64, error) {
	revision, err := r.fetch(ctx, path)
	if err != nil {
		return 0, err
	}
	if r.dropLeased {
		dropped, _, err := dbfile.DropLeasedKeys(path)
		if err != nil {
			return 0, err
		}
		fmt.Fprintf(r.cmd.OutOrStdout(), "Left out %s.\n", english.Plural(dropped, "leased key", ""))
	}
	if err := dbfile.AppendHash(path); err != nil {
		return 0, fmt.Errorf("%w; once that is put right, the backup is restorable to revision %d", err, revision)
	}
	return revision, nil
}

// fetch writes the database alone.
func (r *restoration) fetch(ctx context.Context, path string) (int64, error) {
	if r.repo == nil {
		return r.copySnapshot(path)
	}
	point, err := r.repo.Restore(ctx, r.target, path, progressTo(r.cmd))
	if err != nil {
		return 0, err
	}
	fmt.Fprintf(r.cmd.OutOrStdout(), "Read %s of generation %d from %s.\n", point, point.Generation.Number, r.repo)
	return point.Revision, nil
}

func (r *restoration) copySnapshot(path string) (int64, error) {
	name, in := "standard input", r.cmd.InOrStdin()
	if r.file != standardInput {
		file, err := os.Open(r.file)
		if err != nil {
			return 0, err
		}
		defer file.Close()
		name, in = r.file, file
	}
	revision, hashed, err := backup.CopyStock(name, in, path)
	if err != nil {
		return 0, err
	}
	if !hashed {
		fmt.Fprintf(r.cmd.ErrOrStderr(), "%s is a raw database with no checksum, and may lack writes that were only in the WAL.\n", name)
	}
	return revision, nil
}

// localPath reads a bare path or a file URL.
func localPath(location string) (path string, ok bool) {
	if u, err := url.Parse(location); err == nil && u.Scheme == "file" && u.Host == "" {
		return u.Path, true
	}
	return location, !strings.Contains(location, "://")
}

func fileURL(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

// parseMoment reads a time in the past, which is local unless it names a zone.
func parseMoment(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	if ago, err := time.ParseDuration(strings.TrimSpace(strings.TrimSuffix(strings.ToLower(text), "ago"))); err == nil {
		return now.Add(-ago.Abs()), nil
	}
	tidy := strings.Replace(strings.Join(strings.Fields(strings.ToUpper(text)), " "), " UTC", "Z", 1)
	if len(tidy) > len(time.DateOnly) && tidy[len(time.DateOnly)] == ' ' {
		tidy = strings.Replace(tidy, " ", "T", 1)
	}
	for _, clock := range []string{"T15:04:05", "T15:04"} {
		for _, zone := range []string{"Z07:00", "Z0700", ""} {
			moment, err := time.ParseInLocation(time.DateOnly+clock+zone, strings.ReplaceAll(tidy, " ", ""), now.Location())
			switch {
			case err != nil:
			case moment.IsZero():
				return moment, fmt.Errorf("%q is before any backup", text)
			case moment.After(now.Add(time.Minute)):
				// Most likely the wrong zone, which would quietly restore the mistake too.
				return moment, fmt.Errorf("%s is in the future; check the time zone", moment.Format(time.RFC3339))
			default:
				return moment, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%.60q is not a time like 2026-01-31T14:05:00Z, nor a duration like 10m", text)
}
