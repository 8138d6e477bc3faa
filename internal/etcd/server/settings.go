package server

import (
	"fmt"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"
	serverconfig "go.etcd.io/etcd/server/v3/config"
	"go.etcd.io/etcd/server/v3/embed"
)

// serverConfig turns flags into what etcdserver takes. A test compares the result with
// embed's own, so that a new etcd cannot add a setting unnoticed.
func serverConfig(c *embed.Config) (s serverconfig.ServerConfig, err error) {
	// Who the member is.
	s.Name, s.PeerURLs, s.ClientURLs = c.Name, c.AdvertisePeerUrls, c.AdvertiseClientUrls
	s.NewCluster, s.ForceNewCluster, s.DiscoveryCfg = c.IsNewCluster(), c.ForceNewCluster, c.DiscoveryCfg
	s.ServerFeatureGate, s.V2Deprecation, s.DowngradeCheckTime = c.ServerFeatureGate, c.V2DeprecationEffective(), c.DowngradeCheckTime

	// Raft.
	s.TickMs, s.ElectionTicks = c.TickMs, c.ElectionTicks()
	s.PreVote, s.InitialElectionTickAdvance = c.PreVote, c.InitialElectionTickAdvance
	s.SnapshotCount, s.SnapshotCatchUpEntries = c.SnapshotCount, c.SnapshotCatchUpEntries
	s.StrictReconfigCheck, s.MaxLearners = c.StrictReconfigCheck, c.MaxLearners
	s.PeerTLSInfo, s.SocketOpts, s.LocalAddress = c.PeerTLSInfo, c.SocketOpts, c.InferLocalAddr()
	s.PeerTLSInfo.LocalAddr = s.LocalAddress

	// Storage.
	s.DataDir, s.DedicatedWALDir = c.Dir, c.WalDir
	s.MaxSnapFiles, s.MaxWALFiles = c.MaxSnapFiles, c.MaxWalFiles
	s.UnsafeNoFsync, s.MemoryMlock = c.UnsafeNoFsync, c.MemoryMlock
	s.QuotaBackendBytes, s.BootstrapDefragThresholdMegabytes = c.QuotaBackendBytes, c.BootstrapDefragThresholdMegabytes
	s.BackendBatchLimit, s.BackendBatchInterval = c.BackendBatchLimit, c.BackendBatchInterval
	s.CorruptCheckTime, s.CompactHashCheckTime = c.CorruptCheckTime, c.CompactHashCheckTime
	s.BackendFreelistType = bolt.FreelistMapType
	if c.BackendFreelistType == string(bolt.FreelistArrayType) {
		s.BackendFreelistType = bolt.FreelistArrayType
	}

	// Clients.
	s.MaxTxnOps, s.MaxRequestBytes, s.MaxConcurrentStreams = c.MaxTxnOps, c.MaxRequestBytes, c.MaxConcurrentStreams
	s.AuthToken, s.TokenTTL, s.BcryptCost = c.AuthToken, c.AuthTokenTTL, c.BcryptCost
	s.ClientCertAuthEnabled, s.CORS, s.HostWhitelist = c.ClientTLSInfo.ClientCertAuth, c.CORS, c.HostWhitelist
	s.EnableGRPCGateway, s.WatchProgressNotifyInterval = c.EnableGRPCGateway, c.WatchProgressNotifyInterval

	// Logs, metrics and traces.
	s.Logger, s.Metrics, s.EnableDistributedTracing = c.GetLogger(), c.Metrics, c.EnableDistributedTracing
	s.WarningApplyDuration, s.WarningUnaryRequestDuration = c.WarningApplyDuration, c.WarningUnaryRequestDuration

	// Compaction.
	s.CompactionBatchLimit, s.CompactionSleepInterval = c.CompactionBatchLimit, c.CompactionSleepInterval
	s.AutoCompactionMode = c.AutoCompactionMode
	s.AutoCompactionRetention, err = retention(c.AutoCompactionMode, c.AutoCompactionRetention)
	return s, err
}

// retention reads --auto-compaction-retention. A bare number counts hours or, in
// revision mode, revisions, which etcd also keeps in a Duration.
func retention(mode, text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	if count, err := strconv.Atoi(text); err == nil && count >= 0 {
		if mode == embed.CompactorModeRevision {
			return time.Duration(count), nil
		}
		return time.Duration(count) * time.Hour, nil
	}
	period, err := time.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("--auto-compaction-retention %q is neither a number nor a duration such as 30m", text)
	}
	return period, nil
}
