package v2api

import (
	"cmp"
	"slices"
	"strings"
)

const (
	maxWatchers = 50_000
	// streamBacklog is how far a streaming watcher may fall behind before it is ended.
	streamBacklog = 100
	// historyBytes bounds the recent events that are kept in memory.
	historyBytes  = 8 << 20
	eventOverhead = 400
)

// watcher waits for events at or after an index. Its channel is closed to end it.
type watcher struct {
	request
	events chan *Event
}

// watchers are kept by path, so an event costs only those that it concerns.
type watchers struct {
	byPath map[string]map[*watcher]bool
	count  int
}

func (ws *watchers) add(w *watcher) {
	if ws.byPath == nil {
		ws.byPath = map[string]map[*watcher]bool{}
	}
	if ws.byPath[w.path] == nil {
		ws.byPath[w.path] = map[*watcher]bool{}
	}
	ws.byPath[w.path][w] = true
	ws.count++
}

func (ws *watchers) end(w *watcher) {
	if !ws.byPath[w.path][w] {
		return
	}
	if delete(ws.byPath[w.path], w); len(ws.byPath[w.path]) == 0 {
		delete(ws.byPath, w.path)
	}
	ws.count--
	close(w.events)
}

// endAll gives each an empty reply, after which clients ask again from the same index.
func (ws *watchers) endAll() {
	for _, atPath := range ws.byPath {
		for w := range atPath {
			ws.end(w)
		}
	}
}

func (ws *watchers) notify(e *Event) {
	if e.Refresh {
		return
	}
	key := e.Node.Key
	for _, path := range append(e.removed, key) {
		ws.send(e, path, false)
	}
	// A hidden name hides what is at and below it from the directories above.
	for dir, name := split(key); !strings.HasPrefix(name, "_") && name != ""; dir, name = split(dir) {
		ws.send(e, dir, true)
	}
	e.removed = nil
}

func (ws *watchers) send(e *Event, path string, onlyRecursive bool) {
	for w := range ws.byPath[path] {
		if onlyRecursive && !w.recursive || e.index() < w.waitIndex {
			continue
		}
		w.events <- e
		if len(w.events) == cap(w.events) || !w.stream {
			ws.end(w)
		}
	}
}

// history holds every event from an index on.
type history struct {
	since  uint64
	events []*Event
	bytes  int
}

func (h *history) add(e *Event) {
	h.events, h.bytes = append(h.events, e), h.bytes+e.size()
	for h.bytes > historyBytes {
		oldest := h.events[0]
		h.events[0] = nil
		h.since, h.events, h.bytes = oldest.index()+1, h.events[1:], h.bytes-oldest.size()
	}
}

func (h *history) from(index uint64) []*Event {
	i, _ := slices.BinarySearchFunc(h.events, index, func(e *Event, index uint64) int { return cmp.Compare(e.index(), index) })
	return h.events[i:]
}

func (h *history) first(r request) *Event {
	for _, e := range h.from(r.waitIndex) {
		if e.concerns(r.path, r.recursive) {
			return e
		}
	}
	return nil
}

func (e *Event) size() int {
	size := eventOverhead
	for _, n := range []*Node{e.Node, e.PrevNode} {
		if n != nil && n.Value != nil {
			size += len(n.Key) + len(*n.Value)
		}
	}
	return size
}
