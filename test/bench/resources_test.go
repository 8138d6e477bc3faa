//go:build bench

package bench

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/autoetcd/autoetcd/test/harness"
)

const idleTime = 30 * time.Second

var idle = together(func(t *testing.T, s side) figures {
	c := s.startSecureCluster(t)
	time.Sleep(2 * settleTime)
	before := cpuTime(t, c.Hosts...)
	time.Sleep(idleTime)
	hosts := float64(len(c.Hosts))
	return figures{
		idleCPU:    {float64((cpuTime(t, c.Hosts...) - before).Milliseconds()) / idleTime.Minutes() / hosts},
		idleMemory: {1024 * memoryOf(t, "Anonymous", c.Hosts...) / hosts},
	}
})

// measureMemory runs one host only: several on one machine would share the
// binary's pages, which real hosts cannot.
func measureMemory(t *testing.T, s side) float64 {
	return memoryOf(t, "Pss", settledCluster(t, s, 1).Hosts...)
}

// processes are the hosts' keepers and members.
func processes(hosts []*harness.Host) (pids []int) {
	for _, h := range hosts {
		pids = append(append(pids, h.Process.PID()), h.Process.Descendants()...)
	}
	return pids
}

func memoryOf(t *testing.T, field string, hosts ...*harness.Host) (total float64) {
	t.Helper()
	for _, pid := range processes(hosts) {
		total += mebibytes(t, pid, "smaps_rollup", field)
	}
	return total
}

// mebibytes reads one of the kernel's figures for a process's memory.
func mebibytes(t *testing.T, pid int, file, field string) float64 {
	t.Helper()
	needLinux(t)
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	harness.Must(t, err)
	_, after, _ := strings.Cut(string(text), "\n"+field+":")
	var kibibytes float64
	_, err = fmt.Sscan(after, &kibibytes)
	harness.Must(t, err)
	return kibibytes / 1024
}

// cpuTime is what the hosts have used so far, in user space and in the kernel.
func cpuTime(t *testing.T, hosts ...*harness.Host) (total time.Duration) {
	t.Helper()
	needLinux(t)
	for _, pid := range processes(hosts) {
		process, err := procfs.NewProc(pid)
		harness.Must(t, err)
		stat, err := process.Stat()
		harness.Must(t, err)
		total += time.Duration(stat.CPUTime() * float64(time.Second))
	}
	return total
}

func needLinux(t *testing.T) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("this row reads Linux's /proc")
	}
}
