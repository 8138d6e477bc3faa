package engine

import (
	"errors"
	"sync/atomic"

	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Validate has etcd check its settings and open its log, once for all starts.
func Validate(config *embed.Config) error { return config.Validate() }

// MakeAutoTLS creates the self-signed certificates of --auto-tls and
// --peer-auto-tls now, since the agent port needs them before etcd starts.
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
