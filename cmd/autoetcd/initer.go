package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/autoetcd/autoetcd/internal/compat/contiv/initer"
	"github.com/autoetcd/autoetcd/internal/roster"
)

const initerHelp = `Write this host's etcd arguments to a file, as the init container of Contiv's etcd did.

Variables, each with the prefix ETCD_INIT_:
  ARGSFILE                    the file to write
  CLUSTER                     the members: name=http://host:port,...
  LISTEN_PORT, PEER_PORT      the client and peer ports
  DATA_DIR                    the member's data directory
  LISTEN_PROTOCOL             http or https, for clients (default http)
  LISTEN_PEER_PROTOCOL        the same for peers (default http)
  LISTEN_ON_LOCALHOST         1 serves clients on 127.0.0.1 too (default 1)
  LISTEN_LOCALHOST_PROTOCOL   of that listener (default LISTEN_PROTOCOL)
  LISTEN_LOCALHOST_PORT       of that listener (default LISTEN_PORT)`

func newIniterCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "initer",
		Short: "Write this host's etcd arguments from the ETCD_INIT_* variables",
		Long:  initerHelp,
		Example: "  export ETCD_INIT_CLUSTER=a=http://10.0.0.1:6667,b=http://10.0.0.2:6667 ETCD_INIT_DATA_DIR=/var/etcd\n" +
			"  export ETCD_INIT_LISTEN_PORT=6666 ETCD_INIT_PEER_PORT=6667 ETCD_INIT_ARGSFILE=etcd-args\n" +
			"  autoetcd initer",
		Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := initer.Read(os.LookupEnv)
			if err != nil {
				return misuse(cmd, "%w", err)
			}
			machine, err := roster.ThisMachine()
			if err != nil {
				return err
			}
			member, found := settings.Find(cmd.Context(), machine)
			if !found {
				fmt.Fprintf(cmd.ErrOrStderr(), "Error: Could not find any of my IPs in ETCD_INIT_CLUSTER=%s\n", settings.Cluster())
				return errSilent
			}
			// The server's container may run as another user.
			if err := os.WriteFile(settings.ArgsFile, []byte(member.Args), 0o644); err != nil {
				return fmt.Errorf("ETCD_INIT_ARGSFILE: %w; name a file in a directory that exists and can be written", err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Using IP=%s, NAME=%s.\n", member.IP, member.Name)
			return nil
		},
	}
}
