package plan_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/autoetcd/autoetcd/internal/plan"
)

// TestScripts runs the stories in testdata. Each block is some commands, one a
// line, and then what the hosts did and said. After a deliberate change, run
// `go test ./internal/plan -rewrite` and read the diff.
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		w := newWorld(t.Fatalf)
		datadriven.RunTest(t, path, func(_ *testing.T, block *datadriven.TestData) string {
			first := block.Cmd
			for _, arg := range block.CmdArgs {
				first += " " + arg.String()
			}
			w.log = nil
			for line := range strings.Lines(first + "\n" + block.Input) {
				w.run(line)
			}
			return strings.Join(w.log, "\n")
		})
	})
}

func (w *world) run(line string) {
	words := strings.Fields(line)
	if len(words) == 0 {
		return
	}
	verb, args := words[0], words[1:]
	if change, ok := hostCommands[verb]; ok {
		for _, name := range args {
			change(w, w.host(name))
		}
	} else if command, ok := commands[verb]; ok {
		command(w, args)
	} else {
		w.fail("unknown command %q", verb)
	}
}

// hostCommands apply to each host named.
var hostCommands = map[string]func(*world, *host){
	"start":     (*world).boot,
	"stop":      (*world).halt,
	"step":      func(w *world, h *host) { w.step(h) },
	"cut":       func(_ *world, h *host) { h.cut = true },
	"mend":      func(_ *world, h *host) { h.cut = false },
	"join-only": func(_ *world, h *host) { h.joinOnly = true },
	"wipe":      func(w *world, h *host) { h.disk = disk{state: plan.Blank}; w.boot(h) },
	"damage":    func(w *world, h *host) { h.disk.state = plan.Damaged; w.boot(h) },
	"rotate": func(_ *world, h *host) {
		h.editions = append([]string{fmt.Sprint("ca", len(h.editions))}, h.editions...)
	},
	"elect":       func(w *world, h *host) { w.groups[h.disk.generation.ClusterID].leader = h.disk.id },
	"corrupt":     func(_ *world, h *host) { h.disk.corrupt = true },
	"cut-log":     func(w *world, h *host) { h.disk.cutLog = true; w.boot(h) },
	"fill-disk":   func(_ *world, h *host) { h.disk.space.Free = 0 },
	"old-clients": func(_ *world, h *host) { h.oldClients = !h.oldClients },
	"may-exit": func(w *world, h *host) {
		w.log = append(w.log, fmt.Sprintf("%s may exit: %t", h.name, plan.MayExit(w.observe(h))))
	},
	// delete-files empties the directory under a running etcd.
	"delete-files": func(_ *world, h *host) { h.vanished = true },
	"lose-record": func(w *world, h *host) {
		h.disk.generation, h.disk.retired = plan.Generation{ClusterID: h.disk.generation.ClusterID}, nil
		w.boot(h)
	},
	"status": func(w *world, h *host) {
		d := plan.Next(w.observe(h))
		w.log = append(w.log, fmt.Sprintf("%s is %s: %s", h.name, d.State, d.Reason))
		if d.Advice != "" {
			w.log = append(w.log, "  next: "+d.Advice)
		}
	},
	"members": func(w *world, h *host) {
		summary := plan.Summarize(w.observe(h))
		for _, s := range summary.Hosts {
			w.log = append(w.log, strings.TrimSpace(fmt.Sprintf("%s at %s, ID %s: %s %s", s.Name, s.Address, s.ID, s.Role, s.Note)))
		}
		w.log = append(w.log, fmt.Sprintf("generation %d can lose %d", summary.Generation.Number, summary.CanLose))
		w.log = append(w.log, summary.Warnings...)
	},
}

var commands = map[string]func(*world, []string){
	"settle": func(w *world, _ []string) { w.settle() },
	// hosts A B C gives these hosts one roster, and starts none.
	"hosts": (*world).list,
	// cluster A B C founds a cluster of them, in silence.
	"cluster": func(w *world, names []string) {
		w.list(names)
		for _, name := range names {
			w.boot(w.host(name))
		}
		w.quietly()
	},
	"quietly": func(w *world, _ []string) { w.quietly() },
	// witness [PROBLEM] adds a witness, or says why it does not answer.
	"witness": func(w *world, args []string) {
		if w.witness == nil {
			w.witness = &plan.Witness{Name: "the witness"}
		}
		w.witness.Problem = strings.Join(args, " ")
	},
	// kubernetes KIND A B C is a workload's roster, as every host sees it.
	"kubernetes": func(w *world, args []string) {
		w.rosterKind, w.rosterProblem = plan.RosterKind(args[0]), ""
		w.list(args[1:])
		for _, h := range w.hosts {
			h.roster = args[1:]
		}
	},
	"api-down": func(w *world, _ []string) { w.rosterProblem = "the API server does not answer" },
	// roster HOST ADDRESS... sets one host's roster.
	"roster": func(w *world, args []string) { w.host(args[0]).roster = slices.Sorted(slices.Values(args[1:])) },
	// move HOST ADDRESS takes a host down and gives it another address.
	"move": func(w *world, args []string) {
		w.halt(w.host(args[0]))
		w.host(args[0]).address = args[1]
	},
	// clone FROM TO copies a disk.
	"clone":      func(w *world, args []string) { w.host(args[1]).disk = w.host(args[0]).disk },
	"max-voters": func(w *world, args []string) { w.policy.MaxVoters, _ = strconv.Atoi(args[0]) },
	"replace-after": func(w *world, args []string) {
		w.policy.ReplaceAfter, _ = time.ParseDuration(args[0])
	},
	"wait": func(w *world, args []string) {
		d, _ := time.ParseDuration(args[0])
		w.pass(d)
	},
	// retire TARGET HOST is `autoetcd member remove TARGET --member HOST`.
	"retire": func(w *world, args []string) {
		h := w.host(args[1])
		if m, err := plan.Retirement(w.observe(h), args[0]); err != nil {
			w.log = append(w.log, "refused: "+err.Error())
		} else {
			h.asked = append(h.asked, m.ID)
		}
	},
	// etcdctl-remove HOST removes a member behind the agents' backs.
	"etcdctl-remove": func(w *world, args []string) {
		w.runRaft()
		leader := w.sorted()[slices.IndexFunc(w.sorted(), func(h *host) bool { return w.leaderOf(h) == h })]
		w.lead(leader, plan.Remove{Member: plan.Member{ID: w.host(args[0]).disk.id}})
	},
	// recover HOST [KEEP] is `autoetcd recover --member HOST [--keep KEEP]`.
	"recover": func(w *world, args []string) { w.order(w.host(args[0]), strings.Join(args[1:], ""), nil) },
	"restore": func(w *world, args []string) { w.order(w.host(args[0]), "", &plan.Snapshot{Revision: 7}) },
	// backup turns the backup on. Its store is a witness too.
	"backup":      func(w *world, _ []string) { w.backup, w.witness = &plan.Head{}, &plan.Witness{Name: "the store"} },
	"show-audits": func(w *world, _ []string) { w.auditing = true },
	// space SIZE IN-USE LIVE gives every database these MiB, of a quota of 1000.
	"space": func(w *world, args []string) {
		mib := func(i int) int64 {
			n, _ := strconv.ParseInt(args[i], 10, 64)
			return n << 20
		}
		for _, h := range w.hosts {
			h.disk.space, h.disk.live = plan.Space{Size: mib(0), InUse: mib(1), Quota: 1000 << 20, Free: 1 << 40, Rested: true}, mib(2)
		}
	},
	// alarm KIND HOST raises one of etcd's alarms.
	"alarm": func(w *world, args []string) {
		d := w.host(args[1]).disk
		w.groups[d.generation.ClusterID].alarms = []plan.Alarm{{Kind: args[0], Member: d.id}}
	},
	"bad-build": func(w *world, args []string) { w.badBuild = strings.Join(args, " ") },
	"recover-after": func(w *world, args []string) {
		w.policy.RecoverAfter, _ = time.ParseDuration(args[0])
	},
	// write HOST commits one entry through that host.
	"write": func(w *world, args []string) {
		h := w.host(args[0])
		if w.runRaft(); w.leaderOf(h) == nil {
			w.fail("%s has no leader to write through", h.name)
		}
		w.groups[h.disk.generation.ClusterID].index++
		w.runRaft()
	},
}

func (w *world) list(names []string) {
	for _, name := range names {
		w.host(name).roster = slices.Sorted(slices.Values(names))
	}
}

// quietly settles, and leaves the steps out of the transcript.
func (w *world) quietly() {
	before := len(w.log)
	w.settle()
	w.log = w.log[:before]
}

func (w *world) order(h *host, keep string, snapshot *plan.Snapshot) {
	preview, err := plan.PrepareOrder(w.observe(h), keep, snapshot)
	if err != nil {
		w.log = append(w.log, "refused: "+err.Error())
		return
	}
	h.order = &preview.Order
	w.log = slices.Concat(w.log, preview.Holdings, preview.Effects)
}
