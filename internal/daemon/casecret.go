package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/rpc"
	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/config"
	"github.com/autoetcd/autoetcd/internal/kube"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/pki"
)

// New CAs lock every client out, so an empty CA Secret gets them only where
// nothing shows that it once held others.

const (
	// recheckSecret is how often a running member looks at the Secret.
	recheckSecret = 5 * time.Second
	secretTimeout = 10 * time.Second
	// lastCheckTimeout bounds the check that a member makes as it exits.
	lastCheckTimeout = 800 * time.Millisecond
	// othersTimeout is how long a blank host waits to hear the other hosts before it makes
	// CAs. It cannot wait for all: a host may be started only once this one is up.
	othersTimeout = 10 * time.Second
)

// fillSecret returns the CAs in the Secret. If there are none, it makes them unless objection fails.
func fillSecret(ctx context.Context, ref string, objection func(context.Context) error) (authority *pki.Authority, made bool, err error) {
	var files pki.Files
	err = kube.UpdateSecret(ctx, ref, func(present map[string][]byte) (map[string][]byte, error) {
		if files, made = present, !pki.HasCA(present); !made {
			return nil, nil
		}
		if err := objection(ctx); err != nil {
			return nil, err
		}
		fresh, err := pki.NewAuthority(time.Now())
		if err != nil {
			return nil, err
		}
		files = fresh.Refill(present)
		return files, nil
	})
	if err != nil {
		return nil, false, err
	}
	authority, err = pki.Parse(files)
	return authority, made, err
}

// mayHaveUsedCAs reports whether a disk may have run under CAs from the Secret.
// Data from stock etcd has not, and neither has data whose peers were plain.
func mayHaveUsedCAs(disk model.Contents, issuesPeer bool) bool {
	if disk.Disk == model.Blank || disk.Disk == model.Intact && disk.Stock.Pending {
		return false
	}
	secure := func(m model.Member) bool {
		return slices.ContainsFunc(m.PeerURLs, func(u string) bool { return strings.HasPrefix(u, "https:") })
	}
	return !issuesPeer || len(disk.Members) == 0 || slices.ContainsFunc(disk.Members, secure)
}

// objectToNewCAs returns why this host must not make the cluster's CAs now, or nil.
func (d *Daemon) objectToNewCAs(ctx context.Context, waited time.Duration) error {
	cfg := d.config
	emptied := func(evidence string) error {
		return fmt.Errorf("the Secret %s has no CAs, but %s, and new CAs would lock every client out; "+
			"a running member refills it, or put back your copy of it; "+
			"if the CAs are gone for good, run `autoetcd pki init --kube-ca-secret %[1]s` here, and issue the clients' certificates again",
			cfg.KubeCASecret, evidence)
	}
	switch {
	case mayHaveUsedCAs(d.disk, cfg.IssuePeer):
		return emptied("this host holds the cluster's data")
	case d.disk.Disk != model.Blank:
		return nil
	}
	// A backup store is no evidence: a cluster that is restored from it elsewhere needs new CAs.
	if cfg.KubeWitness != "" {
		witness := kube.NewWitness(cfg.KubeWitness)
		if generation, err := witness.Read(ctx); err != nil {
			return fmt.Errorf("it makes CAs only for a new cluster, and cannot tell whether this is one: %w", err)
		} else if generation != nil {
			return emptied(witness.String() + " records that the cluster exists")
		}
	}
	// Whatever emptied the Secret may have emptied the witness too.
	holder, allHeard := askForCluster(ctx, cfg)
	switch {
	case holder != "":
		return emptied(holder + " knows of a cluster")
	case !allHeard && waited < othersTimeout:
		return errors.New("it is asking the other hosts whether the cluster has had CAs before")
	}
	return nil
}

// askForCluster returns a host of the roster that knows of a cluster. It asks without
// TLS, which would need the CAs.
func askForCluster(ctx context.Context, cfg *config.Member) (holder string, allHeard bool) {
	ctx, cancel := context.WithTimeout(ctx, rpc.CallTimeout)
	defer cancel()
	listed, err := cfg.Roster.Roster()
	others := slices.DeleteFunc(slices.Clone(listed.Addresses()), func(address string) bool { return address == cfg.Address })
	knows, failures := make([]bool, len(others)), make([]error, len(others))
	client := rpc.NewClient(cfg.Cluster, nil)
	defer client.Close()
	var asking sync.WaitGroup
	for i, address := range others {
		asking.Go(func() {
			if knows[i], failures[i] = client.HasCluster(ctx, address); failures[i] != nil {
				var s status.Status
				s, failures[i] = status.FetchFromHost(ctx, address)
				knows[i] = s.Lineage != ""
			}
		})
	}
	asking.Wait()
	if i := slices.Index(knows, true); i >= 0 {
		holder = others[i]
	}
	return holder, errors.Join(append(failures, err)...) == nil
}

// keepSecret refills the Secret whenever it is emptied, until ctx ends or the result is closed.
func (c *credentials) keepSecret(ctx context.Context, log *slog.Logger) closerFunc {
	ctx, stop := context.WithCancel(ctx)
	var keeping sync.WaitGroup
	keeping.Go(func() {
		for ctx.Err() == nil {
			c.refillSecret(ctx, secretTimeout, log)
			select {
			case <-time.After(recheckSecret):
			case <-ctx.Done():
			}
		}
		// What replaced the Secret often restarts the pods too, and this may be the last copy.
		c.refillSecret(context.WithoutCancel(ctx), lastCheckTimeout, log)
	})
	return func() {
		stop()
		keeping.Wait()
	}
}

type closerFunc func()

func (f closerFunc) Close() error {
	f()
	return nil
}

func (c *credentials) refillSecret(ctx context.Context, timeout time.Duration, log *slog.Logger) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// The mount lags behind the API, and could lack the latest rotation.
	held := c.fromAPI.Load()
	if held == nil {
		held, _ = c.authority() // it is the last that loaded, and there has been one
	}
	var refilled pki.Files
	err := kube.UpdateSecret(ctx, c.config.KubeCASecret, func(present map[string][]byte) (map[string][]byte, error) {
		if refilled = held.Refill(present); refilled != nil {
			return refilled, nil
		}
		authority, err := pki.Parse(present)
		if err == nil {
			c.fromAPI.Store(authority)
		}
		return nil, err
	})
	var warnings []string
	if err != nil {
		warnings = []string{fmt.Sprintf("cannot make sure that the Secret %s holds the CAs, without which a new pod does not start: %v", c.config.KubeCASecret, err)}
	} else if refilled != nil {
		log.Warn("refill the Secret "+c.config.KubeCASecret, "reason", "it has lost the CAs that this member holds")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.secretWarnings = warnings
}
