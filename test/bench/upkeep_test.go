//go:build bench

package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

var (
	defrag  = inTurn(measureDefrag)
	replace = inTurn(measureReplace)
)

// measureDefrag spans a compaction that frees half of the file, and the defrag
// of every member: by itself for autoetcd, and by a script for stock.
func measureDefrag(t *testing.T, s side) figures {
	// Any fewer would free too little for autoetcd to think a defrag worth it.
	count := max(5000 / *shrink, 1500)
	c, found := s.startCluster(t), figures{}
	putRate(t, c, count, largeValue)
	admin := c.Client()
	deleted, err := admin.Delete(t.Context(), key(1), clientv3.WithRange(key(count/2+1)))
	harness.Must(t, err)
	awaitVoters(c.Hosts...)

	shrunk := int64(count) * largeValue * 3 / 4
	_, err = admin.Compact(t.Context(), deleted.Header.GetRevision(), clientv3.WithCompactPhysical())
	harness.Must(t, err)
	// The compaction costs both sides the same. autoetcd begins its first defrag about now.
	writers := []*writer{hasty.start(t, c.Hosts), patient.start(t, c.Hosts)}
	for _, h := range c.Hosts {
		if s == stock {
			awaitSize(t, c.Client(h), (*pb.StatusResponse).GetDbSizeInUse, shrunk)
			_, err := admin.Defragment(t.Context(), h.ClientURL())
			harness.Must(t, err)
		}
		awaitSize(t, c.Client(h), (*pb.StatusResponse).GetDbSize, shrunk)
	}
	found.record(writers...)
	return found
}

// awaitSize polls over one connection, where clientv3's Status would dial each time.
func awaitSize(t *testing.T, client *clientv3.Client, size func(*pb.StatusResponse) int64, limit int64) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	member := pb.NewMaintenanceClient(client.ActiveConnection())
	harness.Eventually(t, fmt.Sprint(client.Endpoints(), " to shrink"), func() error {
		status, err := member.Status(ctx, &pb.StatusRequest{})
		if err == nil && size(status) > limit {
			return fmt.Errorf("it has %d bytes, want at most %d", size(status), limit)
		}
		return err
	})
}

func measureReplace(t *testing.T, s side) figures {
	// With etcd's usual tail of 5000 entries, the small store would be sent as a
	// log and the large one as a snapshot, and the two would not compare.
	c, found := harness.StartCluster(t, 3, "--snapshot-count=100", "--snapshot-catchup-entries=100"), figures{}
	settled := time.Now().Add(settleTime)
	putRate(t, c, s.storeBytes()/largeValue, largeValue)
	time.Sleep(time.Until(settled))
	follower := c.Others(leaderOf(t, c))[0]
	for range min(*runs, scaleRuns) {
		s.awaitWhole(c)
		follower.Kill().Wipe()
		found[replaceTime] = append(found[replaceTime], milliseconds(func() { awaitVoters(follower.Start()) }))
	}
	return found
}
