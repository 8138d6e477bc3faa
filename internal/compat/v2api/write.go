package v2api

import (
	"fmt"
	"net/http"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// write is one v2 change as one v3 transaction, so that each event has a revision
// of its own. Its guards hold for as long as the tree would still decide the same.
type write struct {
	path    string
	written record
	guards  []clientv3.Cmp
	ops     []clientv3.Op
	// before is what was at path when this was decided, if anything.
	before *record
}

// decide works out what a request does to this tree.
func (t *tree) decide(r request) (*write, *Error) {
	switch {
	case r.method == http.MethodPost:
		return t.enqueue(r)
	case r.method == http.MethodDelete && r.compares():
		return t.compareAndDelete(r)
	case r.path == "":
		return nil, t.fail(codeRootReadOnly, "/")
	case r.method == http.MethodDelete:
		return t.delete(r)
	case r.prevExist != nil && !*r.prevExist:
		return t.create(r, actionCreate)
	case r.compares():
		return t.update(r, actionCompareAndSwap)
	case r.prevExist != nil:
		return t.update(r, actionUpdate)
	default:
		return t.set(r)
	}
}

func (t *tree) newWrite(path string, written record, guards ...clientv3.Cmp) *write {
	written.Base = t.base.Base
	return &write{path: path, written: written, before: t.recordAt(path), guards: append(guards, unchanged(baseKey, t.base.revision))}
}

func (w *write) put() *write {
	w.ops = append(w.ops, clientv3.OpPut(nodeKey(w.path), w.written.encode()))
	return w
}

// unchanged with revision zero means that the key is absent.
func unchanged(key string, revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(key), "=", revision)
}

func (e *entry) unchanged() clientv3.Cmp { return unchanged(nodeKey(e.path), e.revision) }

// stillThere holds while the key is of the same kind, whatever its value.
func (e *entry) stillThere() clientv3.Cmp {
	const betweenKinds = "e"
	switch value := clientv3.Value(nodeKey(e.path)); {
	case e.revision == 0:
		return e.unchanged()
	case e.dir:
		return clientv3.Compare(value, "<", betweenKinds)
	default:
		return clientv3.Compare(value, ">", betweenKinds)
	}
}

func (r request) record(action string) record {
	if r.dir {
		return record{Action: action, dir: true, Expires: r.expires}
	}
	return record{Action: action, value: r.value, Expires: r.expires}
}

func (t *tree) create(r request, action string) (*write, *Error) {
	at, missing := t.nearest(r.path)
	switch {
	case len(missing) == 0:
		return nil, t.fail(codeNodeExists, r.path)
	case !at.dir:
		return nil, t.fail(codeNotDir, at.path)
	}
	w := t.newWrite(r.path, r.record(action), at.stillThere(), unchanged(nodeKey(at.path+"/"+missing[0]), 0))
	for i := 1; i < len(missing); i++ {
		parent := at.path + "/" + strings.Join(missing[:i], "/")
		w.ops = append(w.ops, clientv3.OpPut(nodeKey(parent), record{dir: true, Base: t.base.Base}.encode()))
	}
	return w.put(), nil
}

// enqueue names a key after the next index. If another write takes that index,
// the name is a little lower than the key's own, but still in order.
func (t *tree) enqueue(r request) (*write, *Error) {
	dir := r.path
	r.path = fmt.Sprintf("%s/%020d", dir, t.base.Base+uint64(t.revision)+1)
	w, err := t.create(r, actionCreate)
	if err == nil {
		later := clientv3.Compare(clientv3.CreateRevision(nodeKey(r.path)), "<", t.revision+1).WithRange(nodeKey(dir) + "/:")
		w.guards = append(w.guards, later)
	}
	return w, err
}

func (t *tree) set(r request) (*write, *Error) {
	e, err := t.find(r.path)
	switch {
	case err != nil && (err.Code != codeKeyNotFound || r.refresh):
		return nil, err
	case err != nil:
		return t.create(r, actionSet)
	case e.dir:
		return nil, t.fail(codeNotFile, r.path)
	case r.refresh:
		r.value = e.value
		written := r.record(actionSet)
		written.Refresh, written.Announced = true, e.Announced
		return t.newWrite(r.path, written, e.unchanged()).put(), nil
	default:
		// Any value may be overwritten, so writers of one key do not hold each other up.
		return t.newWrite(r.path, r.record(actionSet), e.stillThere()).put(), nil
	}
}

func (t *tree) update(r request, action string) (*write, *Error) {
	e, err := t.find(r.path)
	if err != nil {
		return nil, err
	}
	if e.dir && (r.compares() || r.value != "") {
		return nil, t.fail(codeNotFile, r.path)
	}
	if err := t.compare(r, e); err != nil {
		return nil, err
	}
	written := record{Action: action, Refresh: r.refresh, Created: e.Created, Expires: r.expires, dir: e.dir, value: r.value}
	if r.refresh {
		written.value, written.Announced = e.value, e.Announced
	}
	if e.dir {
		written.Modified = e.Modified // as in etcd, only the event has the new index
	}
	return t.newWrite(r.path, written, e.unchanged()).put(), nil
}

func (t *tree) compare(r request, e *entry) *Error {
	var causes []string
	if r.prevValue != "" && r.prevValue != e.value {
		causes = append(causes, fmt.Sprintf("[%s != %s]", r.prevValue, e.value))
	}
	if r.prevIndex != 0 && r.prevIndex != e.Modified {
		causes = append(causes, fmt.Sprintf("[%d != %d]", r.prevIndex, e.Modified))
	}
	if causes != nil {
		return t.fail(codeCompareFailed, strings.Join(causes, " "))
	}
	return nil
}

func (t *tree) compareAndDelete(r request) (*write, *Error) {
	e, err := t.find(r.path)
	if err != nil {
		return nil, err
	}
	if e.dir {
		return nil, t.fail(codeNotFile, r.path)
	}
	if err := t.compare(r, e); err != nil {
		return nil, err
	}
	return t.removal(e, actionCompareAndDelete, e.unchanged()), nil
}

func (t *tree) delete(r request) (*write, *Error) {
	e, err := t.find(r.path)
	switch {
	case err != nil:
		return nil, err
	case !e.dir || r.recursive:
		return t.removal(e, actionDelete, e.stillThere()), nil
	case !r.dir:
		return nil, t.fail(codeNotFile, r.path)
	case len(e.children) > 0:
		return nil, t.fail(codeDirNotEmpty, r.path)
	default:
		return t.removal(e, actionDelete, e.stillThere(), unchanged(nodeKey(e.path)+"/", 0).WithPrefix()), nil
	}
}

func (t *tree) removal(e *entry, action string, guards ...clientv3.Cmp) *write {
	dir, name := split(e.path)
	w := t.newWrite(e.path, record{Action: action, value: name}, guards...)
	w.ops = []clientv3.Op{
		clientv3.OpPut(goneKey(dir), w.written.encode()),
		clientv3.OpDelete(nodeKey(e.path)),
	}
	if e.dir {
		w.ops = append(w.ops, clientv3.OpDelete(nodeKey(e.path)+"/", clientv3.WithPrefix()), clientv3.OpDelete(goneKey(e.path), clientv3.WithPrefix()))
	}
	return w
}
