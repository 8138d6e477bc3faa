package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/model"
)

// podDomain returns what follows the pod's name in the addresses of a StatefulSet: .SERVICE.NAMESPACE.svc and so on.
func (o Observation) podDomain() (domain, namespace string, ok bool) {
	labels := strings.Split(o.Self.Address, ".")
	if o.Self.RosterKind != model.Ordinals || len(labels) < 4 || !strings.HasPrefix(labels[3], "svc") {
		return "", "", false
	}
	return strings.TrimPrefix(o.Self.Address, labels[0]), labels[2], true
}

// adviseStart says how to get hosts running that do not answer. Nobody starts a pod by hand.
func (o Observation) adviseStart(hosts string) string {
	domain, namespace, ok := o.podDomain()
	silent := filter(o.Self.Roster, func(address string) bool { return !o.host(address).Answers() })
	if !ok || len(silent) == 0 {
		return "start autoetcd on " + hosts
	}
	return fmt.Sprintf("see what is wrong with `kubectl -n %s describe pod %s`", namespace, strings.ReplaceAll(strings.Join(silent, " "), domain, ""))
}

// ShortNames calls the pods of a StatefulSet by their names, except in `commands`, which may need the address.
func ShortNames(o Observation, text string) string {
	domain, _, ok := o.podDomain()
	if !ok {
		return text
	}
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.ReplaceAll(parts[i], domain, "")
	}
	return strings.Join(parts, "`")
}

// NeededForQuorum reports whether this member serves, and the cluster could not lose it until another voter is back.
// A cluster of one or two healthy voters cannot lose one either, but no wait would change that.
func NeededForQuorum(o Observation) bool {
	summary := Summarize(o)
	return o.Self.Serves() && summary.CanLose == 0 && slices.ContainsFunc(summary.Hosts, func(s MemberStatus) bool { return s.Votes() && !s.Healthy })
}
