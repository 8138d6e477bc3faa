package powercut

import (
	"bytes"
	"hash/maphash"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

// An inode is a file, a directory or a symbolic link, as last observed.
type inode struct {
	kind fs.FileMode
	// open keeps the inode's number from being used again.
	open    *os.File
	target  string
	entries map[string]*inode
	// ours means that files.MakeDir made the directory.
	ours    bool
	content content
	// synced is what a power cut may put back; it is nil if content is durable.
	synced *content
}

type content struct {
	data []byte
	hash uint64
}

var seed = maphash.MakeSeed()

// An entry is a name in a directory.
type entry struct {
	dir  *inode
	name string
}

// A change sets or removes entries, all or none.
type change struct {
	what    string
	sets    map[entry]*inode
	durable bool
	// within is the removal of a whole directory that this change is one step of.
	within *change
}

// operation is the one that the hook saw last. The next observation shows its effect.
type operation struct {
	op      files.Op
	what    string
	subject *inode
	entries []entry
}

// disk is the history of a tree: its changes, replayed in order, give the present state.
type disk struct {
	t       *testing.T
	path    string
	root    *inode
	inodes  map[uint64]*inode
	changes []*change
	last    operation
}

func newDisk(t *testing.T, root string) *disk {
	d := &disk{t: t, path: root, inodes: map[uint64]*inode{}}
	d.root = d.inodeAt(root, os.Stat)
	d.observe()
	return d
}

// inodeAt returns nil if there is nothing at the path.
func (d *disk) inodeAt(path string, stat func(string) (fs.FileInfo, error)) *inode {
	info, err := stat(path)
	if err != nil {
		return nil
	}
	number := info.Sys().(*syscall.Stat_t).Ino
	if d.inodes[number] == nil {
		n := &inode{kind: info.Mode().Type(), entries: map[string]*inode{}}
		if n.kind == fs.ModeSymlink {
			n.target, err = os.Readlink(path)
		} else {
			n.open, err = os.Open(path)
			d.t.Cleanup(func() { _ = n.open.Close() })
		}
		must(d.t, err)
		d.inodes[number] = n
	}
	return d.inodes[number]
}

// begin notes an operation that is about to happen.
func (d *disk) begin(op files.Op, path, to string) {
	d.last = operation{op: op, what: string(op) + " " + path, subject: d.inodeAt(path, os.Stat)}
	for _, p := range []string{path, to} {
		if p != "" && op != files.OpSync && op != files.OpSyncDir {
			d.last.entries = append(d.last.entries, entry{d.inodeAt(filepath.Dir(p), os.Stat), filepath.Base(p)})
		}
	}
	if n := d.last.subject; op == files.OpTruncate && n.synced == nil {
		n.synced = new(n.content)
	}
}

// observe adds to the history what the last operation did, and what other code has done since.
func (d *disk) observe() {
	last := d.last
	d.last = operation{}
	switch last.op {
	case files.OpSync:
		last.subject.synced = nil
	case files.OpSyncDir:
		for _, c := range d.changes {
			for e := range c.sets {
				c.durable = c.durable || e.dir == last.subject
			}
		}
	default:
	}

	own := &change{what: last.what, sets: map[entry]*inode{}}
	var others []*change
	d.scan(d.path, d.root, func(e entry, was, now *inode) {
		if !slices.Contains(last.entries, e) {
			unsynced := e.dir.ours && now != nil && now.kind.IsRegular()
			others = append(others, &change{what: "the name " + e.name, sets: map[entry]*inode{e: now}, durable: !unsynced})
			return
		}
		own.sets[e] = now
		switch {
		case last.op == files.OpRemove && was != nil:
			d.removeEach(was, own)
		case last.op == files.OpCreate && now != nil:
			now.synced = &content{}
		case last.op == files.OpMakeDir && now != nil:
			now.ours = true
		}
	})
	if len(own.sets) > 0 {
		d.changes = append(d.changes, own)
	}
	d.changes = append(d.changes, others...)
}

// removeEach adds the steps of a recursive removal, since it is not atomic.
func (d *disk) removeEach(dir *inode, whole *change) {
	for _, name := range slices.Sorted(maps.Keys(dir.entries)) {
		if n := dir.entries[name]; n.kind.IsDir() {
			d.removeEach(n, whole)
		} else {
			d.changes = append(d.changes, &change{what: "remove " + name, sets: map[entry]*inode{{dir, name}: nil}, within: whole})
		}
	}
}

// scan reads a directory and all under it, and reports each entry that has changed.
func (d *disk) scan(path string, dir *inode, changed func(e entry, was, now *inode)) {
	listing, err := os.ReadDir(path)
	must(d.t, err)
	before := dir.entries
	dir.entries = map[string]*inode{}
	for _, found := range listing {
		name := found.Name()
		n := d.inodeAt(filepath.Join(path, name), os.Lstat)
		if dir.entries[name] = n; before[name] != n {
			changed(entry{dir, name}, before[name], n)
		}
		if n.kind.IsDir() {
			d.scan(filepath.Join(path, name), n, changed)
		} else if n.kind.IsRegular() {
			must(d.t, n.read())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if dir.entries[name] == nil {
			changed(entry{dir, name}, before[name], nil)
		}
	}
}

func (n *inode) read() error {
	info, err := n.open.Stat()
	if err != nil {
		return err
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(io.NewSectionReader(n.open, 0, info.Size()), data)
	if !bytes.Equal(data, n.content.data) {
		n.content = content{data, maphash.Bytes(seed, data)}
	}
	return err
}
