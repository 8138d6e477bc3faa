package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/model"
)

// Outcome is how one schedule went.
type Outcome struct {
	Script []string
	Faults int
	Tally  map[string]int
	// Err is nil, or the Violation that ended it.
	Err error
}

// schedule writes a script line by line, as its world plays it.
type schedule struct {
	*rand.Rand
	// operator decides on zones and pauses, so that a seed's faults are the same with and without them.
	operator *rand.Rand
	pauses   bool
	world    *World
	names    []string
	script   []string
}

// Explore makes up the schedule of a seed, and plays it.
func Explore(seed uint64) Outcome {
	s := &schedule{Rand: rand.New(rand.NewPCG(seed, 0)), operator: rand.New(rand.NewPCG(seed, 1)), world: NewWorld()}
	faults := 2 + s.IntN(9)
	err := catch(func() {
		// Each schedule has only a few kinds of fault, so that they pile up rather than undo each other.
		kinds := make([]faultKind, 2+s.IntN(4))
		for i := range kinds {
			kinds[i] = pick(s, faultKinds...)
		}
		s.setUp(slices.ContainsFunc(kinds, func(kind faultKind) bool { return kind.needsHashChecks }))
		for range faults {
			s.pauseOrResume()
			s.setScene()
			pick(s, kinds...).strike(s)
			s.goOn()
		}
		s.do("end")
	})
	return Outcome{Script: s.script, Faults: faults, Tally: s.world.Tally, Err: err}
}

func (s *schedule) do(words ...string) {
	line := strings.Join(words, " ")
	s.script = append(s.script, line)
	s.world.run(line)
}

func pick[T any](s *schedule, choices ...T) T { return choices[s.IntN(len(choices))] }

func (s *schedule) oneIn(n int) bool { return s.IntN(n) == 0 }

func (s *schedule) one() string { return pick(s, s.names...) }

// some names one host as a rule, and else any number of them.
func (s *schedule) some() string {
	if s.oneIn(2) {
		return s.one()
	}
	return strings.Join(s.subset(s.names), " ")
}

func (s *schedule) subset(of []string) []string {
	shuffled := slices.Clone(of)
	s.Shuffle(len(of), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	return sorted(shuffled[:1+s.IntN(len(of))])
}

// where names the hosts that match.
func (s *schedule) where(match func(*host) bool) (names []string) {
	for _, h := range s.world.hosts {
		if match(h) {
			names = append(names, h.name)
		}
	}
	return names
}

func (s *schedule) setUp(hashChecks bool) {
	s.names = strings.Fields("a b c d e f g")[:pick(s, 1, 2, 2, 3, 3, 3, 3, 3, 3, 4, 4, 4, 5, 5, 6, 7)]
	everyone, first := strings.Join(s.names, " "), s.names
	if s.oneIn(4) {
		first = s.names[:1+s.IntN(len(s.names))]
	}
	if !hashChecks {
		s.do("no-hash-checks")
	}
	s.do("max-voters", pick(s, "1", "3", "3", "3", "5", "5", "7"))
	if s.oneIn(8) {
		s.do(pick(s, "replace-after", "recover-after"), "0")
	}
	if s.oneIn(4) {
		s.do("skew", s.one(), pick(s, "-24h", "24h"))
	}
	switch s.IntN(6) {
	case 0:
		s.do("witness")
	case 1, 2:
		s.do("backup")
	case 3:
		s.do("own-store", everyone)
	}
	s.do("hosts", everyone)
	s.setZones()
	if kind := pick(s, model.Listed, model.Listed, model.Ordinals, model.Nodes); kind != model.Listed {
		s.do("kubernetes", string(kind), strings.Join(first, " "))
	} else {
		s.do("hosts", strings.Join(first, " "))
		if s.oneIn(3) {
			s.do("as-etcd", everyone)
		}
	}
	s.do("start", strings.Join(first, " "))
	if s.oneIn(5) {
		s.stepAbout()
	} else {
		s.do("settle")
		s.write()
	}
}

// setZones fills the zones in the order of the names, which is the order in which hosts join, so that swaps are due.
func (s *schedule) setZones() {
	if s.pauses = s.operator.IntN(6) == 0; s.operator.IntN(3) > 0 {
		return
	}
	zones := 2 + s.operator.IntN(2)
	for i, name := range s.names {
		s.do("zone", fmt.Sprint("z", i*zones/len(s.names)), name)
	}
	if s.operator.IntN(3) == 0 {
		s.do("leader-zone", "z1", strings.Join(s.names, " "))
	}
}

func (s *schedule) pauseOrResume() {
	if !s.pauses {
		return
	}
	switch name := s.names[s.operator.IntN(len(s.names))]; s.operator.IntN(6) {
	case 0:
		s.do("pause", name, longestPause.String())
	case 1:
		s.do("pause", name, "5m")
	case 2:
		s.do("resume", name)
	}
}

// setScene at times has the next fault strike in the middle of a repair, or unseen.
func (s *schedule) setScene() {
	switch s.IntN(16) {
	case 0:
		s.do(pick(s, "wipe", "wipe", "unmount", "damage"), strings.Join(s.subset(s.names), " "))
		s.do("settle")
		s.do("wait", "6m")
		s.stepAbout()
	case 1:
		s.do(pick(s, "recover", "restore"), s.one())
		s.stepAbout()
	case 2:
		s.do("wipe", s.one())
		s.stepAbout()
	case 3:
		s.do("stale", s.one())
	case 4:
		s.do(pick(s, "ask-recover", "ask-restore"), s.one())
	case 5:
		s.do("slow", s.some())
		s.stepAbout()
	case 6:
		late := s.one()
		s.do("unmount", late)
		s.do("stale", s.one())
		s.do("mount", late)
		s.stepAbout()
	}
}

// goOn lets the hosts get anywhere from nowhere to the end of their repairs, and at times undoes a fault.
func (s *schedule) goOn() {
	for range s.IntN(4) {
		switch s.IntN(9) {
		case 0, 1:
			s.stepAbout()
		case 2, 3:
			s.do("settle")
		case 4:
			s.do("wait", pick(s, "15s", "40s", "4m", "6m", "6m", "11m", "11m"))
			s.stepAbout()
		case 5:
			s.do("wait", "11m")
			s.do("settle")
		case 6, 7:
			s.relent()
		}
		if s.oneIn(2) {
			s.write()
		}
	}
}

func (s *schedule) stepAbout() {
	if s.oneIn(6) {
		s.do("slow", s.one())
	}
	line := []string{"step"}
	for range 1 + s.IntN(4*len(s.names)) {
		line = append(line, s.one())
	}
	s.do(line...)
}

func (s *schedule) write() {
	serving := s.where((*host).serves)
	if len(serving) == 0 {
		serving = s.names
	}
	s.do("write", pick(s, serving...))
}

func (s *schedule) relent() {
	for _, remedy := range []struct {
		verb  string
		needs func(*host) bool
	}{
		{"start", func(h *host) bool { return !h.up }},
		{"thaw", func(h *host) bool { return h.frozen }},
		{"mend", func(h *host) bool { return !h.sound() }},
		{"make-room", func(h *host) bool { return h.full }},
		{"mend-disk", func(h *host) bool { return h.stuck() || h.syncTime != quickSync }},
		{"confirm", func(h *host) bool { return len(h.prompts) > 0 }},
		{"mount", func(h *host) bool { return h.unmounted != nil }},
	} {
		if names := s.where(remedy.needs); len(names) > 0 && !s.oneIn(3) {
			s.do(remedy.verb, strings.Join(s.subset(names), " "))
		}
	}
}

type faultKind struct {
	strike          func(*schedule)
	needsHashChecks bool
}

func toSome(verbs ...string) faultKind {
	return faultKind{strike: func(s *schedule) { s.do(pick(s, verbs...), s.some()) }}
}

var faultKinds = []faultKind{
	toSome("stop"), toSome("crash", "start"), toSome("freeze"), toSome("lag", "elect"),
	toSome("wipe"), toSome("wipe"), toSome("damage", "shred"), toSome("unmount"), toSome("delete-files", "lose-record"),
	toSome("cut", "split"), toSome("split"), toSome("wall", "deafen"),
	{strike: func(s *schedule) { s.do("block", s.one(), s.some()) }},
	{strike: func(s *schedule) { s.do("stale", s.one(), pick(s, "", s.some())) }},
	{strike: (*schedule).move},
	{strike: (*schedule).changeRoster},
	{strike: (*schedule).breakStore},
	{strike: func(s *schedule) { s.do("retire", s.one(), s.one()) }},
	{strike: func(s *schedule) { s.do("etcdctl-remove", s.one()) }},
	{strike: (*schedule).replaceByHand},
	{strike: func(s *schedule) {
		s.do(pick(s, "recover", "ask-recover"), s.one(), pick(s, "", "--allow-empty", s.one()))
	}},
	toSome("confirm", "interrupt"), toSome("power-cut"), toSome("disk-full"), toSome("stall-disk", "slow-disk", "stall-disk", "hang"),
	{strike: func(s *schedule) { s.do("skew", s.one(), pick(s, "-24h", "-7m", "7m", "24h")) }},
	{strike: func(s *schedule) { s.do(pick(s, "recover", "restore", "ask-restore"), s.one()) }},
	{strike: func(s *schedule) { s.do(pick(s, "space 600 100 100", "rotate "+strings.Join(s.names, " "))) }},
	{strike: (*schedule).corruptOne, needsHashChecks: true},
}

func (s *schedule) addresses() (addresses []string) {
	for _, h := range s.world.hosts {
		addresses = append(addresses, h.address)
	}
	return addresses
}

// move gives hosts new addresses, or each other's. Only a list has addresses apart from names.
func (s *schedule) move() {
	if s.world.rosterKind != model.Listed {
		s.changeRoster()
		return
	}
	moved := s.some()
	for name := range strings.FieldsSeq(moved) {
		s.do("move", name, pick(s, s.one(), fmt.Sprintf("%c", 'p'+s.IntN(8))))
	}
	if !s.oneIn(4) {
		s.do("peers", strings.Join(s.addresses(), " "))
	}
	s.do("start", moved)
}

func (s *schedule) changeRoster() {
	switch kind := s.world.rosterKind; {
	case kind == model.Listed && s.oneIn(2):
		s.do("roster", s.one(), strings.Join(s.subset(s.addresses()), " "))
	case kind == model.Listed:
		s.do("peers", strings.Join(s.subset(s.addresses()), " "))
	case s.oneIn(5):
		s.do("api-down")
	default:
		wanted := s.names[:1+s.IntN(len(s.names))]
		if kind == model.Nodes {
			wanted = s.subset(s.names)
		}
		s.do("kubernetes", string(kind), strings.Join(wanted, " "))
		if added := s.where(func(h *host) bool { return !h.up && slices.Contains(wanted, h.name) }); len(added) > 0 {
			s.do("start", strings.Join(added, " "))
		}
	}
}

// replaceByHand follows etcd's own manual, as far as the next fault lets it.
func (s *schedule) replaceByHand() {
	name := s.one()
	s.do("etcdctl-remove", name)
	s.do("stop", name)
	s.do(pick(s, "etcdctl-add", "etcdctl-add-learner"), name)
	s.do("wipe", name)
	if s.oneIn(2) {
		s.do("settle")
		s.do("etcdctl-promote", name)
	}
}

func (s *schedule) breakStore() {
	if s.world.store != nil && !s.oneIn(4) {
		s.do("witness", pick(s, "", "it is down", "it is down"))
	} else {
		s.do("bad-seed", pick(s, "", "the disk is full"))
	}
}

// corruptOne spoils one of three or more voters, which is what a majority can tell.
func (s *schedule) corruptOne() {
	s.do("settle")
	if serving := s.where((*host).serves); len(serving) >= 3 {
		name := pick(s, serving...)
		s.do("corrupt", name)
		s.do("start", name)
		s.do("settle")
	}
}
