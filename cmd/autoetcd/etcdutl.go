package main

import (
	"time"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/etcdutl/v3/etcdutl"
)

func newEtcdutlCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "etcdutl",
		Short:              "Run etcd's own tool for snapshots and stopped data directories",
		Example:            "  autoetcd etcdutl snapshot status snapshot.db\n  autoetcd etcdutl snapshot restore snapshot.db --data-dir scratch",
		DisableFlagParsing: true,
		ValidArgsFunction:  completeWith(runEtcdutl),
		RunE: func(cmd *cobra.Command, args []string) error {
			defer addExamplesToHelp(cmd, args)
			return runEtcdutl(args)
		},
	}
}

// runEtcdutl gives upstream's commands a root, since upstream's own is in a main package.
func runEtcdutl(args []string) error {
	root := &cobra.Command{Use: "etcdutl", Short: "Work on etcd's files, with no running etcd"}
	flags := root.PersistentFlags()
	flags.DurationVar(&etcdutl.FlockTimeout, "timeout", 10*time.Second, "how long to wait for the database's lock; 0 waits for ever")
	flags.StringVarP(&etcdutl.OutputFormat, "write-out", "w", "simple", "the output format: fields, json, protobuf, simple or table")
	root.AddCommand(
		etcdutl.NewCompletionCommand(), etcdutl.NewDefragCommand(), etcdutl.NewHashKVCommand(),
		etcdutl.NewMigrateCommand(), etcdutl.NewSnapshotCommand(), etcdutl.NewVersionCommand(),
	)
	root.SetArgs(append([]string{}, args...)) // cobra takes nil for os.Args
	var err error
	ran := runUpstream(args, func() { err = root.Execute() })
	switch {
	case err != nil:
		return errSilent
	case !ran:
		return noSuchSubcommand("etcdutl")
	}
	return nil
}
