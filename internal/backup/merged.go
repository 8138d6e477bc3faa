package backup

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

// A merged object is an envelope in clear. It holds a header frame that lists its segments, and then
// each of them, byte for byte. So they keep their own checksums and encryption, and merging needs no key.

// contents is the header of a merged object.
type contents struct {
	Name     string          `json:"name"`
	Segments []listedSegment `json:"segments"`
}

type listedSegment struct {
	Name string `json:"name"` // without its directory
	Size int64  `json:"size"`
}

// mergedFrom describes the object that would hold a run of segments.
func (a *archive) mergedFrom(run []object) object {
	m := run[len(run)-1]
	m.began, m.after, m.parent = run[0].time, run[0].after, run[0].parent
	m.name = a.nameOf(m)
	return m
}

func (a *archive) writeMerged(ctx context.Context, run []object) error {
	list := contents{Name: a.mergedFrom(run).name}
	for _, o := range run {
		list.Segments = append(list.Segments, listedSegment{path.Base(o.name), o.size})
	}
	text, err := json.Marshal(list)
	if err != nil {
		return err
	}
	return a.stream(ctx, list.Name, func(w io.Writer) error {
		return keys{}.seal(w, mergedVersion, func(out io.Writer) error {
			if err := (&frameWriter{out: out}).frame(frameHeader, nil, text); err != nil {
				return err
			}
			return a.openEach(ctx, run, func(o object, body io.Reader) error {
				if n, err := io.Copy(out, body); err != nil || n == o.size {
					return err
				}
				return a.errorAbout(o.name, fmt.Errorf("%w: it has not the size that was listed", errDamaged))
			})
		})
	})
}

// readMerged calls use with each segment of a merged object. If use is nil it reads only their list.
func (a *archive) readMerged(ctx context.Context, name string, use func(object, io.Reader) error) ([]object, error) {
	body, err := a.get(ctx, name)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	segments, err := a.decodeMerged(files.Interruptible(ctx, body), name, use)
	if visiting, ok := errors.AsType[visitError](err); ok {
		return nil, visiting.error
	} else if err != nil {
		return nil, a.errorAbout(name, err)
	}
	return segments, nil
}

func (a *archive) decodeMerged(body io.Reader, name string, use func(object, io.Reader) error) ([]object, error) {
	content, err := keys{}.unseal(body)
	if err != nil {
		return nil, err
	}
	defer content.close()
	in := bufio.NewReaderSize(content, bufferSize)
	segments, err := a.readContents(in, name)
	if err != nil {
		return nil, content.explain(err)
	} else if use == nil {
		return segments, nil
	}
	for _, o := range segments {
		rest := &io.LimitedReader{R: in, N: o.size}
		if err := use(o, rest); err != nil {
			// Damage to the whole may be why a segment was refused.
			if damage := content.stored.drain(); damage != nil {
				return nil, damage
			}
			return nil, visitError{err}
		}
		if _, err := io.CopyN(io.Discard, in, rest.N); err != nil {
			return nil, content.explain(err)
		}
	}
	if _, err := in.Peek(1); !errors.Is(err, io.EOF) {
		return nil, content.explain(errors.New("it does not end with its last segment"))
	}
	return segments, nil
}

func (a *archive) readContents(in *bufio.Reader, name string) (segments []object, err error) {
	kind, payload, err := readFrame(in)
	var list contents
	if err != nil || kind != frameHeader || json.Unmarshal(payload, &list) != nil {
		return nil, errors.New("it has no header")
	}
	for _, e := range list.Segments {
		var revision int64
		_, _ = fmt.Sscanf(e.Name, "%d", &revision) // otherwise the name does not parse
		o, ok := a.parse(path.Dir(a.logPrefix(revision)) + "/" + e.Name)
		if o.size, o.in = e.Size, name; !ok || o.merged() || o.size < 0 || len(segments) > 0 && !follows(o, segments[len(segments)-1]) {
			return nil, fmt.Errorf("it lists %.200q out of place", e.Name)
		}
		segments = append(segments, o)
	}
	if list.Name != name || len(segments) == 0 || a.mergedFrom(segments).name != name {
		return nil, fmt.Errorf("it was written as %.200q", list.Name)
	}
	return segments, nil
}

// follows reports whether a segment carries straight on from another, also in time. Stamps
// that do not rise freely stay apart, where a restore to a time can see and doubt them.
func follows(o, previous object) bool {
	return o.after == previous.Revision && (o.parent == 0 || o.parent == previous.time) && inOrder(previous, o) < 0 && previous.time+1 < o.time
}

// segments is stored for those who follow the log. A merged object stands for all its
// segments, unless inside says that they are wanted, or another object touches one.
func (a *archive) segments(ctx context.Context, from int64, enough, inside func(object) bool) ([]object, error) {
	log, err := a.stored(ctx, from, enough)
	if err != nil {
		return nil, err
	}
	touched := touchedIn(log, a.snapshots)
	var all []object
	for _, o := range log {
		if !o.merged() || !touched[o.name] && (inside == nil || !inside(o)) {
			all = append(all, o)
			continue
		}
		segments, err := a.readMerged(ctx, o.name, nil)
		if lost(err) {
			// It stays, so that whoever needs it learns what is wrong, unless its segments still stand alone.
			if !slices.ContainsFunc(log, func(alone object) bool { return !alone.merged() && alone.time == o.time }) {
				segments = []object{o}
			}
		} else if err != nil {
			return nil, err
		}
		all = append(all, segments...)
	}
	slices.SortFunc(all, inOrderOfCopies)
	return slices.CompactFunc(all, func(a, b object) bool { return a.name == b.name }), nil
}

// inOrderOfCopies puts a segment that stands alone before a merged object that ends with it, and before its copy in one.
func inOrderOfCopies(a, b object) int {
	return cmp.Or(inOrder(a, b), cmp.Compare(a.began, b.began), cmp.Compare(a.in, b.in))
}

// touchedIn names the merged objects that hold the parent of another object, or among whose segments another
// may sort. That is so until the merged segments are deleted, and where two shippers overlapped.
func touchedIn(log, snapshots []object) map[string]bool {
	touched, listed := map[string]bool{}, map[int64]bool{}
	all := slices.SortedFunc(slices.Values(slices.Concat(snapshots, log)), inOrderOfCopies)
	for _, o := range all {
		listed[o.time] = true
	}
	for i, o := range all {
		if o.parent != 0 && !listed[o.parent] {
			for _, m := range log {
				if m.spans(o.parent) {
					touched[m.name] = true
				}
			}
		}
		if !o.merged() || i == 0 {
			continue
		}
		if previous := all[i-1]; previous.time == o.parent || previous.Revision <= o.after && previous.time < o.began {
			continue
		}
		for j := i; j >= 0 && all[j].Revision >= o.after; j-- {
			touched[all[j].name] = true
		}
	}
	return touched
}

// holderOf finds the merged object that may have taken a missing segment's place.
func (a *archive) holderOf(ctx context.Context, segment object) (holder object, found bool, err error) {
	listed := 0
	for o, err := range a.list(ctx, logDir, a.logPrefix(segment.Revision)) {
		if err != nil || o.spans(segment.time) && o.after <= segment.after {
			return o, err == nil, err
		}
		if o.Revision > segment.Revision {
			listed++
		}
		if listed > mergeCount+overshoot {
			break
		}
	}
	return object{}, false, nil
}
