package files

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// A memStore is a bare descriptor. An os.File would close it when collected,
// though its path may still be in use.
type memStore int

func newMemStore(name string, data []byte) (memStore, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return 0, os.NewSyscallError("memfd_create", err)
	}
	if err := fillAndSeal(fd, data); err != nil {
		_ = unix.Close(fd)
		return 0, err
	}
	return memStore(fd), nil
}

func fillAndSeal(fd int, data []byte) error {
	if err := unix.Fchmod(fd, 0o400); err != nil {
		return os.NewSyscallError("fchmod", err)
	}
	for len(data) > 0 {
		n, err := unix.Write(fd, data)
		if err != nil {
			return os.NewSyscallError("write", err)
		}
		data = data[n:]
	}
	_, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK)
	return os.NewSyscallError("fcntl", err)
}

func (s memStore) path() string { return "/proc/self/fd/" + strconv.Itoa(int(s)) }

func (s memStore) replace(name string, data []byte) error {
	next, err := newMemStore(name, data)
	if err != nil {
		return err
	}
	defer func() { _ = next.remove() }()
	return os.NewSyscallError("dup3", unix.Dup3(int(next), int(s), unix.O_CLOEXEC))
}

func (s memStore) remove() error { return os.NewSyscallError("close", unix.Close(int(s))) }
