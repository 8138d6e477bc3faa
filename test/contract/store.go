package contract

import (
	"testing"

	"github.com/autoetcd/autoetcd/internal/agent"
	"github.com/autoetcd/autoetcd/internal/model"
)

// Witness checks an empty witness.
func Witness(t *testing.T, w agent.Witness) {
	c := &check{T: t}
	held, err := w.Read(t.Context())
	c.expect(held == nil && err == nil, "an empty witness", err)

	c.must(w.Create(t.Context(), first))
	c.must(w.Create(t.Context(), first))
	other := model.Generation{ClusterID: 0xee, Lineage: "40000000000000ee", Number: 1}
	c.expect(w.Create(t.Context(), other) != nil, "a refusal of another lineage", nil)

	held, err = w.Read(t.Context())
	c.must(err)
	c.expect(held != nil && held.Lineage == first.Lineage && held.ClusterID == first.ClusterID, "the first lineage", held)
}

func witness(c *check) { Witness(c.T, c.Add("a").Backup) }

func brokenStore(c *check) {
	store := c.create().Backup
	c.BreakStore()
	held, err := store.Read(c.Context())
	c.expect(err != nil, "an error from Read", held)
	heads, err := store.Heads(c.Context())
	c.expect(err != nil, "an error from Heads", heads)
	c.expect(store.Create(c.Context(), first) != nil, "an error from Create", nil)
}

func backups(c *check) {
	h, ctx := c.create(), c.Context()
	heads, err := h.Backup.Heads(ctx)
	c.expect(err == nil && len(heads) == 0, "no backup yet", heads)

	c.start(h).Stop()
	c.Progress()
	c.inspect(h)
	c.must(h.Backup.ShipRest(ctx, first, []string{h.Address}))
	heads, err = h.Backup.Heads(ctx)
	c.must(err)
	c.expect(len(heads) == 1 && heads[0].Generation.ClusterID == first.ClusterID && len(heads[0].Voters) == 1, "the first generation with its voter", heads)

	restore := func(generation model.Generation) agent.Source {
		return func(path string) error {
			position, err := h.Backup.Restore(ctx, generation, path, func(string) {})
			c.expect(err != nil || position == heads[0].Position, "the position of the head", position)
			return err
		}
	}
	voters := []model.Member{h.member(2)}
	c.must(h.Disk.SavePromise(promiseOf(h, 2, second)))
	c.expect(h.Disk.Rebuild(2, voters, recordOf(second), restore(second), 0) != nil, "no restore of a generation that was never shipped", nil)
	c.must(h.Disk.Rebuild(2, voters, recordOf(second), restore(first), 0))
	c.expect(c.inspect(h).ID == 2, "member 2", nil)
}
