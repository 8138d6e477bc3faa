package config

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/roster"
)

const (
	allInterfaces = "0.0.0.0" // to Go, IPv6 ones too

	nodePatience = 15 * time.Second
	maxHostsFile = 1 << 20
)

func (l *loader) fillWitness() {
	l.KubeWitness = l.own.witness
	if workload := cmp.Or(l.own.daemonSet, l.own.statefulSet); workload != "" && l.KubeWitness == "" {
		l.KubeWitness = workload + "-witness"
	}
}

// findOwnPod settles Address and Name in a StatefulSet. It asks neither the API nor DNS, which
// may be down, or not know the pod yet. The host and port are those of --address, if any.
func (l *loader) findOwnPod(host string, port int) (err error) {
	if host == "" && len(l.peer.advertise) > 0 {
		host = hostOf(l.peer.advertise[0].Host)
	}
	if host == "" {
		if host, err = l.here.fullName(); err != nil {
			return fmt.Errorf("%s: %w; set the StatefulSet's serviceName to a headless Service, or pass --address POD.SERVICE.NAMESPACE.svc", statefulSet, err)
		}
	}
	_, set, _ := strings.Cut(l.own.statefulSet, "/")
	pod, _, _ := strings.Cut(host, ".")
	if parts := podName().FindStringSubmatch(pod); parts == nil || parts[1] != set {
		return fmt.Errorf("%s %s: %s is not the name of one of its pods, which start with %s-0, %[4]s-1 and so on; correct that flag, or --address",
			statefulSet, l.own.statefulSet, host, set)
	}
	l.Name = cmp.Or(l.Name, pod)
	l.Address, err = l.withPort(host, port)
	return err
}

// fullName returns the fully qualified name that the kubelet wrote in the hosts file.
func (s surroundings) fullName() (string, error) {
	file, err := os.Open(s.hostsFile)
	if err != nil {
		return "", err
	}
	defer file.Close()
	short, _, _ := strings.Cut(strings.ToLower(s.hostname), ".")
	if name := qualify(short, io.LimitReader(file, maxHostsFile)); name != "" {
		return name, nil
	}
	return "", fmt.Errorf("%s has no fully qualified name for %s", s.hostsFile, short)
}

// qualify returns the first name in a hosts file that extends short, or "".
func qualify(short string, hosts io.Reader) string {
	for lines := bufio.NewScanner(hosts); lines.Scan(); {
		line, _, _ := strings.Cut(lines.Text(), "#")
		for _, field := range strings.Fields(line) {
			if name, port, err := roster.ParseHostPort(field); err == nil && port == 0 && strings.HasPrefix(name, short+".") {
				return name
			}
		}
	}
	return ""
}

// findOwnNode returns the IP of this host in a DaemonSet that does not pass it.
func (l *loader) findOwnNode() (string, error) {
	const fix = "set AUTOETCD_ADDRESS from the pod's status.hostIP"
	ctx, cancel := context.WithTimeout(context.Background(), nodePatience)
	defer cancel()
	ips, err := l.here.nodeIPs(ctx, l.own.daemonSet)
	if err != nil {
		guess := l.outwardHost()
		if isLoopback(guess) {
			return "", fmt.Errorf("this host's address is unknown; %s (%w)", fix, err)
		}
		l.warnf("this host's address is taken to be %s, since the Nodes could not be listed at start; %s", guess, fix)
		return guess, nil
	}
	for _, ip := range ips {
		if slices.Contains(l.here.IPs, ip) {
			return ip.String(), nil
		}
	}
	return "", fmt.Errorf("no Node that DaemonSet %s selects has an address of this machine (%s); give its pods hostNetwork: true, and %s",
		l.own.daemonSet, l.ownIPs(), fix)
}

func (l *loader) warnOfLonePod(environ []string) {
	inPod := slices.ContainsFunc(environ, func(entry string) bool {
		host, found := strings.CutPrefix(entry, "KUBERNETES_SERVICE_HOST=")
		return found && host != ""
	})
	if inPod && l.listed.flag == "" && !l.JoinOnly {
		l.warnf("this pod names no peers, so it forms a cluster of its own on every node that runs it; " +
			"for one cluster, use deploy/profiles/calico.yaml or the chart in deploy/chart")
	}
}
