package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/autoetcd/autoetcd/internal/compat/v2api"
	"github.com/autoetcd/autoetcd/internal/compat/v2import"
)

// shownPaths is how many paths of one kind a report names.
const shownPaths = 20

type v2Import struct {
	from, to importSide
	hidden   []string
	index    uint64
	timeout  time.Duration
}

func newImportV2Command() *cobra.Command {
	var job v2Import
	cmd := &cobra.Command{
		Use:   "import-v2 --from URL|FILE --to URL",
		Short: "Copy the v2 keys of an old etcd into a cluster",
		Long: "Copy the v2 keys of an old etcd into a cluster, with their TTLs and indexes.\n" +
			"Nothing is overwritten, so it is safe to run again.",
		Example: "  autoetcd import-v2 --from http://10.0.0.2:2379 --to http://127.0.0.1:6666 --hidden /_locks\n" +
			"  curl -i 'http://10.0.0.2:2379/v2/keys/?recursive=true&quorum=true' >v2-keys.txt\n" +
			"  autoetcd import-v2 --from v2-keys.txt --to https://10.0.0.5:2379 --ca-dir /etc/autoetcd/ca",
		Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error { return job.run(cmd) },
	}
	job.from.declare(cmd, "from", "the old etcd's client `URL`, or a file with its reply to a recursive GET (- is standard input)")
	job.to.declare(cmd, "to", "a member's client `URL`")
	flags := cmd.Flags()
	flags.StringVar(&job.to.caDir, "ca-dir", "", "the CA `directory` of the cluster at --to")
	flags.StringArrayVar(&job.hidden, "hidden", nil, "also fetch this `path`, which listings leave out for its _; may be repeated")
	flags.Uint64Var(&job.index, "index", 0, "keep later indexes above this `number`, if the old etcd got further than its tree shows")
	flags.DurationVar(&job.timeout, "timeout", 5*time.Minute, "give up after this long")
	return cmd
}

func (j *v2Import) run(cmd *cobra.Command) error {
	switch {
	case j.from.place == "":
		return misuse(cmd, "--from is missing")
	case j.to.place == "":
		return misuse(cmd, "--to is missing")
	case j.timeout <= 0:
		return misuse(cmd, "--timeout must be above zero")
	case len(j.hidden) > 0 && !j.from.isURL():
		return misuse(cmd, "--hidden needs a URL in --from; or save each hidden path to a file of its own, and import that too")
	}
	target, err := j.to.server(cmd)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), j.timeout)
	defer cancel()
	trees, err := j.read(ctx, cmd)
	if err != nil {
		return err
	}
	client, err := dialV3(ctx, target)
	if err != nil {
		return err
	}
	defer client.Close()

	out, clashes := cmd.OutOrStdout(), 0
	for _, tree := range trees {
		imported, err := v2api.Import(ctx, client, tree.Root, max(tree.Index, j.index))
		if err != nil {
			return fmt.Errorf("the import into %s is not complete: %w; it is safe to run again", target.URL.Host, err)
		}
		printImported(out, tree, imported)
		clashes += len(imported.Clashes)
	}
	j.printCaveats(out, trees[0])
	if _, err := target.Fetch(ctx, trees[0].Root.Key); err != nil {
		fmt.Fprintf(out, "The import is stored, but %s does not show it: %v.\n", target.URL.Host, err)
	}
	if clashes > 0 {
		return fmt.Errorf("%d paths were left out for a clash; delete what is in their way, and run this again", clashes)
	}
	return nil
}

// read gets every tree before anything is written.
func (j *v2Import) read(ctx context.Context, cmd *cobra.Command) (trees []v2import.Tree, err error) {
	if !j.from.isURL() {
		tree, err := readSavedTree(cmd.InOrStdin(), j.from.place)
		return []v2import.Tree{tree}, err
	}
	source, err := j.from.server(cmd)
	if err != nil {
		return nil, err
	}
	for _, path := range append([]string{"/"}, j.hidden...) {
		tree, err := source.Fetch(ctx, strings.TrimSpace(path))
		if err != nil {
			return nil, fmt.Errorf("nothing was imported: cannot read %q from %s: %w", path, source.URL.Host, err)
		}
		trees = append(trees, tree)
	}
	return trees, nil
}

func readSavedTree(input io.Reader, name string) (v2import.Tree, error) {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return v2import.Tree{}, fmt.Errorf("%w; --from takes a file, or a URL that begins with http:// or https://", err)
		}
		defer file.Close()
		input = file
	}
	tree, err := v2import.ReadSaved(input, time.Now())
	if err != nil {
		err = fmt.Errorf("nothing was imported from %s: %w; save the tree with `curl -i 'http://HOST:PORT/v2/keys/?recursive=true&quorum=true'`", name, err)
	}
	return tree, err
}

func printImported(out io.Writer, tree v2import.Tree, i v2api.Imported) {
	fmt.Fprintf(out, "%q: imported %d keys and %d directories; %d were there already, and %d had expired. Later indexes are above %d.\n",
		"/"+strings.TrimPrefix(tree.Root.Key, "/"), i.Keys, i.Directories, i.Present, i.Expired, i.Index)
	printPaths(out, "These have another value here, which they keep", i.Differ)
	printPaths(out, "These were removed here after an earlier import, and stay so", i.Removed)
	printPaths(out, "These clash: one side has a key where the other has a directory", i.Clashes)
}

func printPaths(out io.Writer, heading string, paths []string) {
	if len(paths) > 0 {
		fmt.Fprintf(out, "%s:\n", heading)
	}
	for _, path := range paths[:min(len(paths), shownPaths)] {
		fmt.Fprintf(out, "  %q\n", path)
	}
	if more := len(paths) - shownPaths; more > 0 {
		fmt.Fprintf(out, "  and %d more\n", more)
	}
}

func (j *v2Import) printCaveats(out io.Writer, tree v2import.Tree) {
	const unseen = "Hidden keys, whose names begin with _, are in no listing and cannot be seen."
	if j.from.isURL() {
		fmt.Fprintln(out, unseen, "Name each with --hidden PATH.")
		return
	}
	fmt.Fprintln(out, unseen, "Save each to a file of its own, and import that too.")
	if tree.Index == 0 && j.index == 0 {
		fmt.Fprintln(out, "The file has no X-Etcd-Index, so the old etcd may have got further. Run this again with --index, or restart its clients.")
	}
	if tree.LooksShallow() {
		fmt.Fprintln(out, "Every directory in the file is empty. Check that it was saved with recursive=true.")
	}
}
