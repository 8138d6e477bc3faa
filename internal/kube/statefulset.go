package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/autoetcd/autoetcd/internal/roster"
)

type statefulSet struct {
	Metadata struct {
		DeletionTimestamp string
		Generation        int64
	}
	Spec struct {
		Replicas            int32
		Ordinals            struct{ Start int32 }
		PodManagementPolicy string
	}
	Status struct {
		ObservedGeneration int64
		UpdateRevision     string
	}
}

// StatefulSet follows the ordinals of the StatefulSet NAMESPACE/NAME. The pods' addresses are
// self, the host:port of one of them, with the first label replaced. The zone is that of node, if one is named.
func StatefulSet(ref, self, node string) *Source {
	o, own := statefulSets.at(ref), &nodeZone{name: node}
	return newSource(o, roster.Ordinals, pollInterval, func(ctx context.Context) (roster.Roster, error) {
		var set statefulSet
		if err := o.get(ctx, &set); err != nil {
			return roster.Roster{}, err
		}
		r, err := set.roster(o, self)
		zone, warnings := own.get(ctx)
		r.Zone, r.Warnings = zone, append(r.Warnings, warnings...)
		return r, err
	})
}

func (s statefulSet) roster(o object, self string) (roster.Roster, error) {
	replicas := int(s.Spec.Replicas)
	if s.Metadata.DeletionTimestamp != "" {
		replicas = 0
	}
	if replicas > roster.MaxHosts {
		return roster.Roster{}, fmt.Errorf("%s has more than %d replicas; scale it down", o, roster.MaxHosts)
	}
	host, port := roster.Split(self)
	ownPod, _, _ := strings.Cut(host, ".")
	var hosts []roster.Host
	for i := range replicas {
		pod := fmt.Sprint(o.name, "-", int(s.Spec.Ordinals.Start)+i)
		hosts = append(hosts, roster.Host{Name: pod, Address: roster.Join(pod+host[len(ownPod):], port)})
	}
	r := roster.New(hosts...)
	if s.Spec.PodManagementPolicy == "OrderedReady" {
		r.Warnings = []string{fmt.Sprintf("%s has podManagementPolicy OrderedReady, which starts no pod until the one before is ready, "+
			"while none is ready without a quorum; delete it with --cascade=orphan, and create it again with podManagementPolicy: Parallel", o)}
	}
	return r, nil
}

// MayBeRollingOut reports whether a StatefulSet is replacing its pods of that revision, or cannot be asked.
// A refusal means no: an uninstall takes the pods' rights away with the StatefulSet.
func MayBeRollingOut(ctx context.Context, ref, revision string) bool {
	var set statefulSet
	if err := statefulSets.at(ref).get(ctx, &set); err != nil {
		return errors.Is(err, errNoAnswer) || errors.Is(err, errUnwell)
	}
	// The controller deletes the first pod before it writes its status.
	changed := set.Status.ObservedGeneration < set.Metadata.Generation || set.Status.UpdateRevision != revision
	return changed && set.Spec.Replicas > 0 && set.Metadata.DeletionTimestamp == ""
}
