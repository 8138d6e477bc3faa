package inventory

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxNames is how many users or roles one line names.
const maxNames = 10

// Compare says, in lines for an operator, what a restore changes about auth and
// leased keys. now is nil when no host has data.
func Compare(now *Inventory, restored Inventory) (effects []string, turnsAuthOff bool) {
	var before Inventory
	if now != nil {
		before = *now
	}
	switch {
	case before.AuthEnabled && !restored.AuthEnabled:
		effects, turnsAuthOff = append(effects, "auth is turned OFF: whoever reaches the client port can read and write every key"), true
	case !before.AuthEnabled && restored.AuthEnabled:
		effects = append(effects, "auth is turned on: clients need the passwords or certificates of that time")
	}

	note := func(what string, names []string) {
		if len(names) > 0 {
			effects = append(effects, what+": "+listNames(names))
		}
	}
	note("users that appear", onlyIn(restored.Users, before.Users))
	note("users that go", onlyIn(before.Users, restored.Users))
	note("users whose password changes", differing(before.Users, restored.Users, func(a, b User) bool { return a.Password == b.Password }))
	note("users whose roles change", differing(before.Users, restored.Users, func(a, b User) bool { return slices.Equal(a.Roles, b.Roles) }))
	note("roles that appear", onlyIn(restored.Roles, before.Roles))
	note("roles that go", onlyIn(before.Roles, restored.Roles))
	note("roles whose permissions change", differing(before.Roles, restored.Roles, slices.Equal))

	return append(effects, compareHolders(before.holders(), restored.holders())...), turnsAuthOff
}

func compareHolders(now, restored Holders) []string {
	var returning, changing int
	for key, holder := range restored {
		if present, held := now[key]; !held {
			returning++
		} else if present != holder {
			changing++
		}
	}
	if returning+changing == 0 {
		return nil
	}
	return []string{
		fmt.Sprintf("leased keys, such as locks: %s and %s",
			count(returning, "returns", "return"), count(changing, "changes hands", "change hands")),
		"their old holders get them back, except for v2 keys whose TTL has run out; to leave out every leased key, pass --drop-leased-keys",
	}
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

func onlyIn[V any](a, b map[string]V) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a)), func(name string) bool {
		_, both := b[name]
		return both
	})
}

func differing[V any](a, b map[string]V, equal func(V, V) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a)), func(name string) bool {
		other, both := b[name]
		return !both || equal(a[name], other)
	})
}

// listNames quotes and shortens each name, since etcd allows any bytes in one.
func listNames(names []string) string {
	var quoted []string
	for _, name := range names[:min(len(names), maxNames)] {
		quoted = append(quoted, fmt.Sprintf("%.64q", name))
	}
	list := strings.Join(quoted, ", ")
	if len(names) > maxNames {
		list += fmt.Sprintf(" and %d more", len(names)-maxNames)
	}
	return list
}
