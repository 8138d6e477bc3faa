// Package keeper runs the member as a child process and restarts it when it
// crashes or hangs. etcd panics or exits on a damaged disk, so something has to outlive
// it and tell the next process what happened.
//
// Keeper and member share a process group. A member may therefore receive one
// request to stop twice: from a terminal or systemd, and from the keeper.
package keeper

import (
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"
)

const (
	// stopGrace fits within the 30 s that Kubernetes allows by default.
	stopGrace = 25 * time.Second
	// steadyLife is how long a member must live to end a run of crashes.
	steadyLife = time.Minute

	// A member hangs once it has missed so many reports of life. The keeper counts its own
	// ticks and not the time, so a machine that was suspended as a whole restarts nothing.
	lifeInterval = 5 * time.Second
	missedLives  = 6

	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 10 * time.Second
)

// Keep runs this binary again, with the same arguments, until that member ends
// on purpose or a signal stops it. It returns the status to exit with.
// newLog makes the keeper's own log, on the writer that it is given.
func Keep(newLog func(io.Writer) *slog.Logger) int { return keep(newLog, stopGrace) }

type keeper struct {
	log   *slog.Logger
	grace time.Duration
	stops chan os.Signal
	// stdout and stderr stand between the member and whoever reads its log.
	stdout, stderr *logBuffer
}

func keep(newLog func(io.Writer) *slog.Logger, grace time.Duration) int {
	// Linux sends the parent-death signal when the starting thread ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// Each processor holds memory of its own, and one is plenty.
	runtime.GOMAXPROCS(1)

	// Neither a closed terminal nor a broken log pipe is a reason to stop a
	// database. The member inherits the indifference to SIGHUP.
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
	k := keeper{grace: grace, stops: make(chan os.Signal, 2)}
	noteLoss := func(bytes int) { k.log.Warn("part of the log was dropped, since nothing read it", "bytes", bytes) }
	k.stdout, k.stderr = newLogBuffer(os.Stdout, noteLoss), newLogBuffer(os.Stderr, noteLoss)
	k.log = newLog(k.stderr)
	defer k.stderr.flush()
	defer k.stdout.flush()
	signal.Notify(k.stops, syscall.SIGTERM, syscall.SIGINT)
	defer signal.Stop(k.stops)
	return k.run()
}

func (k keeper) run() int {
	var (
		crash   Crash
		crashes streak
	)
	for {
		started := time.Now()
		member, err := k.start(crash)
		if err != nil {
			k.log.Error("cannot start the member process", "error", err)
			return 1
		}
		debug.FreeOSMemory() // what package initialisers left behind

		end, stopping := k.wait(member)
		switch {
		case end.deliberate && end.signal == 0:
			return end.status
		case stopping:
			return k.stopped(end)
		}

		crashes.lived(time.Since(started))
		pause := crashes.add()
		crash = end.crash(int(crashes))
		k.log.Error("the member crashed; restarting it",
			"cause", crash.Cause, "signal", crash.Signal, "in_a_row", crash.Count, "pause", pause)
		select {
		case <-k.stops:
			return 0
		case <-time.After(pause):
		}
	}
}

// wait returns how the member ended, and whether it had been asked to stop.
func (k keeper) wait(member *child) (end ending, stopping bool) {
	var overdue <-chan time.Time
	ticker := time.NewTicker(lifeInterval)
	defer ticker.Stop()
	for hangs := false; ; {
		select {
		case end = <-member.ended:
			if hangs {
				end.cause = "it hung"
			}
			return end, stopping
		case <-ticker.C:
			// An etcd on deleted files may be the last copy of the data (rule 14).
			if member.missLife() && !stopping && !hangs && !holdsDeletedDatabase(member.process.Pid) {
				k.log.Error("killing the member, which hangs", "silent_for", missedLives*lifeInterval)
				member.signal(syscall.SIGKILL)
				hangs = true
			}
		case sig := <-k.stops:
			if stopping {
				k.log.Warn("killing the member on a second signal")
				sig = syscall.SIGKILL
			} else {
				stopping, overdue = true, time.After(k.grace)
			}
			member.signal(sig)
		case <-overdue:
			k.log.Warn("killing the member, which did not stop in time", "waited", k.grace)
			member.signal(syscall.SIGKILL)
		}
	}
}

// stopped gives the exit status when a stopping member did not call Exit.
func (k keeper) stopped(end ending) int {
	// Dying of the signal itself means that it had not begun any work.
	if end.signal == syscall.SIGTERM || end.signal == syscall.SIGINT {
		return 0
	}
	crash := end.crash(1)
	k.log.Error("the member did not stop cleanly", "cause", crash.Cause, "signal", crash.Signal)
	return 1
}

// A streak counts crashes in a row.
type streak int

func (s *streak) lived(life time.Duration) {
	if life >= steadyLife {
		*s = 0
	}
}

// add counts a crash and returns the pause before the next start.
func (s *streak) add() time.Duration {
	*s++
	if *s == 1 {
		return 0
	}
	return min(firstBackoff<<min(*s-2, 16), maxBackoff)
}
