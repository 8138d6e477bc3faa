package engine

import (
	"reflect"

	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/rafthttp"
	"go.etcd.io/raft/v3"
)

// internals are two public interfaces that etcd keeps in private fields.
//
// The transport lets members that have all moved find each other without editing
// the replicated membership behind Raft's back. The node lets the agent propose
// a change that plan has already found safe, without etcd's five-second wait,
// which stays in force for etcdctl. Every engine test fails if the fields move.
type internals struct {
	node      raft.Node
	transport rafthttp.Transporter
}

func internalsOf(server *etcdserver.EtcdServer) internals {
	raftNode := reflect.ValueOf(server).Elem().FieldByName("r")
	return internals{
		node:      field[raft.Node](raftNode, "Node"),
		transport: field[rafthttp.Transporter](raftNode, "transport"),
	}
}

func field[T any](owner reflect.Value, name string) T {
	f := owner.FieldByName(name)
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem().Interface().(T)
}
