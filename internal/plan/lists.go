package plan

import (
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/model"
)

func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for i, item := range items {
		if keep(item) {
			kept = append(slices.Grow(kept, len(items)-i), item)
		}
	}
	return kept
}

func first[T any](items []T, match func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i], true
	}
	return found, false
}

func all[T any](items []T, match func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !match(item) })
}

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func list(items []string) string { return strings.Join(items, ", ") }

func addresses(reports []*model.Report) string {
	return list(each(reports, func(r *model.Report) string { return r.Address }))
}

func memberAddresses(members []model.Member) string {
	return list(each(members, func(m model.Member) string { return m.Address }))
}

func byAddress(a, b *model.Report) int { return strings.Compare(a.Address, b.Address) }

// bit lets a condition take part in a ranking.
func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func count[T comparable](items []T, wanted T) (n int) {
	for _, item := range items {
		if item == wanted {
			n++
		}
	}
	return n
}
