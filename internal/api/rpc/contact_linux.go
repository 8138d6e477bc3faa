package rpc

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// FindContacts returns the contacts of the processes that share our mount and network
// namespaces, where a contact's paths and addresses mean what they say, and that
// belong to our user, or to anyone if we are root. Contacts of a newer version are
// reported in the error, alongside the others.
func FindContacts() ([]Contact, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, fmt.Errorf("look for a local member: %w", err)
	}
	var (
		contacts []Contact
		errs     []error
		seen     = map[string]bool{}
	)
	for _, entry := range entries {
		process := "/proc/" + entry.Name()
		if _, err := strconv.Atoi(entry.Name()); err != nil || !isNeighbour(process) {
			continue
		}
		for _, data := range contactFiles(process) {
			contact, err := decodeContact(data, process)
			switch {
			case errors.Is(err, errNewer):
				errs = append(errs, fmt.Errorf("process %s: %w", entry.Name(), err))
			case err != nil: // still being written, or not ours
			case !seen[string(data)]: // a fork holds a copy until it execs
				contacts, seen[string(data)] = append(contacts, contact), true
			}
		}
	}
	return contacts, errors.Join(errs...)
}

func isNeighbour(process string) bool {
	info, err := os.Stat(process)
	if err != nil {
		return false
	}
	owner, ok := info.Sys().(*syscall.Stat_t)
	if user := os.Geteuid(); !ok || user != 0 && int(owner.Uid) != user {
		return false
	}
	for _, namespace := range []string{"/ns/mnt", "/ns/net"} {
		ours, _ := os.Readlink("/proc/self" + namespace)
		if theirs, err := os.Readlink(process + namespace); err != nil || theirs != ours {
			return false
		}
	}
	return true
}

// contactFiles skips what it cannot read: processes and descriptors come and go.
func contactFiles(process string) [][]byte {
	descriptors, _ := os.ReadDir(process + "/fd")
	var files [][]byte
	for _, descriptor := range descriptors {
		path := process + "/fd/" + descriptor.Name()
		if !isContact(path) {
			continue
		}
		if data, err := readContact(path); err == nil {
			files = append(files, data)
		}
	}
	return files
}

func isContact(descriptor string) bool {
	target, _ := os.Readlink(descriptor)
	return target == "/memfd:"+contactFile+" (deleted)"
}

func readContact(path string) ([]byte, error) {
	// The descriptor may have been reused by now, perhaps for a pipe, so do
	// not block, and check what was opened before reading from it.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if !isContact(fmt.Sprintf("/proc/self/fd/%d", file.Fd())) {
		return nil, os.ErrNotExist
	}
	return io.ReadAll(io.LimitReader(file, maxContactSize))
}

var errNewer = errors.New("the member is a newer release than this command; use the member's own binary, or pass --member")

func decodeContact(data []byte, process string) (Contact, error) {
	var contact Contact
	// A newer version may have changed a field's type, so its number is
	// checked before the error.
	err := json.Unmarshal(data, &contact)
	switch {
	case contact.Version > contactVersion:
		return Contact{}, fmt.Errorf("contact info version %d: %w", contact.Version, errNewer)
	case err != nil:
		return Contact{}, err
	case contact.Version != contactVersion:
		return Contact{}, errors.New("the contact info has no version")
	}
	for _, path := range contact.paths() {
		if rest, ok := strings.CutPrefix(*path, "/proc/self/"); ok {
			*path = process + "/" + rest
		}
	}
	return contact, nil
}
