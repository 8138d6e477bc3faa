package engine

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"

	"go.etcd.io/etcd/pkg/v3/featuregate"
	"go.etcd.io/etcd/server/v3/auth"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/features"
	"go.uber.org/zap"
	"go.uber.org/zap/exp/zapslog"
	"go.uber.org/zap/zapcore"
)

// Validate has etcd check its settings and open its log, once for all starts.
// It turns on the hash check that comes with compaction, unless the user chose.
func Validate(config *embed.Config) error {
	if gates, ok := config.ServerFeatureGate.(featuregate.MutableFeatureGate); ok && !strings.Contains(gates.String(), string(features.CompactHashCheck)) {
		if err := gates.SetFromMap(map[string]bool{string(features.CompactHashCheck): true}); err != nil {
			return err
		}
	}
	// etcd finds this out only after it has locked its files, and does not let go of them.
	if _, err := auth.NewTokenProvider(zap.NewNop(), config.AuthToken, nil, 0); err != nil {
		return fmt.Errorf("--auth-token cannot be used: %w; give simple, or jwt with sign-method= and priv-key=", err)
	}
	return config.Validate()
}

// StockLog writes to etcd's own log, in its format and to its outputs. The config must have been through Validate.
func StockLog(config *embed.Config) *slog.Logger {
	config.SetupGlobalLoggers()
	return slog.New(zapslog.NewHandler(config.GetLogger().Core(), zapslog.WithName("autoetcd"), zapslog.WithCaller(true), zapslog.AddStacktraceAt(slog.LevelError+1)))
}

// MakeAutoTLS creates the self-signed certificates of --auto-tls and
// --peer-auto-tls now, since the peer port needs them before etcd starts.
func MakeAutoTLS(config *embed.Config) error {
	err := errors.Join(config.ClientSelfCert(), config.PeerSelfCert())
	// etcd refuses to start if it finds these already filled in.
	config.ClientTLSInfo.CipherSuites, config.PeerTLSInfo.CipherSuites = nil, nil
	return err
}

// quietLogger is etcd's logger without stack traces for mere errors, and without
// the errors that etcd logs for each listener that it closes on purpose.
func quietLogger(log *zap.Logger, stopping *atomic.Bool) *zap.Logger {
	return log.WithOptions(zap.AddStacktrace(zap.DPanicLevel), zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return quietCore{core, stopping}
	}))
}

type quietCore struct {
	zapcore.Core
	stopping *atomic.Bool
}

func (c quietCore) With(fields []zapcore.Field) zapcore.Core {
	return quietCore{c.Core.With(fields), c.stopping}
}

func (c quietCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if entry.Level == zap.ErrorLevel && c.stopping.Load() {
		return checked
	}
	return c.Core.Check(entry, checked)
}
