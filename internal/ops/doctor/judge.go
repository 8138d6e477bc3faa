package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
)

func judge(f facts) []Finding {
	return slices.Concat(judgeSettings(f), judgeMember(f), judgePorts(f), judgeDisks(f), judgeCertificates(f), judgePeers(f))
}

func finding(level Level, check, format string, args ...any) Finding {
	return Finding{Check: check, Level: level, Message: fmt.Sprintf(format, args...)}
}

func (f Finding) fix(format string, args ...any) Finding {
	f.Fix = fmt.Sprintf(format, args...)
	return f
}

// advise makes a finding of a message from another package, which as a rule reads "cause; next step".
func advise(level Level, check, message, otherwise string) Finding {
	if i := strings.LastIndex(message, "; "); i >= 0 {
		return Finding{Check: check, Level: level, Message: message[:i], Fix: message[i+len("; "):]}
	}
	return Finding{Check: check, Level: level, Message: message, Fix: otherwise}
}

func judgeSettings(f facts) (findings []Finding) {
	for _, warning := range slices.Concat(f.warnings, f.rosterWarnings) {
		findings = append(findings, advise(Warn, "settings", warning, "change the setting, unless this is what you want"))
	}
	if f.rosterErr != nil {
		findings = append(findings, advise(Fail, "settings", "the hosts cannot be listed: "+f.rosterErr.Error(), "check the file or the Kubernetes API that lists them"))
	}
	return findings
}

func judgeMember(f facts) []Finding {
	switch {
	case !f.runs():
		return []Finding{finding(Note, "member", "is not running")}
	case f.own.err != nil:
		return []Finding{finding(Fail, "member", "runs, but gives no status: %.300s", f.own.err).fix("read its log, and restart it if it is stuck")}
	case f.own.State != status.Healthy:
		return []Finding{finding(Warn, "member", "runs, and its state is %.40s: %.1000s", f.own.State, f.own.Reason).
			fix("%.1000s", cmp.Or(f.own.Next, "follow it with `autoetcd status --watch`"))}
	}
	return []Finding{finding(OK, "member", "runs, and is healthy")}
}

func judgePorts(f facts) (findings []Finding) {
	for _, p := range f.ports {
		name, taken := p.Role+" port "+p.Address, errors.Is(p.err, syscall.EADDRINUSE)
		var found Finding
		switch {
		case p.err == nil:
			found = finding(OK, "port", "%s is free", name)
		case taken && f.runs() && (f.running == nil || slices.Contains(f.running.Needs.Listeners, p.Listener)):
			found = finding(OK, "port", "%s is held by this member", name)
		case taken:
			found = finding(Fail, "port", "%s is in use by another process", name).
				fix("stop that process (`lsof -i :%s` names it), or %s", p.Address[strings.LastIndex(p.Address, ":")+1:], howToMove(p.Role))
		case errors.Is(p.err, syscall.EACCES) && f.runs():
			found = finding(Note, "port", "%s cannot be checked by user %d", name, f.user)
		case errors.Is(p.err, syscall.EACCES):
			found = finding(Fail, "port", "%s is not allowed to user %d", name, f.user).fix("grant CAP_NET_BIND_SERVICE, or %s above 1023", howToMove(p.Role))
		default:
			found = finding(Fail, "port", "%s cannot be bound: %v", name, p.err).fix("check --address and the listen URLs against this host's addresses")
		}
		if p.Optional && found.Level == Fail {
			found.Level = Warn
		}
		findings = append(findings, found)
	}
	return findings
}

func howToMove(role string) string {
	if role == "status" {
		return "give --listen-metrics-urls another port"
	}
	return "choose another --" + role + "-port"
}

func judgeCertificates(f facts) (findings []Finding) {
	const check, otherwise = "certificates", "check the path, and that this user may read it"
	for _, c := range f.certificates {
		switch {
		case errors.Is(c.err, errNoAnswer):
			findings = append(findings, finding(Fail, check, "%s cannot be read in time", c.what).fix("check its mount"))
		case c.err != nil:
			findings = append(findings, advise(Fail, check, c.err.Error(), otherwise))
		case len(c.warnings) == 0:
			findings = append(findings, finding(OK, check, "%s is valid, and not about to expire", c.what))
		}
		for _, warning := range c.warnings {
			findings = append(findings, advise(Warn, check, warning, otherwise))
		}
	}
	switch {
	case len(findings) > 0:
		return slices.Compact(findings) // peers and clients may share one certificate
	case f.Needs.CASecret != "":
		return []Finding{finding(Note, check, "the CAs come from the Secret %s, which is not checked", f.Needs.CASecret)}
	case f.TLS:
		return []Finding{finding(Note, check, "etcd makes its own, self-signed")}
	}
	return []Finding{finding(Note, check, "none are in use: all traffic is plain HTTP")}
}

// percentile is by nearest rank, of times that are sorted.
func percentile(times []time.Duration, percent int) time.Duration {
	return times[(len(times)*percent+99)/100-1]
}

// short rounds to three digits.
func short(d time.Duration) time.Duration {
	unit := time.Microsecond
	for d.Abs()/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}
