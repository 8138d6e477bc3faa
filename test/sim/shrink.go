package sim

import (
	"errors"
	"slices"
	"strings"
)

// Shrink drops lines and hosts from a failing script for as long as it breaks the same rule.
func Shrink(script []string) []string {
	rule := brokenRule(script)
	for before := ""; before != strings.Join(script, "\n"); {
		before = strings.Join(script, "\n")
		for i := len(script) - 1; i >= 0; i-- {
			if shorter := slices.Delete(slices.Clone(script), i, i+1); brokenRule(shorter) == rule {
				script = shorter
				continue
			}
			for _, line := range simplerThan(script[i]) {
				if simpler := slices.Replace(slices.Clone(script), i, i+1, line); brokenRule(simpler) == rule {
					script = simpler
					break
				}
			}
		}
	}
	return script
}

func simplerThan(line string) (lines []string) {
	words := strings.Fields(line)
	if words[0] == "step" {
		lines = append(lines, "settle")
	}
	if hostChanges[words[0]] != nil || hostQueries[words[0]] != nil {
		for i := 1; i < len(words) && len(words) > 2; i++ {
			lines = append(lines, strings.Join(slices.Delete(slices.Clone(words), i, i+1), " "))
		}
	}
	return lines
}

func brokenRule(script []string) string {
	violation, _ := errors.AsType[Violation](NewWorld().play(script))
	return violation.Rule
}

// Story is a script and its transcript, in the form of internal/plan/testdata.
func Story(script []string) string {
	transcript, err := NewWorld().Tell(script)
	story := strings.Join(script, "\n") + "\n----\n" + transcript
	if err != nil {
		story += "\n" + err.Error()
	}
	return story
}
