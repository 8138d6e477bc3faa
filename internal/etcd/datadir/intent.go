package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

const (
	intentFile = "intent.json"
	// movingSuffix marks set-aside data that is still arriving.
	movingSuffix = ".moving"
	// markPrefix begins the name of an empty file that shows a volume to be the one that an intent means.
	markPrefix = ".autoetcd-"
)

// intent is a move of data that takes more than one rename. Until it is stored,
// the old data is untouched. From then on it is replayed until it has finished.
type intent struct {
	// Aside names the set-aside data that receives what leaves.
	Aside string `json:"aside"`
	// Member means that the member's data leaves, and not just a stray WAL.
	Member bool `json:"member,omitempty"`
	// Stray is the directory of a WAL that is not the database's.
	Stray string `json:"stray,omitempty"`
	// Prepared is the member directory that then moves in.
	Prepared string   `json:"prepared,omitempty"`
	Anchors  []string `json:"anchors,omitempty"`
}

// FinishInstall completes a move of data that was interrupted, if there is one.
func (d *Dir) FinishInstall() error {
	if err := d.hold(); err != nil {
		return err
	}
	return d.explain(d.finish())
}

func (d *Dir) finish() error {
	if err := d.checkLinks(); err != nil {
		return err
	}
	for _, home := range d.homes() {
		path := filepath.Join(home, intentFile)
		in, err := readDocument[intent](path)
		switch {
		case err != nil:
			return err
		case in != nil && in.Aside == filepath.Base(in.Aside) && (in.Prepared == "" || filepath.IsLocal(in.Prepared)):
			return d.replay(home, *in)
		case exists(path):
			return advice{fmt.Errorf("%s is garbled, so a move of data cannot be finished: delete it, and what has moved is listed as set aside", path)}
		}
	}
	// Before there were intents, a record beside the promise marked a prepared directory.
	if next := filepath.Join(d.homes()[0], "next"); exists(filepath.Join(next, recordFile)) {
		return d.finishWithoutIntent(next)
	}
	_ = d.tidy() // leftovers only take room
	return d.finishPlacingWAL()
}

// begin stores an intent and carries it out.
func (d *Dir) begin(in intent, reason string) error {
	home := d.home()
	if err := d.store(home, &in, reason); err != nil {
		return errors.Join(err, d.tidy())
	}
	return d.replay(home, in)
}

func (d *Dir) store(home string, in *intent, reason string) error {
	now := time.Now().UTC()
	aside := Aside{Reason: reason, Time: now, Bytes: sizeIn(d.resolve(in.Stray), isWAL)}
	if in.Member {
		aside.Bytes = sizeIn(d.snap(), isSnap) + sizeIn(d.wal(), isWAL)
		if d.hasDedicatedWAL() {
			aside.Bytes += sizeIn(walPath(d.member()), isWAL)
		}
	}
	in.Aside, in.Anchors = asideName(now), d.anchors()
	for _, anchor := range in.Anchors {
		if err := files.MakeDir(d.resolve(anchor)); err != nil {
			return err
		}
		if err := writeBytes(filepath.Join(d.resolve(anchor), markPrefix+in.Aside), nil); err != nil {
			return err
		}
	}
	if err := writeDocument(filepath.Join(home, "aside", in.Aside+movingSuffix, asideFile), aside); err != nil {
		return err
	}
	return writeDocument(filepath.Join(home, intentFile), *in)
}

// replay can be cut short and repeated at any point.
func (d *Dir) replay(home string, in intent) error {
	defer d.asideSize.forget()
	path := filepath.Join(home, intentFile)
	if err := d.checkAnchors(in); err != nil {
		return advice{fmt.Errorf("%s records an unfinished move of data, but %w: bring back the volumes and the --wal-dir that it began with", path, err)}
	}
	if in.Prepared != "" {
		if err := d.clearPromise(); err != nil {
			return err
		}
	}
	// While this directory exists, all that is in place is old. Afterwards all is new.
	moving := filepath.Join(home, "aside", in.Aside+movingSuffix)
	_, err := os.Stat(moving)
	if err == nil {
		err = d.moveOut(in, moving)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err == nil && in.Prepared != "" {
		err = d.moveIn(d.resolve(in.Prepared))
	}
	if err != nil {
		return err
	}
	if err := files.Remove(path); err != nil {
		return err
	}
	_ = d.tidy() // leftovers only take room
	d.remember(d.fileState(false))
	return nil
}

// checkAnchors fails unless the volumes are those that the intent began with.
func (d *Dir) checkAnchors(in intent) error {
	for _, anchor := range in.Anchors {
		if !exists(filepath.Join(d.resolve(anchor), markPrefix+in.Aside)) {
			return fmt.Errorf("%s is not the directory that it was then", d.resolve(anchor))
		}
	}
	if now := d.anchors(); !slices.Equal(now, in.Anchors) {
		return fmt.Errorf("the links, mount points and --wal-dir were %q then, and are %q now", in.Anchors, now)
	}
	return nil
}

func (d *Dir) moveOut(in intent, moving string) error {
	if in.Stray != "" {
		if err := moveFiles(d.resolve(in.Stray), filepath.Join(moving, "wal"), isWAL); err != nil {
			return err
		}
	}
	if in.Member {
		kept := filepath.Join(moving, "member")
		if d.memberCanMove() && !exists(kept) {
			if err := renameIfPossible(d.member(), kept); err != nil {
				return err
			}
		}
		if err := moveMember(d.member(), kept, walPath(kept)); err != nil {
			return err
		}
		if err := moveFiles(d.wal(), walPath(kept), isWAL); err != nil {
			return err
		}
	}
	return publishAside(moving)
}

func (d *Dir) moveIn(prepared string) error {
	if !exists(d.member()) {
		if d.hasDedicatedWAL() {
			if err := moveFiles(walPath(prepared), d.wal(), isWAL); err != nil {
				return err
			}
		}
		if err := renameIfPossible(prepared, d.member()); err != nil {
			return err
		}
	}
	if err := moveMember(prepared, d.member(), d.wal()); err != nil {
		return err
	}
	return files.Remove(prepared)
}

// moveMember moves a member's files one by one, and leaves its directories.
func moveMember(from, to, toWAL string) error {
	if err := moveFiles(snapPath(from), snapPath(to), isSnap); err != nil {
		return err
	}
	if err := moveFiles(walPath(from), toWAL, isWAL); err != nil {
		return err
	}
	return moveFiles(from, to, func(name string) bool { return name == recordFile })
}

// renameIfPossible leaves a directory that is missing, or is on another volume.
func renameIfPossible(from, to string) error {
	if !exists(from) {
		return nil
	}
	if err := files.Rename(from, to); !errors.Is(err, unix.EXDEV) {
		return err
	}
	return nil
}

// publishAside lists data that has arrived, or drops its directory if there was none.
func publishAside(moving string) error {
	empty := true
	err := filepath.WalkDir(moving, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && filepath.Dir(path) != moving {
			empty = false
			return fs.SkipAll
		}
		return err
	})
	if err == nil && empty {
		return files.Remove(moving)
	}
	return files.Rename(moving, strings.TrimSuffix(moving, movingSuffix))
}

// tidy clears up after moves that have ended, or never began.
func (d *Dir) tidy() (err error) {
	for _, home := range d.homes() {
		if _, err := os.Stat(filepath.Join(home, intentFile)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, home := range d.homes() {
		err = errors.Join(err, files.Remove(preparedIn(home)))
		entries, _ := readDir(filepath.Join(home, "aside"))
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), movingSuffix) {
				err = errors.Join(err, publishAside(filepath.Join(home, "aside", entry.Name())))
			}
		}
	}
	for _, anchor := range d.anchors() {
		err = errors.Join(err, removeFiles(d.resolve(anchor), func(name string) bool { return strings.HasPrefix(name, markPrefix) }))
	}
	return err
}
