package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/internal/compat/v2api"
	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/ops/revert"
	"github.com/autoetcd/autoetcd/internal/sys/files"
)

// sampleKeys is how many keys of each kind a preview names. A dry run names them all.
const sampleKeys = 10

// toPrefix puts one prefix back in the live cluster.
func (r *restoration) toPrefix(prefix string, port *clientPort, request *requester) error {
	client, member, err := port.dial(r.cmd.Context(), r.cmd)
	if err != nil {
		return err
	}
	defer client.Close()
	plan, revision, err := r.previewPrefix(revert.Scope{Prefix: prefix, DropLeased: r.dropLeased}, client, generationOf(member))
	if err != nil {
		return refused(err.Error())
	}
	out := r.cmd.OutOrStdout()
	showPlan(out, plan, request.dryRun)
	switch {
	case len(plan.Steps())+len(plan.Skipped)+plan.Keys == 0:
		return refused(fmt.Sprintf("no key begins with %s, now or at revision %d; for a v2 path, put %s before it", keyText(prefix), revision, v2api.KeyOf("")))
	case len(plan.Steps()) == 0:
		fmt.Fprintln(out, "There is nothing to put back.")
		return nil
	case request.dryRun:
		fmt.Fprintln(out, "This was a dry run: nothing was changed.")
		return nil
	}
	if err := request.consent.ask(r.cmd); err != nil {
		return err
	}
	ctx, stop := untilSignalled()
	defer stop()
	outcome, err := plan.Apply(ctx, client)
	return r.reportPrefix(outcome, err, len(plan.Steps()), revision)
}

func (r *restoration) previewPrefix(scope revert.Scope, client *clientv3.Client, own *model.Generation) (plan revert.Plan, revision int64, err error) {
	// This ends before the question, which an interrupt must be able to end.
	ctx, stop := untilSignalled()
	defer stop()
	if own == nil && r.repo != nil && r.target.Lineage == "" && r.target.ClusterID == 0 && !r.clone {
		if own, err = r.generationBehind(ctx, client); err != nil {
			return plan, 0, err
		}
	}
	if err := r.chooseHistory(ctx, own); err != nil {
		return plan, 0, err
	}
	then, revision, err := r.readKeys(ctx, scope)
	if err == nil {
		plan, err = scope.Preview(ctx, client, then)
	}
	return plan, revision, err
}

// generationBehind finds a client's cluster in the backup, by its ID.
func (r *restoration) generationBehind(ctx context.Context, client *clientv3.Client) (*model.Generation, error) {
	members, err := client.MemberList(ctx)
	if err != nil {
		return nil, err
	}
	heads, err := r.repo.Heads(ctx)
	if err != nil {
		return nil, err
	}
	id := model.ID(members.Header.GetClusterId())
	if i := slices.IndexFunc(heads, func(h model.Head) bool { return h.Generation.ClusterID == id }); i >= 0 {
		return &heads[i].Generation, nil
	}
	return nil, fmt.Errorf("%s holds no backup of cluster ID %s; check --backup, or pass --clone to take another cluster's keys", r.repo, id)
}

func (r *restoration) readKeys(ctx context.Context, scope revert.Scope) ([]*mvccpb.KeyValue, int64, error) {
	dir, err := makeRestoreDir()
	if err != nil {
		return nil, 0, err
	}
	defer files.RemoveScratch(dir)
	path := filepath.Join(dir, "db")
	revision, err := r.fetch(ctx, path)
	if err != nil {
		return nil, 0, err
	}
	kvs, err := dbfile.ReadKeys(path, scope.Needs)
	return kvs, revision, err
}

func showPlan(out io.Writer, plan revert.Plan, whole bool) {
	keys, leased := map[revert.Effect][]string{}, 0
	for _, step := range plan.Steps() {
		if keys[step.Effect] = append(keys[step.Effect], keyText(step.Key)); step.Leased {
			leased++
		}
	}
	fmt.Fprintf(out, "What will happen: %d keys are created, %d changed and %d deleted.\n", len(keys[revert.Create]), len(keys[revert.Change]), len(keys[revert.Delete]))
	for _, effect := range []revert.Effect{revert.Create, revert.Change, revert.Delete} {
		shown := keys[effect]
		if !whole && len(shown) > sampleKeys {
			shown = append(shown[:sampleKeys:sampleKeys], fmt.Sprintf("%d more; --dry-run names them all", len(shown)-sampleKeys))
		}
		for _, key := range shown {
			fmt.Fprintf(out, "  %-6s  %s\n", effect, key)
		}
	}
	if leased > 0 {
		fmt.Fprintf(out, "Of these, %d change their lease. A lock among them changes hands.\n", leased)
	}
	showSkipped(out, plan.Skipped)
}

func showSkipped(out io.Writer, skipped []revert.Skip) {
	if len(skipped) > 0 {
		fmt.Fprintf(out, "Not put back: %s.\n", english.Plural(len(skipped), "key", ""))
	}
	for _, skip := range skipped {
		fmt.Fprintf(out, "  %s: %s\n", keyText(skip.Key), skip.Why)
	}
}

func (r *restoration) reportPrefix(outcome revert.Outcome, err error, steps int, revision int64) error {
	out := r.cmd.OutOrStdout()
	showSkipped(out, outcome.Skipped)
	if len(outcome.Changed) > 0 {
		fmt.Fprintln(out, "Changed since the preview, and so left as they are:")
		for _, key := range outcome.Changed {
			fmt.Fprintln(out, " ", keyText(key))
		}
	}
	again := "run this again"
	if !r.target.Time.IsZero() {
		again += fmt.Sprintf(" with --to-revision %d for --to-time", revision)
	}
	switch done := fmt.Sprintf("%d of %s", outcome.Done, english.Plural(steps, "key", "")); {
	case err != nil:
		return fmt.Errorf("%w: at least %s were put back before this: %s; to finish, %s", errUnfinished, done, strings.Replace(err.Error(), context.Canceled.Error(), "an interrupt", 1), again)
	case len(outcome.Changed) > 0:
		return fmt.Errorf("%w: %s were put back; to overwrite those that changed meanwhile, %s", errUnfinished, done, again)
	default:
		fmt.Fprintf(out, "Put back %s, as at revision %d.\n", done, revision)
		return nil
	}
}
