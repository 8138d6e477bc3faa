package sim

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/autoetcd/autoetcd/internal/model"
)

// narrator keeps the transcript of a story.
type narrator struct {
	telling    bool
	transcript []string
	// aliases are short names for IDs, given in the order in which a story shows them.
	aliases map[string]string
	counts  map[string]int
}

var longID = regexp.MustCompile(`\b4[0-9a-f]{15}\b`)

func (w *World) say(format string, args ...any) {
	if w.telling {
		w.transcript = append(w.transcript, longID.ReplaceAllStringFunc(fmt.Sprintf(format, args...), w.alias))
	}
}

func (w *World) alias(text string) string {
	if w.aliases == nil {
		w.aliases, w.counts = map[string]string{}, map[string]int{}
	}
	if w.aliases[text] == "" {
		prefix, id := "", model.ID(must(strconv.ParseUint(text, 16, 64)))
		switch {
		case w.truth.generations[id] != nil:
			prefix = "c"
		case w.truth.requests[id] != nil:
			prefix = "r"
		case w.truth.families[text] != nil:
			prefix = "l"
		}
		w.counts[prefix]++
		w.aliases[text] = prefix + strconv.Itoa(w.counts[prefix])
	}
	return w.aliases[text]
}

// unalias returns the ID that a story has shown under a name, or else the name.
func (w *World) unalias(name string) string {
	for id, alias := range w.aliases {
		if alias == name {
			return id
		}
	}
	return name
}

// quietly drops what run says, but IDs still get their names, so that those follow the order of events.
func (w *World) quietly(run func()) {
	before := len(w.transcript)
	run()
	w.transcript = w.transcript[:before]
}
