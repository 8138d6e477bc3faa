package main

import (
	"os"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/etcdctl/v3/ctlv3"
)

func newEtcdctlCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "etcdctl",
		Short:              "Run etcd's own client",
		DisableFlagParsing: true,
		RunE:               func(_ *cobra.Command, args []string) error { return runEtcdctl(args) },
	}
}

func runEtcdctl(args []string) error {
	cobra.EnablePrefixMatching = true
	os.Args = append([]string{"etcdctl"}, args...)
	ctlv3.MustStart()
	return nil
}
