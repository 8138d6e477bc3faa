package contract

import (
	"errors"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

var second = model.Generation{ClusterID: 0xc2, Lineage: first.Lineage, Number: 2}

func promises(c *check) {
	h := c.Add("a")
	got := c.inspect(h)
	c.expect(got.Disk == model.Blank && got.Promise == nil && got.ID == 0, "a blank disk", got)

	c.must(h.Disk.SavePromise(promiseOf(h, 1, first)))
	got = c.inspect(h)
	c.expect(got.Disk == model.Blank && got.Promise != nil && got.Promise.MemberID == 1, "a blank disk with the promise", got)

	c.must(h.Disk.DropPromise())
	c.expect(c.inspect(h).Promise == nil, "no promise", got)

	c.must(h.Disk.SavePauses([]model.StoredPause{{ID: 9}}))
	c.expect(c.inspect(h).Disk == model.Blank, "a disk that a pause leaves blank", got)

	c.must(h.Backup.Create(c.Context(), first))
	c.must(h.Disk.SavePromise(promiseOf(h, 2, first)))
	c.must(h.Disk.Create(2, []model.Member{h.member(2)}, recordOf(first)))
	pauses, err := h.Disk.Pauses()
	c.expect(err == nil && len(pauses) == 1, "the pause, which an install keeps", pauses)
	got = c.inspect(h)
	c.expect(got.Disk == model.Intact && got.ID == 2 && got.Promise == nil, "member 2 with no promise", got)
	c.expect(got.Record.Generation.Lineage == first.Lineage && got.Record.Generation.ClusterID == first.ClusterID, "the first generation", got)
	c.expect(len(got.Members) == 1 && got.Members[0].Address == h.Address, "a membership of this host", got)
	c.expect(got.Position.Term == 1 && got.Position.Index == 1, "a log that ends at term 1, index 1", got)
}

func settingAside(c *check) {
	h := c.create()
	c.must(h.Disk.SavePromise(promiseOf(h, 2, second)))
	c.must(h.Disk.SetAside("a test"))
	got := c.inspect(h)
	c.expect(got.Disk == model.Blank && got.ID == 0 && len(got.Members) == 0 && got.Record.Generation.ClusterID == 0, "a blank disk", got)
	c.expect(got.Promise != nil && got.Promise.MemberID == 2, "the promise", got)
}

func records(c *check) {
	h := c.create()
	record := recordOf(first)
	record.Retired, record.MinCAVersion = []model.ID{7}, "ca"
	c.must(h.Disk.SaveRecord(record))
	got := c.inspect(h)
	c.expect(got.Disk == model.Intact && slices.Equal(got.Record.Retired, record.Retired) && got.Record.MinCAVersion == "ca", "that record", got)

	record.Left = true
	c.must(h.Disk.SaveRecord(record))
	got = c.inspect(h)
	c.expect(got.Disk == model.Retired, "a retired disk", got)
}

func failedRebuild(c *check) {
	h := c.create()
	c.must(h.Disk.SavePromise(promiseOf(h, 2, second)))
	failure := errors.New("the source fails")
	err := h.Disk.Rebuild(2, []model.Member{h.member(2)}, recordOf(second), func(string) error { return failure }, 0)
	c.expect(errors.Is(err, failure), "the source's error", err)
	got := c.inspect(h)
	c.expect(got.Disk == model.Intact && got.ID == 1 && got.Promise != nil, "member 1 with its promise", got)
}

func rebuild(c *check) {
	h := c.create()
	c.start(h).Stop()
	c.Progress()
	c.inspect(h)
	c.must(h.Disk.SavePromise(promiseOf(h, 2, second)))
	c.must(h.Disk.Rebuild(2, []model.Member{h.member(2)}, recordOf(second), h.Disk.FromDisk, 0))
	got := c.inspect(h)
	c.expect(got.ID == 2 && got.Record.Generation.ClusterID == second.ClusterID && got.Promise == nil, "member 2 of the second generation", got)
	c.expect(len(got.Members) == 1 && len(got.Removed) == 0 && got.Position.Index == 1, "a new membership and log", got)
	c.expect(c.start(h).View().Leader == 2, "that it leads", got)
}
