package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/autoetcd/autoetcd/internal/kube"
)

func newPreStopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pre-stop",
		Short:   "As a pod's preStop hook, hold a rollout while the cluster cannot lose this member",
		Example: "  autoetcd pre-stop --kube-statefulset default/etcd --revision etcd-6d4b75cb6d",
		Args:    takes(),
	}
	member := newTarget(cmd)
	set := cmd.Flags().String("kube-statefulset", "", "the pod's StatefulSet, as `namespace/name`")
	revision := cmd.Flags().String("revision", "", "the `value` of the pod's label controller-revision-hash (default $POD_REVISION)")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *revision == "" {
			*revision = os.Getenv("POD_REVISION")
		}
		if _, err := kube.ParseRef(*set); err != nil || *revision == "" {
			return misuse(cmd, "give --kube-statefulset as NAMESPACE/NAME, and --revision")
		}
		if err := member.resolve(cmd); err != nil {
			return err
		}
		ctx, stop := untilSignalled()
		defer stop()
		// Any other stop is a person's choice or the node's end, and a wait would only delay it.
		for mustWait(ctx, member, *set, *revision) {
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		fmt.Fprintln(cmd.OutOrStdout(), "This member may stop.")
		return nil
	}
	return cmd
}

// mustWait lets a member go that does not answer, since it may be what the rollout is to mend.
func mustWait(ctx context.Context, member *target, set, revision string) bool {
	s, err := member.status(ctx)
	return err == nil && s.Needed && kube.MayBeRollingOut(ctx, set, revision)
}
