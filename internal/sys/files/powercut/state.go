package powercut

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

// maxExhaustive is the most unsynced things of which every combination is tried.
const maxExhaustive = 6

// A state is a tree as a power cut has left it.
type state struct {
	// tree has each directory before its entries.
	tree []file
	// key is equal for equal trees.
	key      string
	when     string
	lost     []string
	finished bool
}

type file struct {
	path   string
	kind   fs.FileMode
	target string
	data   []byte
}

// states returns what a power cut could leave now.
func (d *disk) states() (all []state) {
	var unsynced []any // each a *change, or an *inode for its content
	for _, c := range d.changes {
		if !c.durable && (c.within == nil || !c.within.durable) {
			unsynced = append(unsynced, c)
		}
	}
	for _, number := range slices.Sorted(maps.Keys(d.inodes)) {
		if n := d.inodes[number]; n.synced != nil {
			unsynced = append(unsynced, n)
		}
	}
	for _, loses := range combinations(len(unsynced)) {
		lost := map[any]bool{}
		for i, thing := range unsynced {
			lost[thing] = loses(i)
		}
		all = append(all, d.without(lost))
	}
	return all
}

// combinations says which of n things are lost. Of many, it loses or keeps one at a time.
func combinations(n int) (all []func(i int) bool) {
	if n <= maxExhaustive {
		for set := range 1 << n {
			all = append(all, func(i int) bool { return set>>i&1 == 1 })
		}
		return all
	}
	for one := range n + 1 { // the last stands for none
		all = append(all, func(i int) bool { return i == one }, func(i int) bool { return i != one })
	}
	return all
}

func (d *disk) without(lost map[any]bool) (s state) {
	entries := map[*inode]map[string]*inode{}
	for _, c := range d.changes {
		if lost[c] {
			s.lost = append(s.lost, c.what+";")
			continue
		}
		for e, n := range c.sets {
			if entries[e.dir] == nil {
				entries[e.dir] = map[string]*inode{}
			}
			entries[e.dir][e.name] = n
		}
	}
	var key []byte
	var walk func(path string, dir *inode)
	walk = func(path string, dir *inode) {
		for _, name := range slices.Sorted(maps.Keys(entries[dir])) {
			n, path := entries[dir][name], filepath.Join(path, name)
			if n == nil {
				continue
			}
			held := n.content
			if lost[n] {
				held, s.lost = *n.synced, append(s.lost, "the content of "+path+";")
			}
			s.tree = append(s.tree, file{path, n.kind, n.target, held.data})
			key = fmt.Appendln(key, path, n.kind, held.hash)
			walk(path, n)
		}
	}
	walk("", d.root)
	s.key = string(key)
	return s
}

// writeTo replaces all that root holds.
func (s *state) writeTo(root string) error {
	present, err := os.ReadDir(root)
	for _, entry := range present {
		err = errors.Join(err, files.RemoveScratch(filepath.Join(root, entry.Name())))
	}
	for _, f := range s.tree {
		switch path := filepath.Join(root, f.path); f.kind {
		case fs.ModeDir:
			err = errors.Join(err, os.Mkdir(path, 0o700))
		case fs.ModeSymlink:
			err = errors.Join(err, os.Symlink(f.target, path))
		default:
			err = errors.Join(err, os.WriteFile(path, f.data, 0o600))
		}
	}
	return err
}
