package engine

import (
	"bytes"
	"context"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/pkg/v3/traceutil"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
)

// pageKeys is how many keys are read at a time. A write waits for the page.
const pageKeys = 32

// allKeys is etcd's spelling of the lowest key and, as the end of a range, of no end.
var allKeys = []byte{0}

// pager reads a range of this member's keys in pages. With revision zero, each page is of the latest.
type pager struct {
	engine    *Engine
	from, end []byte
	revision  int64
	keysOnly  bool
	done      bool
}

func (p *pager) next(ctx context.Context, limit int64) ([]*mvccpb.KeyValue, error) {
	end := p.end
	if bytes.Equal(end, allKeys) {
		end = []byte{}
	}
	var page *mvcc.RangeResult
	err := errStopping
	p.engine.whileOpen(func() {
		read := p.engine.server.KV().Read(mvcc.SharedBufReadTxMode, traceutil.TODO())
		defer read.End()
		page, err = read.Range(ctx, p.from, end, mvcc.RangeOptions{Rev: p.revision, Limit: limit, FastKeysOnly: p.keysOnly})
	})
	if err != nil {
		return nil, err
	}
	if p.done = int64(len(page.KVs)) < limit; !p.done {
		p.from = slices.Concat(page.KVs[limit-1].Key, []byte{0})
	}
	return page.KVs, nil
}
