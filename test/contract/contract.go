// Package contract holds the agent's parts to one behaviour. The daemon's tests run it
// on the real disk, etcd, network and store, and the simulator's on its fakes, so
// that what the simulator shows is true of the real parts too.
package contract

import (
	"errors"
	"testing"

	"github.com/autoetcd/autoetcd/internal/agent"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/test/harness"
)

// Lab makes hosts that reach each other and share one backup store.
type Lab interface {
	// Add returns a blank host. Its agent answers calls, and takes no step.
	Add(name string) Host
	// Progress lets Raft go on. It is called before each check that may need time.
	Progress()
	// BreakStore makes the backup store fail.
	BreakStore()
}

// Host is one machine of a Lab.
type Host struct {
	agent.Parts
	Name, Address string
	PeerURLs      []string
	// DeleteFiles empties the data directory, whether or not etcd runs.
	DeleteFiles func()
	// SwitchOff ends the host's process.
	SwitchOff func()
}

// Run checks each clause of the contract in a Lab of its own.
func Run(t *testing.T, newLab func(*testing.T) Lab) {
	for name, clause := range map[string]func(*check){
		"a promise stays until it is dropped or used":  promises,
		"setting data aside keeps only the promise":    settingAside,
		"a record is stored, and can retire the disk":  records,
		"a failed rebuild leaves the data and promise": failedRebuild,
		"a rebuild begins a new generation":            rebuild,
		"a learner copies, catches up and is promoted": joining,
		"a removed member's ID is never used again":    removal,
		"a minority is not ready":                      minority,
		"leadership can be transferred":                transfer,
		"etcd outlives its files":                      deletedFiles,
		"an exchange names its host, or fails":         exchanges,
		"Raft messages for a stopped etcd are noticed": raftCallers,
		"the witness is written once":                  witness,
		"a store that fails never looks empty":         brokenStore,
		"the backup restores what was shipped":         backups,
	} {
		t.Run(name, func(t *testing.T) { clause(&check{t, newLab(t)}) })
	}
}

type check struct {
	*testing.T
	Lab
}

var first = model.Generation{ClusterID: 0xc1, Lineage: "4000000000000001", Number: 1}

func (c *check) must(err error) {
	c.Helper()
	harness.Must(c.T, err)
}

func (c *check) expect(holds bool, what string, got any) {
	c.Helper()
	if !holds {
		c.Fatalf("want %s; got %+v", what, got)
	}
}

func (c *check) await(what string, holds func() bool) {
	c.Helper()
	harness.Eventually(c.T, what, func() error {
		if c.Progress(); !holds() {
			return errors.New("it is not so")
		}
		return nil
	})
}

func (c *check) inspect(h Host) model.Contents {
	c.Helper()
	c.must(h.Disk.FinishInstall())
	contents, err := h.Disk.Inspect()
	c.must(err)
	return contents
}

func (h Host) member(id model.ID) model.Member {
	return model.Member{ID: id, Name: h.Name, Address: h.Address, PeerURLs: h.PeerURLs}
}

func promiseOf(h Host, id model.ID, generation model.Generation) model.Promise {
	bootstrap := model.Bootstrap{Generation: generation, Participants: []model.Participant{{Member: h.member(id)}}}
	if generation.Number > 1 {
		bootstrap.Recovery = &model.Recovery{Proposer: h.Address}
	}
	return model.Promise{Bootstrap: bootstrap, MemberID: id}
}

func recordOf(generation model.Generation) model.Record {
	return model.Record{Cluster: "default", Generation: generation}
}

// create returns a host whose disk holds member 1, the only one of the first generation.
func (c *check) create() Host {
	c.Helper()
	h := c.Add("a")
	c.inspect(h)
	c.must(h.Backup.Create(c.Context(), first))
	c.must(h.Disk.SavePromise(promiseOf(h, 1, first)))
	c.must(h.Disk.Create(1, []model.Member{h.member(1)}, recordOf(first)))
	c.inspect(h)
	return h
}

// start returns a ready etcd.
func (c *check) start(h Host) agent.Etcd {
	c.Helper()
	etcd, err := h.Engine.Start(h.Name, func() {})
	c.must(err)
	c.Cleanup(etcd.Stop)
	c.await(h.Name+" to be ready", func() bool { return etcd.View().Ready })
	return etcd
}
