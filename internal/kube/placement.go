package kube

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// A placement is the part of a pod's spec that says on which Nodes it belongs.
type placement struct {
	NodeName     string
	NodeSelector labels.Set
	Affinity     struct {
		NodeAffinity struct {
			Required *struct{ NodeSelectorTerms []term } `json:"requiredDuringSchedulingIgnoredDuringExecution"`
		}
	}
}

type term struct{ MatchExpressions, MatchFields []requirement }

type requirement struct {
	Key, Operator string
	Values        []string
}

// A selector is one query for Nodes, which the API server evaluates.
type selector struct{ labels, fields string }

func (s selector) String() string { return strings.Trim(s.labels+","+s.fields, ",") }

var operators = map[string]selection.Operator{
	"In": selection.In, "NotIn": selection.NotIn, "Exists": selection.Exists, "DoesNotExist": selection.DoesNotExist,
	"Gt": selection.GreaterThan, "Lt": selection.LessThan,
}

// selectors returns the queries whose union is the selected Nodes.
func (p placement) selectors() ([]selector, error) {
	required := p.Affinity.NodeAffinity.Required
	if required == nil {
		s, err := p.selector(term{})
		return []selector{s}, err
	}
	var all []selector
	for _, t := range required.NodeSelectorTerms {
		if len(t.MatchExpressions)+len(t.MatchFields) == 0 {
			continue // to the scheduler, an empty term matches nothing
		}
		s, err := p.selector(t)
		if err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	return all, nil
}

func (p placement) selector(t term) (selector, error) {
	byLabel, err := labels.ValidatedSelectorFromSet(p.NodeSelector)
	if err != nil {
		return selector{}, err
	}
	for _, r := range t.MatchExpressions {
		parsed, err := labels.NewRequirement(r.Key, operators[r.Operator], r.Values)
		if err != nil {
			return selector{}, err
		}
		byLabel = byLabel.Add(*parsed)
	}
	var byField []fields.Selector
	if p.NodeName != "" {
		byField = append(byField, fields.OneTermEqualSelector("metadata.name", p.NodeName))
	}
	for _, r := range t.MatchFields {
		switch {
		case len(r.Values) == 1 && r.Operator == "In":
			byField = append(byField, fields.OneTermEqualSelector(r.Key, r.Values[0]))
		case len(r.Values) == 1 && r.Operator == "NotIn":
			byField = append(byField, fields.OneTermNotEqualSelector(r.Key, r.Values[0]))
		default:
			return selector{}, fmt.Errorf("matchFields on %s needs In or NotIn, and one value", r.Key)
		}
	}
	return selector{byLabel.String(), fields.AndSelectors(byField...).String()}, nil
}
