// Package v2import reads the v2 tree of an old etcd, live or from a saved reply.
package v2import

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/textproto"
	"strconv"
	"time"

	"github.com/autoetcd/autoetcd/internal/compat/v2api"
	"github.com/autoetcd/autoetcd/internal/sys/files"
)

const (
	maxReply    = 256 << 20
	longestTTL  = 100 * 365 * 24 * 60 * 60
	indexHeader = "X-Etcd-Index"
)

// Tree is one reply to a recursive GET.
type Tree struct {
	Root *v2api.Node
	// Index is the old store's, or zero if the reply's headers were not kept.
	Index uint64
}

// ReadSaved reads what curl saved, with or without -i. The file may be old,
// so each TTL that it shows counts from now.
func ReadSaved(file io.Reader, now time.Time) (Tree, error) {
	text, err := readAll(files.Text(file))
	if err != nil {
		return Tree{}, err
	}
	var index string
	for text = bytes.TrimSpace(text); bytes.HasPrefix(text, []byte("HTTP/")); text = bytes.TrimSpace(text) {
		if index, text, err = cutHeaders(text); err != nil {
			return Tree{}, err
		}
	}
	tree, err := parse(text, index)
	if err == nil {
		restartTTLs(tree.Root, now)
	}
	return tree, err
}

func cutHeaders(text []byte) (index string, rest []byte, err error) {
	_, text, _ = bytes.Cut(text, []byte("\n"))
	unread := bytes.NewReader(text)
	buffered := bufio.NewReader(unread)
	header, err := textproto.NewReader(buffered).ReadMIMEHeader()
	if err != nil {
		return "", nil, errors.New("its HTTP headers are damaged, or nothing follows them")
	}
	return header.Get(indexHeader), text[len(text)-unread.Len()-buffered.Buffered():], nil
}

func readAll(r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxReply+1))
	if len(text) > maxReply {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB; save and import one directory at a time", maxReply>>20)
	}
	return text, err
}

var errNotV2 = errors.New("it is not a reply to GET /v2/keys")

func parse(text []byte, index string) (Tree, error) {
	var reply struct {
		v2api.Event
		v2api.Error
	}
	err := json.Unmarshal(text, &reply)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("at byte %d of the JSON: %w", syntax.Offset, err)
	}
	switch {
	case err != nil:
		return Tree{}, fmt.Errorf("%w: %w", errNotV2, err)
	case reply.Code != 0:
		return Tree{}, fmt.Errorf("etcd answered with error %d, %.200q (%.200q)", reply.Code, reply.Message, reply.Cause)
	case reply.Action != "get" || reply.Node == nil:
		return Tree{}, errNotV2
	}
	tree := Tree{Root: reply.Node}
	if index != "" {
		if tree.Index, err = strconv.ParseUint(index, 10, 62); err != nil {
			return Tree{}, fmt.Errorf("its %s, %.40q, is not a number below 2^62", indexHeader, index)
		}
	}
	return tree, v2api.CheckTree(tree.Root)
}

func restartTTLs(n *v2api.Node, now time.Time) {
	if n.TTL > 0 {
		n.Expiration = new(now.Add(time.Duration(min(n.TTL, longestTTL)) * time.Second))
	}
	for _, child := range n.Nodes {
		restartTTLs(child, now)
	}
}

// LooksShallow reports whether the tree has directories and all are empty, as
// in a reply that was saved without recursive=true.
func (t Tree) LooksShallow() (shallow bool) {
	for _, child := range t.Root.Nodes {
		if len(child.Nodes) > 0 {
			return false
		}
		shallow = shallow || child.Dir
	}
	return shallow
}
