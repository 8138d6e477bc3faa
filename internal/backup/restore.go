package backup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/sys/files"
)

// standInTTL, in seconds, is given to a lease that came and went between two segments.
const standInTTL = 5

// Restore writes an etcd database, with no trailing hash, at path. If it fails
// there is no file. progress, which may be nil, hears of long work each second.
func (r *Repository) Restore(ctx context.Context, t Target, path string, progress func(string)) (Point, error) {
	if t.Revision < 0 || t.Revision != 0 && !t.Time.IsZero() {
		return Point{}, errors.New("restore to either a positive revision or a time")
	}
	a, line, err := r.find(ctx, t)
	if err == nil && !t.Time.IsZero() {
		t, err = pin(ctx, t, a, line)
	}
	if err != nil {
		return Point{}, err
	}
	return a.restore(ctx, t, path, &meter{report: progress})
}

// restore goes round a bad object where an older snapshot or an overlap allows it.
func (a *archive) restore(ctx context.Context, t Target, path string, m *meter) (Point, error) {
	bad := map[string]bool{}
	var firstLoss error
	for {
		steps, err := a.plan(ctx, t, bad)
		if failure, ok := unreachable(err); ok && firstLoss != nil {
			failure.why = firstLoss.Error()
		}
		if err != nil {
			return Point{}, err
		}
		point, err := a.follow(ctx, steps, t.Revision, path, m)
		if err == nil {
			return point, nil
		}
		faulty, ok := errors.AsType[*objectError](err)
		if !ok || !lost(err) {
			return Point{}, fmt.Errorf("cannot restore %s: %w; once that is put right, the backup is restorable to %s", t, err, a.point(steps.last()))
		}
		if bad[faulty.name] = true; firstLoss == nil {
			firstLoss = err
		}
		m.say("%v; looking for a way round it", err)
	}
}

// follow restores a route, up to the revision limit if that is not 0.
func (a *archive) follow(ctx context.Context, steps route, limit int64, path string, m *meter) (_ Point, err error) {
	defer func() {
		if err != nil {
			_ = files.RemoveScratch(path)
		}
	}()
	m.say("reading the snapshot at %s", a.point(steps[0]))
	h, err := a.download(ctx, steps[0], path, m)
	if err != nil {
		return Point{}, err
	}
	db, err := dbfile.OpenReplay(path)
	if err != nil {
		return Point{}, fmt.Errorf("opening the snapshot %s: %w", steps[0].name, err)
	}
	defer db.Close()

	whole := steps
	if limit != 0 && steps.last().Revision > limit {
		whole = steps[:len(steps)-1]
	}
	err = a.readEach(ctx, whole[1:], func(o object, read reader) (err error) {
		h, err = a.replay(db, o, read, func() { m.tick("replayed to revision %d of %d", db.Revision(), steps.last().Revision) })
		return err
	})
	if err != nil {
		return Point{}, err
	}
	state, err := db.State()
	if err != nil {
		return Point{}, err
	}
	point := a.point(whole.last())
	if state.Revision != point.Revision || state.LeasesAndAuth.Sum() != h.LeasesAndAuthSum || differ(state.RevisionHash, h.RevisionHash) {
		return Point{}, a.errorAbout(whole.last().name, fmt.Errorf("%w: restoring it does not give the hashes that the cluster recorded", errDamaged))
	}
	if len(whole) < len(steps) {
		if err := a.replayPart(ctx, db, state.LeasesAndAuth, steps.last(), limit); err != nil {
			return Point{}, err
		}
		point.Revision = limit
	}
	return point, db.Finish()
}

// differ compares revision hashes, which are empty where a revision has been compacted.
func differ(a, b string) bool { return a != "" && b != "" && a != b }

func (a *archive) download(ctx context.Context, snapshot object, path string, m *meter) (header, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return header{}, err
	}
	var written uint64
	h, err := a.read(ctx, snapshot.name, func(f frame) error {
		written += uint64(len(f.data))
		m.tick("read %s of the snapshot", humanize.Bytes(written))
		_, err := file.Write(f.data)
		return err
	})
	return h, errors.Join(err, file.Close())
}

func (a *archive) replay(db *dbfile.Replay, o object, read reader, tick func()) (header, error) {
	if o.parent == 0 {
		if err := db.ClearLeasesAndAuth(); err != nil {
			return header{}, err
		}
	}
	have := db.Revision()
	h, err := read(func(f frame) error {
		switch {
		case f.kind == frameSet || f.kind == frameUnset:
			return db.SetLeaseOrAuth(f.key, f.data)
		case f.change.Revision <= have:
			return nil
		case f.change.Revision%1024 == 0:
			tick()
		}
		return db.Append(f.change)
	})
	if err == nil {
		err = a.expect(db, o, o.Revision)
	}
	return h, err
}

// replayPart stops within a segment, between two reads of leases and auth. They
// stay as at the earlier read, but for the leases that the replayed keys need.
func (a *archive) replayPart(ctx context.Context, db *dbfile.Replay, known dbfile.LeasesAndAuth, o object, limit int64) error {
	have, needed := db.Revision(), map[string]bool{}
	_, err := a.readOne(ctx, o, func(f frame) error {
		if f.kind == frameSet && needed[f.key] {
			return db.SetLeaseOrAuth(f.key, f.data)
		}
		if f.change.Revision <= have || f.change.Revision > limit {
			return nil
		}
		lease, standIn, err := dbfile.StandInLease(f.change, standInTTL)
		if _, exists := known[lease]; lease != "" && !needed[lease] && !exists {
			needed[lease], err = true, db.SetLeaseOrAuth(lease, standIn)
		}
		return errors.Join(err, db.Append(f.change))
	})
	if err != nil {
		return err
	}
	return a.expect(db, o, limit)
}

func (a *archive) expect(db *dbfile.Replay, o object, revision int64) error {
	if db.Revision() != revision {
		return a.errorAbout(o.name, fmt.Errorf("%w: it ends at revision %d", errDamaged, db.Revision()))
	}
	return nil
}

// meter reports progress.
type meter struct {
	report func(string)
	last   time.Time
}

func (m *meter) say(format string, args ...any) {
	if m.last = time.Now(); m.report != nil {
		m.report(fmt.Sprintf(format, args...))
	}
}

// tick says it only if nothing has been said for a second.
func (m *meter) tick(format string, args ...any) {
	if time.Since(m.last) >= time.Second {
		m.say(format, args...)
	}
}
