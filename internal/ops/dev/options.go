package dev

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	host       = "127.0.0.1"
	maxMembers = 9
	portStride = 10
)

// A member's ports, counted from its client port.
const (
	clientOffset = iota
	peerOffset
	statusOffset
)

// Options describe the cluster to run.
type Options struct {
	Members    int    // 1 to 9
	Dir        string // where data is kept; empty for a directory that is removed on exit
	ClientPort int    // of the first member; each next member's is 10 higher
}

// Validate reports options that could work on no machine.
func (o Options) Validate() error {
	if o.Members < 1 || o.Members > maxMembers {
		return fmt.Errorf("--members is %d; choose from 1 to %d", o.Members, maxMembers)
	}
	if highest := 65535 - (o.Members-1)*portStride - statusOffset; o.ClientPort < 1 || o.ClientPort > highest {
		return fmt.Errorf("--client-port is %d; choose from 1 to %d, which leaves room for the other ports", o.ClientPort, highest)
	}
	return nil
}

type member struct {
	name       string
	clientPort int
}

func (m member) port(offset int) string { return strconv.Itoa(m.clientPort + offset) }

func (m member) address(offset int) string { return net.JoinHostPort(host, m.port(offset)) }

func memberName(index int) string { return "dev" + strconv.Itoa(index+1) }

func (o Options) members() []member {
	members := make([]member, o.Members)
	for i := range members {
		members[i] = member{name: memberName(i), clientPort: o.ClientPort + i*portStride}
	}
	return members
}

func (o Options) arguments(m member) []string {
	var peers []string
	for _, peer := range o.members() {
		peers = append(peers, peer.name+"="+peer.address(peerOffset))
	}
	return []string{
		"run", "--name", m.name, "--peers", strings.Join(peers, ","), "--address", host,
		"--client-port", m.port(clientOffset), "--peer-port", m.port(peerOffset),
		"--data-dir", filepath.Join(o.Dir, m.name), "--max-voters", strconv.Itoa(o.Members),
	}
}

func (o Options) checkPorts() error {
	for _, m := range o.members() {
		for offset := range statusOffset + 1 {
			listener, err := net.Listen("tcp", m.address(offset))
			if err != nil {
				return fmt.Errorf("%s needs port %s: %w; free it, or move the cluster with --client-port", m.name, m.port(offset), err)
			}
			_ = listener.Close()
		}
	}
	return nil
}

// prepareDir refuses to resume only part of a cluster, which would never be healthy.
func (o Options) prepareDir() error {
	if err := os.MkdirAll(o.Dir, 0o700); err != nil {
		return fmt.Errorf("--dir: %w", err)
	}
	for i := maxMembers - 1; i >= o.Members; i-- {
		if _, err := os.Stat(filepath.Join(o.Dir, memberName(i), "member")); err == nil {
			return fmt.Errorf("%s holds a cluster of %d members; pass --members %[2]d, or another --dir", o.Dir, i+1)
		}
	}
	return nil
}
