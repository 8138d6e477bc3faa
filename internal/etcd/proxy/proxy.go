// Package proxy runs upstream's `etcd grpc-proxy` and `etcd gateway`, unchanged.
package proxy

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

// Has reports whether the arguments of etcd name one of them.
func Has(args []string) bool {
	return len(args) > 0 && (args[0] == "grpc-proxy" || args[0] == "gateway")
}

// Run runs the one that this process's arguments name. It exits if that fails.
func Run() { etcdmain.Main(os.Args) }
