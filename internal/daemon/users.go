package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/autoetcd/autoetcd/internal/config"
	"github.com/autoetcd/autoetcd/internal/etcd/engine"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
	"github.com/autoetcd/autoetcd/internal/sys/files"
	"github.com/autoetcd/autoetcd/internal/users"
)

const (
	// rereadUsers is how often the auth file is read, and how soon a failed change is tried again.
	rereadUsers       = time.Second
	authChangeTimeout = 10 * time.Second
)

// declaredUsers keeps etcd's users as they are declared.
type declaredUsers struct {
	*users.Source
	log *slog.Logger
	// rootPassword is for the commands that run beside this member.
	rootPassword *files.MemFile

	due     chan authTask
	failure atomic.Pointer[error]
}

// An authTask is to make the auth store of an etcd match the users with that digest. Done once, it need not be done again.
type authTask struct {
	etcd     *engine.Engine
	revision uint64
	enabled  bool
	digest   string
}

// newDeclaredUsers returns nil if no users are declared.
func newDeclaredUsers(cfg *config.Member, log *slog.Logger) (u *declaredUsers, err error) {
	if !cfg.DeclaresUsers() {
		return nil, nil
	}
	u = &declaredUsers{Source: users.Follow(cfg.Users, cfg.Cluster), log: log, due: make(chan authTask, 1)}
	u.rootPassword, err = files.NewMemFile("root-password", []byte(u.Current().RootPassword))
	return u, err
}

func (u *declaredUsers) declared() model.DeclaredUsers { return u.Current().DeclaredUsers }

func (u *declaredUsers) digest() string { return u.Current().Digest }

// follow leaves at most one task waiting, and none that an earlier observation set.
func (u *declaredUsers) follow(o plan.Observation, e *engine.Engine) {
	select {
	case <-u.due:
	default:
	}
	if e != nil && plan.KeepsUsers(o) {
		u.due <- authTask{e, e.AuthRevision(), e.AuthEnabled(), o.Self.Users}
	} else {
		u.failure.Store(nil)
	}
}

// run calls wake when the hosts have something new to agree on, or a change is to be tried again.
func (u *declaredUsers) run(ctx context.Context, wake func()) {
	reread := time.NewTicker(rereadUsers)
	defer reread.Stop()
	tried, failed := authTask{}, false
	for {
		select {
		case <-ctx.Done():
			return
		case <-reread.C:
			changed := u.Poll()
			if changed {
				_ = u.rootPassword.Replace([]byte(u.Current().RootPassword)) // the commands then need --user
			}
			if changed || failed {
				tried, failed = authTask{}, false
				wake()
			}
		case task := <-u.due:
			if version := u.Current(); task != tried && task.digest == version.Digest {
				err := u.apply(ctx, task.etcd, version.DeclaredUsers)
				tried, failed = task, err != nil
				u.failure.Store(&err)
			}
		}
	}
}

func (u *declaredUsers) apply(ctx context.Context, e *engine.Engine, declared model.DeclaredUsers) error {
	state, err := e.AuthState(ctx, declared)
	if err != nil {
		return err
	}
	for _, change := range plan.AuthChanges(declared, state) {
		ctx, cancel := context.WithTimeout(ctx, authChangeTimeout)
		err := e.ChangeAuth(ctx, change, declared.Password(change.User))
		if cancel(); err != nil {
			return fmt.Errorf("%s: %w", change, err)
		}
		u.log.Info(change.String(), "reason", "the declared users call for it")
	}
	return nil
}

func (u *declaredUsers) warnings() (warnings []string) {
	if u == nil {
		return nil
	}
	if problem := u.Current().Problem; problem != nil {
		warnings = append(warnings, "the last good users stay in force: "+problem.Error())
	}
	if failure := u.failure.Load(); failure != nil && *failure != nil {
		warnings = append(warnings, fmt.Sprint("etcd's users are not yet as declared, and autoetcd keeps trying: ", *failure))
	}
	return warnings
}
