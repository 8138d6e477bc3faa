package datadir

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"

	"go.etcd.io/bbolt"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
)

// These describe bbolt's file format. Its own check runs in goroutines where
// a bad page ends the process, so we walk the pages ourselves.
const (
	pageHeader, elementSize            = 16, 16
	branchPage, leafPage, freelistPage = 0x01, 0x02, 0x10
	bucketElement                      = 0x01
	metaFreelist, metaTransaction      = pageHeader + 32, pageHeader + 48
	noFreelist                         = math.MaxUint64
)

var order = binary.NativeEndian

// pageWalk reads each page at most once. An offset that points out of its page
// panics, which dbfile.View reports.
type pageWalk struct {
	file     io.ReaderAt
	pageSize uint64
	used     []bool
}

// checkPages finds what makes bbolt panic as it opens a database for writing.
func checkPages(tx *bbolt.Tx) error {
	f, err := os.Open(tx.DB().Path())
	if err != nil {
		return err
	}
	defer f.Close()
	if err := dbfile.CheckSize(tx); err != nil {
		return err
	}
	size := uint64(tx.DB().Info().PageSize)
	w := pageWalk{file: f, pageSize: size, used: make([]bool, uint64(tx.Size())/size)}
	if err := w.tree(uint64(tx.Cursor().Bucket().Root()), nil, nil); err != nil {
		return err
	}
	meta := make([]byte, metaTransaction+8)
	for id := range uint64(2) {
		if _, err := f.ReadAt(meta, int64(id*size)); err != nil {
			return err
		}
		if list := order.Uint64(meta[metaFreelist:]); order.Uint64(meta[metaTransaction:]) == uint64(tx.ID()) && list != noFreelist {
			return w.freelist(list)
		}
	}
	return nil
}

func (w pageWalk) claim(id uint64) error {
	if id < 2 || id >= uint64(len(w.used)) || w.used[id] {
		return fmt.Errorf("page %d is out of bounds or used twice", id)
	}
	w.used[id] = true
	return nil
}

func (w pageWalk) read(id uint64) (page []byte, kind uint16, count int, err error) {
	if err := w.claim(id); err != nil {
		return nil, 0, 0, err
	}
	header := make([]byte, pageHeader)
	if _, err := w.file.ReadAt(header, int64(id*w.pageSize)); err != nil {
		return nil, 0, 0, err
	}
	if order.Uint64(header) != id {
		return nil, 0, 0, fmt.Errorf("page %d has the number %d", id, order.Uint64(header))
	}
	overflow := uint64(order.Uint32(header[12:]))
	for i := range overflow {
		if err := w.claim(id + 1 + i); err != nil {
			return nil, 0, 0, err
		}
	}
	page = make([]byte, (1+overflow)*w.pageSize)
	_, err = w.file.ReadAt(page, int64(id*w.pageSize))
	return page, order.Uint16(header[8:]), int(order.Uint16(header[10:])), err
}

// tree checks a page and those under it. Their keys must rise from low, and stay below high.
func (w pageWalk) tree(id uint64, low, high []byte) error {
	page, kind, count, err := w.read(id)
	if err != nil {
		return err
	}
	if kind != branchPage && kind != leafPage {
		return fmt.Errorf("page %d is neither a branch nor a leaf", id)
	}
	for i := range count {
		element := page[pageHeader+i*elementSize:]
		key, value := keyOf(element, kind)
		if rise := bytes.Compare(key, low); rise < 0 || rise == 0 && i > 0 || high != nil && bytes.Compare(key, high) >= 0 {
			return fmt.Errorf("page %d has keys out of order", id)
		}
		low = key
		switch {
		case kind == branchPage && i+1 < count:
			next, _ := keyOf(element[elementSize:], kind)
			err = w.tree(order.Uint64(element[8:]), key, next)
		case kind == branchPage:
			err = w.tree(order.Uint64(element[8:]), key, high)
		case order.Uint32(element)&bucketElement != 0 && order.Uint64(value) != 0: // a small bucket has no page
			err = w.tree(order.Uint64(value), nil, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// keyOf returns an element's key, and what follows that in the page.
func keyOf(element []byte, kind uint16) (key, rest []byte) {
	fields := element
	if kind == leafPage {
		fields = element[4:]
	}
	start, size := order.Uint32(fields), order.Uint32(fields[4:])
	return element[start:][:size], element[start:][size:]
}

// freelist checks that no page is both free and in use.
func (w pageWalk) freelist(id uint64) error {
	page, kind, count, err := w.read(id)
	if err != nil {
		return err
	}
	if kind != freelistPage {
		return fmt.Errorf("page %d is not the freelist", id)
	}
	ids := page[pageHeader:]
	if count == math.MaxUint16 { // the true count then comes first
		count, ids = int(order.Uint64(ids)), ids[8:]
	}
	for i := 0; i < count && err == nil; i++ {
		err = w.claim(order.Uint64(ids[8*i:]))
	}
	return err
}
