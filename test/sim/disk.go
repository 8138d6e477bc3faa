package sim

import (
	"errors"
	"io"
	"time"

	"github.com/autoetcd/autoetcd/internal/agent"
	"github.com/autoetcd/autoetcd/internal/model"
)

// volume is a host's data directory, and what has happened to it.
type volume struct {
	// disk is what the directory holds or, while its files have vanished, what etcd does.
	disk disk
	// unmounted is the volume that should be in the disk's place.
	unmounted *disk
	// swapped means that the disk has changed since the agent last inspected it.
	swapped bool
	full    bool
	room    *model.Room
	// pauses outlast all but a wipe.
	pauses []model.StoredPause
	// staged is what the source of a Rebuild has written.
	staged *staged
}

type disk struct {
	state model.Disk
	// left marks the disk as retired, whatever it holds.
	left         bool
	id           model.ID
	generation   model.Generation
	promise      *model.Promise
	retired      []model.ID
	minCAVersion string
	advertised   []string
	moved        bool
	removals     []model.Removal
	joinedBeside []model.ID
	copiedFrom   model.ID
	space        model.Space
	// live is what a compaction cannot free.
	live         int64
	cutLog, auth bool
	// corrupt names the disks that have changed a value of this database. No two change the same one.
	corrupt string

	term uint64
	// first is the snapshot that its log began with.
	first, last, applied *entry
}

type staged struct {
	log *entry
	// cluster is the one that the data came from, and upload the SHA-256 that was asked for.
	cluster model.ID
	upload  string
}

func blankDisk() disk {
	return disk{state: model.Blank, first: noEntry, last: noEntry, applied: noEntry}
}

func (d *disk) holdsData() bool { return !d.left && d.state != model.Blank }

var (
	errFull    = errors.New("no space left on device")
	errSwapped = errors.New("the data directory has changed since it was inspected")
)

// fakeDisk is the fake agent.Disk. Each change is atomic, as the real one's is after FinishInstall.
type fakeDisk struct{ *host }

func (fakeDisk) FinishInstall() error { return nil }

func (d fakeDisk) Inspect() (model.Contents, error) {
	disk := &d.disk
	if d.swapped {
		d.swapped, d.hasNews = false, true
		d.world.changed()
	}
	contents := model.Contents{
		Disk: disk.state, ID: disk.id, Promise: disk.promise, LogIsCut: disk.cutLog, Auth: disk.auth,
		Record: model.Record{
			Generation: disk.generation, Retired: disk.retired, MinCAVersion: disk.minCAVersion, Left: disk.left,
			Advertised: disk.advertised, Moved: disk.moved, Removals: disk.removals, JoinedBeside: disk.joinedBeside, CopiedFrom: disk.copiedFrom,
		},
		Members: disk.applied.members, Removed: disk.applied.removed, Position: disk.last.position(),
	}
	switch {
	case disk.left:
		contents.Disk = model.Retired
	case disk.state == model.Damaged:
		contents.Damage = "bad WAL"
	}
	return contents, nil
}

func (fakeDisk) Examine() (damage string) { return "" }

func (d fakeDisk) Vanished() bool { return d.vanished != nil }

var errRoomUnknown = errors.New("unknown")

func (d fakeDisk) Room() (model.Room, error) {
	if d.room == nil {
		return model.Room{}, errRoomUnknown
	}
	return *d.room, nil
}

func (d fakeDisk) FreeRoom() (int64, error) { return d.disk.space.Free, nil }

// write comes before every change that needs room.
func (d fakeDisk) write() error {
	switch d.takeEffect(); {
	case d.swapped || d.vanished != nil:
		return errSwapped
	case d.full:
		return errFull
	}
	return nil
}

func (d fakeDisk) SaveRecord(record model.Record) error {
	if err := d.write(); err != nil {
		return err
	}
	d.disk.setRecord(record)
	return nil
}

func (d *disk) setRecord(record model.Record) {
	d.generation, d.retired, d.minCAVersion, d.left = record.Generation, record.Retired, record.MinCAVersion, record.Left
	d.advertised, d.moved, d.removals, d.joinedBeside = record.Advertised, record.Moved, record.Removals, record.JoinedBeside
	d.copiedFrom = record.CopiedFrom
}

func (d fakeDisk) SavePromise(promise model.Promise) error {
	if err := d.write(); err != nil {
		return err
	}
	d.disk.promise = &promise
	d.world.notePromise(d.host)
	return nil
}

func (d fakeDisk) DropPromise() error {
	if d.takeEffect(); !d.swapped {
		d.disk.promise = nil
	}
	return nil
}

func (d fakeDisk) SavePauses(pauses []model.StoredPause) error {
	if d.full {
		return errFull
	}
	d.pauses, d.hasNews = pauses, true
	d.world.changed()
	return nil
}

func (d fakeDisk) Pauses() ([]model.StoredPause, error) { return d.pauses, nil }

func (d fakeDisk) Create(id model.ID, voters []model.Member, record model.Record) error {
	if err := d.write(); err != nil {
		return err
	}
	return d.seed(id, voters, record, staged{log: noEntry})
}

func (d fakeDisk) Rebuild(id model.ID, voters []model.Member, record model.Record, source agent.Source, _ int64) error {
	if err := d.write(); err != nil {
		return err
	}
	d.staged = &staged{log: noEntry}
	if err := source("db"); err != nil {
		return err
	}
	if cause := d.world.badSeed; cause != "" {
		return errors.New(cause)
	}
	return d.seed(id, voters, record, *d.staged)
}

func (d fakeDisk) seed(id model.ID, voters []model.Member, record model.Record, source staged) error {
	first := &entry{term: 1, index: 1, members: voters, writes: source.log.writes}
	d.world.checkSeed(d.host, record.Generation, source, first)
	d.install(id, record, first)
	return nil
}

func (d fakeDisk) FromDisk(string) error {
	if d.disk.state != model.Intact {
		return errors.New("its data does not open")
	}
	*d.staged = staged{log: d.disk.last, cluster: d.clusterID()}
	return nil
}

func (d fakeDisk) FromUpload(sha256 string) agent.Source {
	return func(string) error {
		d.staged.upload = sha256
		return nil
	}
}

func (d fakeDisk) Copy(id model.ID, from io.Reader, record model.Record) error {
	if err := d.write(); err != nil {
		return err
	}
	copied, ok := from.(snapshot)
	if !ok || !copied.log.lists(id) {
		return errors.New("the new database has no such member")
	}
	d.install(id, record, copied.log)
	d.disk.corrupt, d.disk.auth = copied.corrupt, copied.auth
	return nil
}

func (d fakeDisk) install(id model.ID, record model.Record, log *entry) {
	d.world.checkNewID(d.host, id)
	d.world.checkGivingUp(d.host, log.writes)
	d.disk = disk{state: model.Intact, id: id, term: log.term, first: log, last: log, applied: log}
	d.disk.setRecord(record)
}

func (d fakeDisk) Join(id model.ID, record model.Record) error {
	if err := d.write(); err != nil {
		return err
	}
	d.install(id, record, noEntry)
	return nil
}

// Adopt is never decided on, since no disk here has stock etcd's data.
func (fakeDisk) Adopt(string) error { return errors.ErrUnsupported }

func (d fakeDisk) SetAside(string) error {
	if err := d.write(); err != nil {
		return err
	}
	d.world.checkGivingUp(d.host, 0)
	promise := d.disk.promise
	d.disk = blankDisk()
	d.disk.promise = promise
	return nil
}

func (d fakeDisk) KeepSnapshot(io.Reader, string) error {
	if d.takeEffect(); d.full {
		return errFull
	}
	d.step.keptSnapshot = true
	return nil
}

// atRest makes a fault that strikes a disk while its host is down. The host then starts.
func atRest(fault func(*disk)) func(*World, *host) {
	return func(w *World, h *host) {
		h.halt()
		if fault(&h.disk); h.disk.id == 0 && h.disk.generation.Lineage == "" {
			h.disk.generation.ClusterID = 0 // neither the WAL nor the record tells it
		}
		w.boot(h)
	}
}

func (d *disk) damage() {
	if d.state == model.Intact {
		d.state = model.Damaged
	}
}

// swap puts another disk in the directory's place, under a running autoetcd or none.
func (w *World) swap(h *host, other disk) {
	if h.running {
		h.vanished = &other
		return
	}
	h.disk, h.swapped = other, true
	if h.awake() && !h.step.begun {
		if err := h.agent.Inspect(); err != nil {
			panic(err)
		}
	}
	w.quietAt = w.now.Add(time.Second)
}

// unmount starts a host before its volume is there.
func (w *World) unmount(h *host) {
	if h.halt(); h.unmounted == nil {
		h.unmounted, h.disk = new(h.disk), blankDisk()
	}
	w.boot(h)
}

// mount brings the volume back, over whatever was written meanwhile. Rule 14 takes one
// that stays away for --recover-after to be gone, so it may now revive an old cluster.
func (w *World) mount(h *host) {
	if h.unmounted == nil {
		return
	}
	if f := w.familyOf(h.unmounted.generation.ClusterID); f != nil && f.rebuilding {
		f.forced = true
		w.truth.owed &^= h.unmounted.last.writes
	}
	if promise := h.unmounted.promise; promise != nil && w.truth.families[promise.Bootstrap.Generation.Lineage] != nil {
		w.truth.families[promise.Bootstrap.Generation.Lineage].forced = true
	}
	volume := *h.unmounted
	h.unmounted = nil
	w.swap(h, volume)
}

// powerCut also loses what etcd has applied but not synced. Its log, which it syncs, stays,
// and a later entry has taken the commit index with it.
func (h *host) powerCut() {
	wasRunning := h.running && h.vanished == nil
	if h.halt(); wasRunning && h.disk.applied == h.disk.last && h.disk.applied.index > h.disk.first.index {
		h.disk.applied = h.disk.applied.previous
	}
}

// fill leaves no room on the disk, which etcd does not survive.
func (h *host) fill() {
	if h.full = true; h.running && h.vanished == nil {
		h.world.boot(h)
	}
}

func (*World) changeValue(h *host) {
	if h.disk.state == model.Intact {
		h.disk.corrupt += h.disk.id.String() + " "
	}
}
