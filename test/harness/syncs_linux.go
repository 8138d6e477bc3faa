package harness

import (
	"errors"
	"os/exec"
	"sync"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Stalled is a delay that no test outlasts.
const Stalled = time.Hour

// Syncs delays each fsync and fdatasync of the processes that a host starts. It does so through a
// seccomp filter, which unlike a tracer slows no other system call, and needs no root.
type Syncs struct {
	// The filter is that of one thread, and of what it starts.
	thread thread

	mu    sync.Mutex
	delay time.Duration
	// changed is closed when the delay changes.
	changed chan struct{}
}

// ControlSyncs gives each host a Syncs, from its next start.
func (c *Cluster) ControlSyncs() *Cluster {
	c.t.Helper()
	for _, h := range c.Hosts {
		h.Syncs = newSyncs(c.t)
	}
	return c
}

func newSyncs(t testing.TB) *Syncs {
	t.Helper()
	s := &Syncs{thread: newThread(), changed: make(chan struct{})}
	var notifications int
	Must(t, s.thread.do(func() (err error) {
		notifications, err = filterSyncs()
		return err
	}))
	go s.serve(notifications)
	t.Cleanup(func() {
		s.Delay(0)
		close(s.thread)
	})
	return s
}

func (s *Syncs) start(cmd *exec.Cmd) error { return s.thread.do(cmd.Start) }

// Delay sets how much longer each sync takes, including those that are waiting. end sets it back to nothing.
func (s *Syncs) Delay(delay time.Duration) (end func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.delay, s.changed = delay, make(chan struct{})
	return func() { s.Delay(0) }
}

func filterSyncs() (notifications int, err error) {
	const load, jumpIfEqual, give = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: load}, // the number of the system call
		{Code: jumpIfEqual, K: unix.SYS_FSYNC, Jt: 2},
		{Code: jumpIfEqual, K: unix.SYS_FDATASYNC, Jt: 1},
		{Code: give, K: unix.SECCOMP_RET_ALLOW},
		{Code: give, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}

// serve returns when the thread and all that it started have ended.
func (s *Syncs) serve(notifications int) {
	var waiting sync.WaitGroup
	defer unix.Close(notifications)
	defer waiting.Wait()
	ioctl := func(request uintptr, argument unsafe.Pointer) bool {
		for {
			if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(notifications), request, uintptr(argument)); errno != unix.EINTR {
				return errno == 0
			}
		}
	}
	for {
		ready := []unix.PollFd{{Fd: int32(notifications), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || ready[0].Revents&unix.POLLIN == 0 {
			return
		}
		var call struct {
			id uint64
			_  [72]byte
		}
		if ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&call)) { // or a signal has interrupted the caller
			waiting.Go(func() {
				s.await()
				answer := struct {
					id, value    uint64
					errno, flags uint32
				}{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
				ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer)) // it fails if the caller has been killed
			})
		}
	}
}

func (s *Syncs) await() {
	for began := time.Now(); ; {
		s.mu.Lock()
		left, changed := s.delay-time.Since(began), s.changed
		s.mu.Unlock()
		if left <= 0 {
			return
		}
		select {
		case <-time.After(left):
		case <-changed:
		}
	}
}
