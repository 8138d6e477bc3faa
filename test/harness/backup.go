package harness

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/internal/api/status"
)

// RevisionLeap is how far a new generation raises the revision.
const RevisionLeap = 1_000_000_000

// AwaitBackup waits until the hosts say that the backup holds all that has been
// written so far, and returns that revision.
func (c *Cluster) AwaitBackup(hosts ...*Host) int64 {
	c.t.Helper()
	hosts = c.orRunning(hosts)
	revision := hosts[0].Get("any").Header.GetRevision()
	for _, h := range hosts {
		h.AwaitStatus(fmt.Sprint("have a backup of revision ", revision), func(s status.Status) bool {
			return s.Backup != nil && s.Backup.Revision >= revision
		})
	}
	return revision
}

// AwaitSuccessor waits until the hosts are the healthy voters of a later
// generation of the same lineage.
func (c *Cluster) AwaitSuccessor(before Identity, hosts ...*Host) Identity {
	c.t.Helper()
	for _, h := range c.orRunning(hosts) {
		h.AwaitStatus("serve a new generation", func(s status.Status) bool {
			return s.State == status.Healthy && s.ClusterID != before.ClusterID
		})
	}
	after := c.AwaitHealthy(hosts...)
	if after.Lineage != before.Lineage || after.Generation <= before.Generation {
		c.t.Fatalf("%+v does not descend from %+v", after, before)
	}
	return after
}

// AddLeaseAndUser makes the changes that raise no watch event: a lease without
// keys, a role, a user, and auth turned on. It returns a check that they are in force.
func (c *Cluster) AddLeaseAndUser() (check func()) {
	c.t.Helper()
	const ttl, user, password, role = 3600, "reader", "the reader's own", "reads-public"
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	client := c.Client()
	held, err := client.Grant(ctx, ttl)
	Must(c.t, err)
	_, err = client.Put(ctx, "/public/leased", "value", clientv3.WithLease(held.ID))
	Must(c.t, err)
	bare, err := client.Grant(ctx, ttl)
	Must(c.t, err)
	_, err = client.RoleAdd(ctx, role)
	Must(c.t, err)
	_, err = client.RoleGrantPermission(ctx, role, "/public/", "/public0", clientv3.PermissionType(clientv3.PermRead))
	Must(c.t, err)
	_, err = client.UserAdd(ctx, user, password)
	Must(c.t, err)
	_, err = client.UserGrantRole(ctx, user, role)
	Must(c.t, err)
	c.EnableAuth()

	return func() {
		c.t.Helper()
		ctx, cancel := context.WithTimeout(context.Background(), Patience)
		defer cancel()
		root := c.Client()
		for id, keys := range map[clientv3.LeaseID]int{held.ID: 1, bare.ID: 0} {
			lease, err := root.TimeToLive(ctx, id, clientv3.WithAttachedKeys())
			Must(c.t, err)
			if lease.GrantedTTL != ttl || lease.TTL <= 0 || len(lease.Keys) != keys {
				c.t.Fatalf("lease %x is %+v, want a TTL of %d and %d keys", id, lease, ttl, keys)
			}
		}
		config := c.ClientConfig()
		config.Username, config.Password, config.DialTimeout = user, password, Patience
		reader, err := clientv3.New(config)
		Must(c.t, err)
		defer reader.Close()
		_, err = reader.Get(ctx, "/public/leased")
		Must(c.t, err)
		_, err = reader.Put(ctx, "/public/leased", "other")
		Mentions(c.t, fmt.Sprint(err), "permission denied")
	}
}

// LoseEverything kills and wipes every host of a healthy cluster under load, and
// checks that it returns from its backup with at most the last two seconds lost.
func (c *Cluster) LoseEverything() {
	c.t.Helper()
	const mayLose = 2 * time.Second
	before := c.AwaitHealthy()
	c.Hosts[0].Put("first", "value")
	c.AwaitBackup() // What follows is in no snapshot.
	expectLeaseAndUser := c.AddLeaseAndUser()
	writer := c.StartWriter()
	Eventually(c.t, "more writes than may be lost", func() error {
		acked := writer.Acknowledged()
		if span := acked[len(acked)-1].Time.Sub(acked[0].Time); span < mayLose*3/2 {
			return fmt.Errorf("they span %s", span)
		}
		return nil
	})
	hosts, killed := slices.Clone(c.Running()), time.Now()
	c.Kill()
	writer.Stop()
	c.Wipe()

	c.Start(hosts...)
	c.AwaitSuccessor(before)
	c.ExpectKey("first", "value")
	writer.VerifyUntil(killed.Add(-mayLose))
	expectLeaseAndUser()
}

// AwaitBackupProblem waits until each running host names a problem of the
// backup that mentions the texts, in its status and in its metrics.
func (c *Cluster) AwaitBackupProblem(texts ...string) {
	c.t.Helper()
	for _, h := range c.Running() {
		h.AwaitStatus(fmt.Sprintf("name a problem of the backup with %q", texts), func(s status.Status) bool {
			return s.Backup != nil && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(s.Backup.Problem, text) })
		})
		_, metrics, err := Fetch(h.StatusURL() + "/metrics")
		Must(c.t, err)
		Mentions(c.t, metrics, "autoetcd_backup_problem 1")
	}
}
