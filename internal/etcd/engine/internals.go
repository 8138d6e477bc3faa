package engine

import (
	"reflect"

	"go.etcd.io/etcd/pkg/v3/wait"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/rafthttp"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/raft/v3"
)

// internals are four public interfaces that etcd keeps in private fields.
//
// The transport lets members that have all moved find each other without editing
// the replicated membership behind Raft's back. The node lets the agent propose
// a change that plan has already found safe, without etcd's five-second wait,
// which stays in force for etcdctl. The lessor keeps leases as they are through a defrag,
// and applied tells when such a proposal has been. Every engine test fails if the fields move.
type internals struct {
	node      raft.Node
	transport rafthttp.Transporter
	lessor    lease.Lessor
	applied   wait.Wait
}

func internalsOf(server *etcdserver.EtcdServer) internals {
	fields := reflect.ValueOf(server).Elem()
	raftNode := fields.FieldByName("r")
	return internals{
		node:      field[raft.Node](raftNode, "Node"),
		transport: field[rafthttp.Transporter](raftNode, "transport"),
		lessor:    field[lease.Lessor](fields, "lessor"),
		applied:   field[wait.Wait](fields, "w"),
	}
}

func field[T any](owner reflect.Value, name string) T {
	f := owner.FieldByName(name)
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem().Interface().(T)
}
