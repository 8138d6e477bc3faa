package sim

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// Tell plays lines of a script, and returns what the hosts did and said.
// The error is a Violation, after which the world is of no more use.
func (w *World) Tell(lines []string) (transcript string, err error) {
	w.telling, w.transcript = true, nil
	err = w.play(lines)
	return strings.Join(w.transcript, "\n"), err
}

func (w *World) play(lines []string) error {
	return catch(func() {
		for _, line := range lines {
			w.run(line)
		}
	})
}

func (w *World) run(line string) {
	words := strings.Fields(line)
	if len(words) == 0 {
		return
	}
	verb, args := words[0], words[1:]
	if query, ok := hostQueries[verb]; ok {
		w.waitOut()
		for _, name := range args {
			query(w, w.host(name))
		}
	} else if change, ok := hostChanges[verb]; ok {
		for _, name := range args {
			change(w, w.host(name))
			w.rewire()
		}
	} else if change, ok := worldChanges[verb]; ok {
		change(w, args)
		w.rewire()
	} else if progress, ok := progressions[verb]; ok {
		progress(w, args)
	} else {
		panic("unknown command " + verb)
	}
}

// progressions let the hosts or the clock run.
var progressions = map[string]func(*World, []string){
	"settle":  func(w *World, _ []string) { w.settle() },
	"quietly": func(w *World, _ []string) { w.quietly(w.settle) },
	"wait":    func(w *World, args []string) { w.pass(duration(args[0])) },
	// end stops the faults, and expects the cluster to heal.
	"end": func(w *World, _ []string) { w.end() },
}

// hostQueries have each host named take a step, or answer a question.
var hostQueries = map[string]func(*World, *host){
	"step":  (*World).step,
	"write": (*World).write,
	"status": func(w *World, h *host) {
		d := w.decide(h)
		if w.say("%s is %s: %s", h.name, d.State, d.Reason); d.Advice != "" {
			w.say("  next: %s", d.Advice)
		}
	},
	"members": func(w *World, h *host) {
		summary := plan.Summarize(w.observe(h))
		for _, s := range summary.Hosts {
			w.say("%s at %s, ID %s: %s", s.Name, s.Address, s.ID, strings.Join(strings.Fields(s.Role+" "+s.Zone+" "+s.Note), " "))
		}
		w.say("generation %d can lose %d", summary.Generation.Number, summary.CanLose)
		for _, warning := range slices.Concat(summary.Warnings, summary.HeldBack) {
			w.say("%s", warning)
		}
	},
	"clients": func(w *World, h *host) {
		o := w.observe(h)
		w.say("%s sends clients away: %t; needs a restart: %t", h.name, h.aside, plan.Hangs(o))
	},
	"may-exit": func(w *World, h *host) { w.say("%s may exit: %t", h.name, plan.MayExit(w.observe(h))) },
}

func (w *World) observe(h *host) plan.Observation {
	w.decide(h)
	return h.agent.Observe()
}

// hostChanges apply to each host named.
var hostChanges = map[string]func(*World, *host){
	"start": (*World).boot,
	"stop":  func(_ *World, h *host) { h.halt() },
	// crash ends a host in its next action or write, before any other has heard of that.
	"crash": func(w *World, h *host) {
		if action, _ := w.act(h); action == nil && h.leads {
			w.proposeWrite(h)
		}
		h.halt()
	},
	"freeze": func(w *World, h *host) { w.goStale(h); h.frozen = h.up },
	"thaw":   func(_ *World, h *host) { h.frozen = false },
	"lag":    func(_ *World, h *host) { h.lagging = h.running },
	"elect":  func(w *World, h *host) { w.catchUp(); w.elect(h) },

	"cut":    func(_ *World, h *host) { h.cut = true },
	"split":  func(_ *World, h *host) { h.split = true },
	"wall":   func(_ *World, h *host) { h.walled = true },
	"deafen": func(_ *World, h *host) { h.deaf = true },
	"mend":   func(_ *World, h *host) { h.wiring = wiring{} },

	"wipe": func(w *World, h *host) {
		h.pauses, h.pausedUntil = nil, time.Time{}
		atRest(func(d *disk) { *d = blankDisk() })(w, h)
	},
	"damage": atRest(func(d *disk) { d.damage() }),
	// shred is damage after which not even the ID and the membership can be read.
	"shred":   atRest(func(d *disk) { d.damage(); d.id, d.last, d.applied = 0, noEntry, noEntry }),
	"cut-log": atRest(func(d *disk) { d.cutLog = true }),
	"lose-record": atRest(func(d *disk) {
		d.setRecord(model.Record{Generation: model.Generation{ClusterID: d.generation.ClusterID}})
	}),
	"delete-files": func(w *World, h *host) { w.swap(h, blankDisk()) },
	"unmount":      (*World).unmount,
	"mount":        (*World).mount,
	"stall-disk":   func(_ *World, h *host) { h.stall(false) },
	"hang":         func(_ *World, h *host) { h.stall(true) },
	"slow-disk":    func(_ *World, h *host) { h.syncTime = slowSync },
	"mend-disk":    func(_ *World, h *host) { h.stalledAt, h.syncTime = time.Time{}, quickSync },
	"corrupt":      (*World).changeValue,
	"disk-full":    func(_ *World, h *host) { h.fill() },
	"make-room":    func(_ *World, h *host) { h.full = false },
	"power-cut":    func(_ *World, h *host) { h.powerCut() },
	// slow makes a host's next action pause between its last check and its effect, until the host steps again.
	"slow": func(_ *World, h *host) { h.slow = h.up },
	// no-room-to-defrag leaves room only for etcd's own writes.
	"no-room-to-defrag": func(_ *World, h *host) { h.disk.space.Free = 0 },

	"confirm":     func(w *World, h *host) { w.confirm(h) },
	"interrupt":   func(_ *World, h *host) { h.interrupt() },
	"as-etcd":     func(_ *World, h *host) { h.calledAsEtcd = true },
	"auth":        func(_ *World, h *host) { h.disk.auth = true },
	"join-only":   func(_ *World, h *host) { h.joinOnly = true },
	"old-clients": func(_ *World, h *host) { h.oldClients = !h.oldClients },
	"rotate": func(_ *World, h *host) {
		const kept = 4
		h.caVersions = append([]string{"ca" + strconv.Itoa(h.rotations)}, h.caVersions[:min(len(h.caVersions), kept-1)]...)
		h.rotations++
	},
	// own-store gives a host a backup directory of its own.
	"own-store": func(_ *World, h *host) { h.ownStore = newStore("its store", true) },
	// These are a person's changes, behind the agents' backs.
	"etcdctl-add":         func(w *World, h *host) { w.addByHand(h, false) },
	"etcdctl-add-learner": func(w *World, h *host) { w.addByHand(h, true) },
	"etcdctl-promote":     (*World).promoteByHand,
	"etcdctl-remove":      (*World).removeByHand,
}

var worldChanges = map[string]func(*World, []string){
	// hosts A B C gives these hosts one roster, and starts none.
	"hosts": (*World).list,
	// cluster A B C creates a cluster of them, in silence.
	"cluster": func(w *World, names []string) {
		w.list(names)
		for _, name := range names {
			w.boot(w.host(name))
		}
		w.changed()
		w.quietly(w.settle)
	},
	// roster HOST ADDRESS... sets one host's roster, and peers ADDRESS... every host's.
	"roster": func(w *World, args []string) { w.host(args[0]).roster = sorted(args[1:]) },
	"peers":  (*World).listEverywhere,
	// kubernetes KIND A B C is a workload's roster, as every host sees it.
	"kubernetes": func(w *World, args []string) {
		w.rosterKind, w.rosterProblem = model.RosterKind(args[0]), ""
		w.list(args[1:])
		w.listEverywhere(args[1:])
	},
	"api-down": func(w *World, _ []string) { w.rosterProblem = "the API server does not answer" },
	// move HOST ADDRESS takes a host down and gives it another address.
	"move": func(w *World, args []string) { w.host(args[0]).halt(); w.readdress(w.host(args[0]), args[1]) },
	// etcdctl-update HOST ADDRESS records another peer URL for a host's member.
	"etcdctl-update": func(w *World, args []string) { w.updateByHand(w.host(args[0]), args[1]) },
	// clone FROM TO copies a disk.
	"clone": func(w *World, args []string) { w.host(args[1]).disk = w.host(args[0]).disk },
	// skew HOST OFFSET sets a host's clock, and restarts it. A running process goes by its monotonic clock.
	"skew": func(w *World, args []string) {
		h := w.host(args[0])
		if h.skew, h.pausedUntil = duration(args[1]), (time.Time{}); h.up {
			w.boot(h)
		}
	},
	// zone NAME HOST... and leader-zone NAME HOST... set those flags.
	"zone": func(w *World, args []string) {
		for _, name := range args[1:] {
			w.host(name).zone = args[0]
		}
	},
	"leader-zone": func(w *World, args []string) {
		for _, name := range args[1:] {
			w.host(name).leaderZone = args[0]
		}
	},
	// pause HOST TIME is `autoetcd pause --for TIME --member HOST`.
	"pause":  func(w *World, args []string) { w.pause(w.host(args[0]), duration(args[1])) },
	"resume": func(w *World, args []string) { w.pause(w.host(args[0]), 0) },
	// token HOST TOKEN sets --initial-cluster-token.
	"token": func(w *World, args []string) { w.host(args[0]).token = args[1] },
	// room HOST DATABASE FITS ASIDE gives a host's disk these MiB.
	"room": func(w *World, args []string) {
		mib := func(i int) int64 { return int64(number(args[i])) << 20 }
		w.host(args[0]).room = &model.Room{Database: mib(1), Fits: mib(2), WALFree: mib(2) + 64<<20, Aside: mib(3)}
	},
	// block HOST ADDRESS... keeps a host from dialling those, and so loses their answers.
	"block": func(w *World, args []string) { w.host(args[0]).blocked = append(w.host(args[0]).blocked, args[1:]...) },
	// stale HOST [ADDRESS...] delays the answers to a host until the next settle or wait.
	"stale": func(w *World, args []string) { w.goStale(w.host(args[0]), args[1:]...) },

	// witness [PROBLEM] adds a witness, or says why it does not answer.
	"witness": func(w *World, args []string) {
		if w.store == nil {
			w.store = newStore("the witness", false)
		}
		w.store.Problem = strings.Join(args, " ")
		w.store.version++
	},
	// backup turns the backup on. Its store is a witness too.
	"backup":   func(w *World, _ []string) { w.store = newStore("the store", true) },
	"bad-seed": func(w *World, args []string) { w.badSeed = strings.Join(args, " ") },

	"max-voters":       func(w *World, args []string) { w.policy.MaxVoters = number(args[0]) },
	"replace-after":    func(w *World, args []string) { w.policy.ReplaceAfter = duration(args[0]) },
	"recover-after":    func(w *World, args []string) { w.policy.RecoverAfter = duration(args[0]) },
	"show-hash-checks": func(w *World, _ []string) { w.showHash = true },
	"no-hash-checks":   func(w *World, _ []string) { w.noHashChecks = true },
	// space SIZE IN-USE LIVE gives every database these MiB, of a quota of 1000.
	"space": func(w *World, args []string) {
		mib := func(i int) int64 { return int64(number(args[i])) << 20 }
		for _, h := range w.hosts {
			h.disk.space, h.disk.live = model.Space{Size: mib(0), InUse: mib(1), Quota: 1000 << 20, Free: 1 << 40}, mib(2)
		}
	},
	// alarm KIND HOST raises one of etcd's alarms.
	"alarm": func(w *World, args []string) {
		w.catchUp()
		h := w.host(args[1])
		leader := w.find(func(other *host) bool { return other.leads && other.clusterID() == h.clusterID() })
		leader.propose(func(e *entry) { e.alarms = []model.Alarm{{Kind: args[0], Member: h.disk.id}} })
	},

	// retire TARGET HOST is `autoetcd member remove TARGET --member HOST`.
	"retire": func(w *World, args []string) { w.retire(w.host(args[1]), args[0]) },
	// recover HOST [KEEP] [--allow-empty] is `autoetcd recover --yes --member HOST [--keep KEEP]`.
	"recover": func(w *World, args []string) { w.command(w.host(args[0]), recoverCommand(args[1:])) },
	"restore": func(w *World, args []string) { w.command(w.host(args[0]), w.restoreCommand()) },
	// These two stop at the question, until "confirm HOST" answers it.
	"ask-recover": func(w *World, args []string) { w.prompt(w.host(args[0]), recoverCommand(args[1:])) },
	"ask-restore": func(w *World, args []string) { w.prompt(w.host(args[0]), w.restoreCommand()) },
}

func sorted(addresses []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(addresses)))
}

func number(text string) int { return must(strconv.Atoi(text)) }

func duration(text string) time.Duration { return must(time.ParseDuration(text)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *World) list(names []string) {
	for _, name := range names {
		w.host(name).roster = sorted(names)
	}
}

func (w *World) listEverywhere(addresses []string) {
	roster := sorted(addresses)
	for _, h := range w.hosts {
		h.roster = roster
	}
}
