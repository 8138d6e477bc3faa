package keeper

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"
)

// handoverVariable carries a handover from keeper to member. It is outside
// AUTOETCD_*, which belongs to flags.
const handoverVariable = "_AUTOETCD_KEEPER"

// controlFD is the member's end of a socket pair shared with its keeper.
const controlFD = 3

// A member sends lines that begin with one of these. An exit status alone cannot tell a
// deliberate end from a crash: a Go panic exits 2, and zap's Fatal exits 1.
const (
	sayExit   = 'x'
	sayReady  = 'y'
	sayStatus = 's'
	sayAlive  = 'a'
)

// Crash describes how the previous member process ended.
type Crash struct {
	// Cause is the panic, fatal error or fatal log line on its stderr, or else
	// "exit status N". It is empty if a signal ended it without a word.
	Cause string
	// Signal is a name such as "SIGKILL", or empty if the process exited.
	Signal string
	// Count is the number of crashes in a row, this one included.
	Count int
}

type handover struct {
	Name  string // the keeper's process name
	Crash Crash
}

var (
	control   *os.File // nil unless a keeper started this process
	lastCrash Crash
)

func init() {
	var h handover
	if json.Unmarshal([]byte(os.Getenv(handoverVariable)), &h) != nil {
		return
	}
	// Processes that the member starts are not members.
	_ = os.Unsetenv(handoverVariable)
	syscall.CloseOnExec(controlFD)

	control, lastCrash = os.NewFile(controlFD, "keeper"), h.Crash
	setProcessName(h.Name)
	go dieWithKeeper()
}

// dieWithKeeper relies on the keeper never writing: the read ends with it.
func dieWithKeeper() {
	_, _ = io.Copy(io.Discard, control)
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
}

// IsMember reports whether a keeper started this process.
func IsMember() bool { return control != nil }

// LastCrash tells how the previous member crashed. It is zero on the first start.
func LastCrash() Crash { return lastCrash }

// Exit ends the member and its keeper with the given status.
func Exit(status int) {
	say(sayExit, "")
	os.Exit(status)
}

// NotifyReady tells systemd, if it is listening, that start-up is over. The
// keeper sends the message, as a Type=notify unit heeds only its main process.
func NotifyReady() { say(sayReady, "") }

// NotifyStatus gives systemd the line that `systemctl status` shows.
func NotifyStatus(status string) { say(sayStatus, strings.Join(strings.Fields(status), " ")) }

// ReportLife tells the keeper at intervals that the member works, for as long as alive says so. If that
// stops, the keeper restarts the member. It returns when ctx ends.
func ReportLife(ctx context.Context, alive func() bool) {
	ticker := time.NewTicker(lifeInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		if alive() {
			say(sayAlive, "")
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

func say(word byte, text string) {
	if IsMember() {
		_, _ = fmt.Fprintf(control, "%c%.1000s\n", word, text) // fails only if the keeper is gone
	}
}
