package main

import (
	"fmt"
	"io"
	"runtime"

	"github.com/spf13/cobra"
	etcdversion "go.etcd.io/etcd/api/v3/version"

	"github.com/autoetcd/autoetcd/internal/sys/version"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the versions of autoetcd and of its etcd", Args: takes(),
		Example: "  autoetcd version",
		Run:     func(cmd *cobra.Command, _ []string) { printVersion(cmd.OutOrStdout()) },
	}
}

// printVersion begins as `etcd --version` does, since scripts read that line.
func printVersion(w io.Writer) {
	fmt.Fprintf(w, "etcd Version: %s\nautoetcd Version: %s\nGo Version: %s\nGo OS/Arch: %s/%s\n",
		etcdversion.Version, version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
