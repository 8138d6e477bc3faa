package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/roster"
)

const nodesPerPage = "50"

type node struct {
	Metadata struct {
		Name, CreationTimestamp string
		Labels                  map[string]string
	}
	Status struct {
		Addresses []struct{ Type, Address string }
	}
}

// DaemonSet follows the Nodes that the DaemonSet NAMESPACE/NAME selects. Their addresses take
// the IP family and the port of self, this member's ip:port.
func DaemonSet(ref, self string) *Source {
	o := daemonSets.at(ref)
	return newSource(o, roster.Nodes, nodeInterval, func(ctx context.Context) (roster.Roster, error) {
		selected, err := selectedNodes(ctx, o)
		if err != nil {
			return roster.Roster{}, err
		}
		return nodeRoster(o, selected, self)
	})
}

// NodeIPs returns the IPs of the Nodes that a DaemonSet selects. It asks until it gets
// an answer or ctx ends.
func NodeIPs(ctx context.Context, ref string) ([]netip.Addr, error) {
	for {
		selected, err := selectedNodes(ctx, daemonSets.at(ref))
		if err == nil {
			var ips []netip.Addr
			for _, n := range selected {
				ips = append(ips, n.hostIPs()...)
			}
			return ips, nil
		}
		if sleep(ctx, pollInterval); ctx.Err() != nil {
			return nil, err
		}
	}
}

// selectedNodes returns at least one Node, the newest first.
func selectedNodes(ctx context.Context, o object) ([]node, error) {
	var set struct {
		Spec struct{ Template struct{ Spec placement } }
	}
	if err := o.get(ctx, &set); err != nil {
		return nil, err
	}
	selectors, err := set.Spec.Template.Spec.selectors()
	if err != nil {
		return nil, fmt.Errorf("%s: %w; correct its nodeSelector or node affinity", o, err)
	}
	found, version := map[string]node{}, ""
	for _, s := range selectors {
		// All lists are of one instant, or a Node that is being relabelled could be in none.
		if version, err = listNodes(ctx, s, version, found); err != nil {
			return nil, err
		}
	}
	switch {
	case len(found) == 0:
		return nil, fmt.Errorf("%s selects no Node with %q; label the Nodes that should run etcd, or correct its nodeSelector or node affinity", o, selectors)
	case len(found) > roster.MaxHosts:
		return nil, fmt.Errorf("%s selects more than %d Nodes; narrow its nodeSelector", o, roster.MaxHosts)
	}
	return slices.SortedFunc(maps.Values(found), func(a, b node) int {
		return cmp.Or(cmp.Compare(b.Metadata.CreationTimestamp, a.Metadata.CreationTimestamp), cmp.Compare(a.Metadata.Name, b.Metadata.Name))
	}), nil
}

// listNodes adds to found the Nodes that s selects as of version ("" is now), and returns the
// version that it read. It stops once there are too many for a roster.
func listNodes(ctx context.Context, s selector, version string, found map[string]node) (string, error) {
	for next := ""; ; {
		query := url.Values{"labelSelector": {s.labels}, "fieldSelector": {s.fields}, "limit": {nodesPerPage}}
		if next != "" {
			query.Set("continue", next)
		} else if version != "" {
			query.Set("resourceVersion", version)
			query.Set("resourceVersionMatch", "Exact")
		}
		var page struct {
			Metadata struct{ ResourceVersion, Continue string }
			Items    []node
		}
		if err := (request{verb: "list", object: object{resource: nodes}, query: query}).do(ctx, &page); err != nil {
			return "", err
		}
		for _, n := range page.Items {
			found[n.Metadata.Name] = n
		}
		if next = page.Metadata.Continue; next == "" || len(found) > roster.MaxHosts {
			return page.Metadata.ResourceVersion, nil
		}
	}
}

func nodeRoster(o object, selected []node, self string) (roster.Roster, error) {
	host, port := roster.Split(self)
	family, is6 := "IPv4", strings.Contains(host, ":")
	if is6 {
		family = "IPv6"
	}
	var (
		hosts    []roster.Host
		warnings []string
		zone     string
		owner    = map[string]string{} // by address
	)
	for _, n := range selected {
		name, ips := n.Metadata.Name, n.hostIPs()
		i := slices.IndexFunc(ips, func(ip netip.Addr) bool { return ip.Is6() == is6 })
		if i < 0 {
			// Without this Node, the others could agree on a roster that is too small.
			return roster.Roster{}, fmt.Errorf("%s selects Node %s, which has no %s InternalIP; start its kubelet or give that --node-ip, or delete the Node", o, name, family)
		}
		address := roster.Join(ips[i].String(), port)
		if newer, taken := owner[address]; taken {
			warnings = append(warnings, fmt.Sprintf("Nodes %s and %s both have the address %s, and count as one; delete the Node that is gone", newer, name, ips[i]))
			continue
		}
		if owner[address] = name; address == self {
			zone = n.zone()
		}
		hosts = append(hosts, roster.Host{Name: name, Address: address})
	}
	if owner[self] == "" {
		warnings = append(warnings, fmt.Sprintf("%s is not the InternalIP of a Node that %s selects; give its pods hostNetwork: true, and set AUTOETCD_ADDRESS from status.hostIP", host, o))
	}
	r := roster.New(hosts...)
	r.Warnings, r.Zone = warnings, zone
	return r, nil
}

// hostIPs are external only for want of an internal one, as is a pod's hostIP.
func (n node) hostIPs() (ips []netip.Addr) {
	for _, kind := range []string{"InternalIP", "ExternalIP"} {
		for _, a := range n.Status.Addresses {
			if ip, err := netip.ParseAddr(a.Address); err == nil && a.Type == kind && !ip.IsUnspecified() {
				ips = append(ips, ip.Unmap())
			}
		}
		if len(ips) > 0 {
			break
		}
	}
	return ips
}
