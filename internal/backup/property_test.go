package backup

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"pgregory.net/rapid"
)

// history is what etcd's documentation says that writes do.
type history struct {
	revision int64
	keys     keyspace
	history  map[int64]keyspace
	leases   []int64
	users    []string
}

func (m *history) put(key, value string, lease int64) {
	old, exists := m.keys[key]
	if !exists {
		old.Create = m.revision + 1
	}
	m.keys[key] = entry{value, old.Create, m.revision + 1, old.Version + 1, lease}
}

// commit ends a transaction, which takes a revision only if it changed something.
func (m *history) commit() {
	if !maps.Equal(m.keys, m.history[m.revision]) {
		m.revision++
		m.history[m.revision] = maps.Clone(m.keys)
	}
}

func TestEveryRestoreEqualsTheModel(t *testing.T) {
	t.Parallel()
	e := startEtcd(t, first, "")
	m := &history{revision: 1, keys: keyspace{}, history: map[int64]keyspace{1: {}}}
	var compacted int64
	keys := rapid.SampledFrom([]string{"\x00", "a", "b", "c", "d", "e", "\xff\xff"})

	rapid.Check(t, func(t *rapid.T) {
		b, start := newBed(t), m.revision
		shippers := []*manualRun{b.manualRun(t, e)}
		shippers[0].ship(t)
		// A shipper that begins after a compaction has no way to what it removed.
		mayHaveGaps := false
		pick := func(t *rapid.T) *manualRun { return shippers[rapid.IntRange(0, len(shippers)-1).Draw(t, "shipper")] }
		put := func(t *rapid.T, key string) clientv3.Op {
			value, lease := rapid.StringN(0, 8, -1).Draw(t, "value"), rapid.SampledFrom(append([]int64{0}, m.leases...)).Draw(t, "lease")
			m.put(key, value, lease)
			return clientv3.OpPut(key, value, clientv3.WithLease(clientv3.LeaseID(lease)))
		}
		transact := func(t *rapid.T, ops ...clientv3.Op) {
			_, err := e.Txn(ctx).Then(ops...).Commit()
			must(t, err)
			m.commit()
		}
		grant := func(t *rapid.T) int64 {
			lease, err := e.Grant(ctx, 3600)
			must(t, err)
			m.leases = append(m.leases, int64(lease.ID))
			return int64(lease.ID)
		}
		revoke := func(t *rapid.T, lease int64) {
			_, err := e.Revoke(ctx, clientv3.LeaseID(lease))
			must(t, err)
			m.leases = slices.DeleteFunc(m.leases, func(id int64) bool { return id == lease })
			maps.DeleteFunc(m.keys, func(_ string, e entry) bool { return e.Lease == lease })
			m.commit()
		}

		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) { transact(t, put(t, keys.Draw(t, "key"))) },
			"transaction": func(t *rapid.T) {
				var ops []clientv3.Op
				chosen := rapid.SliceOfNDistinct(keys, 2, 4, rapid.ID).Draw(t, "keys")
				for _, key := range chosen[1:] {
					ops = append(ops, put(t, key))
				}
				delete(m.keys, chosen[0])
				transact(t, append(ops, clientv3.OpDelete(chosen[0]))...)
			},
			"delete a range": func(t *rapid.T) {
				from := keys.Draw(t, "from")
				maps.DeleteFunc(m.keys, func(key string, _ entry) bool { return key >= from })
				transact(t, clientv3.OpDelete(from, clientv3.WithFromKey()))
			},
			"grant": func(t *rapid.T) { grant(t) },
			"revoke": func(t *rapid.T) {
				if len(m.leases) > 0 {
					revoke(t, m.leases[0])
				}
			},
			"short lease": func(t *rapid.T) {
				key, lease := keys.Draw(t, "key"), grant(t)
				m.put(key, "brief", lease)
				transact(t, clientv3.OpPut(key, "brief", clientv3.WithLease(clientv3.LeaseID(lease))))
				revoke(t, lease)
			},
			"add or delete a user": func(t *rapid.T) {
				var err error
				if name := fmt.Sprint("user", rapid.IntRange(1, 3).Draw(t, "user")); slices.Contains(m.users, name) {
					_, err = e.UserDelete(ctx, name)
					m.users = slices.DeleteFunc(m.users, func(user string) bool { return user == name })
				} else {
					_, err = e.UserAdd(ctx, name, "password")
					m.users = slices.Sorted(slices.Values(append(m.users, name)))
				}
				must(t, err)
			},
			"compact": func(t *rapid.T) {
				if compacted < m.revision {
					compacted = m.revision
					e.compact(t, compacted)
				}
			},
			"flush a few": func(t *rapid.T) {
				for c, n := pick(t), rapid.IntRange(2, 4).Draw(t, "segments"); n > 0; n-- {
					transact(t, put(t, keys.Draw(t, "key")))
					c.ship(t)
				}
			},
			"merge": func(t *rapid.T) {
				b.mergeUntil(t, rapid.SampledFrom([]int{0, 1, 2, 3, 5, 999, 999}).Draw(t, "writes before a crash"))
			},
			"flush":    func(t *rapid.T) { pick(t).ship(t) },
			"snapshot": func(t *rapid.T) { pick(t).snapshot(t) },
			"begin a snapshot": func(t *rapid.T) {
				c := pick(t)
				c.ship(t)
				c.wanted = true
				must(t, c.step(ctx, ctx))
				t.Cleanup(c.jobs.Wait)
			},
			"change leader": func(t *rapid.T) {
				old := shippers[len(shippers)-1]
				old.awaitSnapshot(t)
				mayHaveGaps = mayHaveGaps || compacted > old.end.Revision
				shippers = []*manualRun{b.manualRun(t, e)}
				shippers[0].ship(t)
				if rapid.Bool().Draw(t, "overlap") {
					shippers = append([]*manualRun{old}, shippers...)
				} else {
					old.stop()
				}
			},
		})
		for _, c := range shippers {
			c.ship(t)
		}

		latest := b.expect(t, Target{}, m.revision, m.keys)
		if got := slices.Sorted(maps.Keys(latest.leases)); !slices.Equal(got, m.leases) || !slices.Equal(latest.users, m.users) {
			t.Fatalf("restored the leases %v and users %v, want %v and %v", got, latest.users, m.leases, m.users)
		}
		spans := b.ranges(t)
		if !mayHaveGaps && !slices.Equal(spans, [][2]int64{{start, m.revision}}) {
			t.Fatalf("the ranges are %v, want %d to %d", spans, start, m.revision)
		}
		for range 6 {
			revision := rapid.Int64Range(start, m.revision).Draw(t, "revision")
			if slices.ContainsFunc(spans, func(s [2]int64) bool { return s[0] <= revision && revision <= s[1] }) {
				b.expect(t, Target{Revision: revision}, revision, m.history[revision])
			} else {
				b.refuse(t, Target{Revision: revision}, "the last restorable point")
			}
		}
		_, err := b.verify(t)
		must(t, err)
		if !mayHaveGaps {
			replayed := maps.Clone(m.history[start])
			must(t, b.Changes(ctx, Target{}, Period{}, func(c Change) error {
				if replayed[string(c.Key)] = m.history[c.Revision][string(c.Key)]; c.Deleted {
					delete(replayed, string(c.Key))
				} else if want := replayed[string(c.Key)]; want.Value != string(c.Value) || want.Mod != c.Revision {
					t.Fatalf("the log has %+v, want %+v", c, want)
				}
				return nil
			}, func(note string) { t.Fatalf("the log notes that %s", note) }))
			if !maps.Equal(replayed, m.keys) {
				t.Fatalf("the log leads to %v, want %v", replayed, m.keys)
			}
		}
	})
}
