package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"golang.org/x/crypto/bcrypt"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/autoetcd/autoetcd/internal/model"
)

// authTimeout is how long a request waits for auth to be turned on, before its client is sent to another member.
const authTimeout = 5 * time.Second

var errAuthIsDeclared = status.Error(codes.FailedPrecondition,
	"autoetcd: auth stays on while users are declared; first restart every member without --auth-file and ETCD_ROOT_PASSWORD")

// awaitAuth holds a request until etcd would check who sends it.
func (e *Engine) awaitAuth(ctx context.Context) error {
	for began := time.Now(); !e.AuthEnabled(); {
		if !e.pause(10*time.Millisecond) || e.leaving.Load() || ctx.Err() != nil || time.Since(began) > authTimeout {
			return errGoElsewhere
		}
	}
	return nil
}

// accounts are etcd's users at one revision of its auth store.
type accounts struct {
	revision uint64
	users    map[string]*authpb.User
}

// readAccounts returns none if etcd is stopping.
func (e *Engine) readAccounts() *accounts {
	if known := e.accounts.Load(); known != nil && known.revision == e.AuthRevision() {
		return known
	}
	read := &accounts{users: map[string]*authpb.User{}}
	e.whileOpen(func() {
		tx := schema.NewAuthBackend(e.server.Logger(), e.server.Backend()).ReadTx()
		tx.RLock()
		defer tx.RUnlock()
		read.revision = tx.UnsafeReadAuthRevision()
		for _, user := range tx.UnsafeGetAllUsers() {
			read.users[string(user.Name)] = user
		}
		e.accounts.Store(read)
	})
	return read
}

// AuthRevision grows with each change to a user or a role.
func (e *Engine) AuthRevision() uint64 { return e.server.AuthStore().Revision() }

// AuthState reads the cluster's users and roles. It takes one bcrypt for each declared password.
func (e *Engine) AuthState(ctx context.Context, declared model.DeclaredUsers) (model.AuthState, error) {
	if err := e.Check(ctx); err != nil {
		return model.AuthState{}, err
	}
	accounts := e.readAccounts()
	roles, err := []*authpb.Role(nil), errStopping
	e.whileOpen(func() { roles, err = readRoles(e.server.Backend()) })
	state := model.AuthState{Enabled: e.AuthEnabled(), Users: map[string]model.User{}, Roles: map[string][]model.Permission{}}
	for name, user := range accounts.users {
		asDeclared := len(user.Password) == 0
		if password := declared.Password(name); password != "" {
			asDeclared = bcrypt.CompareHashAndPassword(user.Password, []byte(password)) == nil
		}
		state.Users[name] = model.User{Roles: user.Roles, AsDeclared: asDeclared, NoPassword: user.GetOptions().GetNoPassword()}
	}
	for _, role := range roles {
		var permissions []model.Permission
		for _, p := range role.KeyPermission {
			permissions = append(permissions, model.Permission{
				Key: string(p.Key), End: string(p.RangeEnd), Read: p.PermType != authpb.Permission_WRITE, Write: p.PermType != authpb.Permission_READ,
			})
		}
		state.Roles[string(role.Name)] = permissions
	}
	return state, err
}

// ChangeAuth makes one change as root, for which it needs no password.
func (e *Engine) ChangeAuth(ctx context.Context, c model.AuthChange, password string) (err error) {
	ctx = e.server.AuthStore().WithRoot(ctx)
	key, end := []byte(c.Permission.Key), []byte(c.Permission.End)
	switch c.Kind {
	case model.UserAdd:
		_, err = e.server.UserAdd(ctx, &pb.AuthUserAddRequest{Name: c.User, Password: cmp.Or(password, rand.Text())})
	case model.UserDelete:
		_, err = e.server.UserDelete(ctx, &pb.AuthUserDeleteRequest{Name: c.User})
	case model.UserPasswd: // an empty password leaves an empty hash, which none matches
		_, err = e.server.UserChangePassword(ctx, &pb.AuthUserChangePasswordRequest{Name: c.User, Password: password})
	case model.UserGrantRole:
		_, err = e.server.UserGrantRole(ctx, &pb.AuthUserGrantRoleRequest{User: c.User, Role: c.Role})
	case model.RoleAdd:
		_, err = e.server.RoleAdd(ctx, &pb.AuthRoleAddRequest{Name: c.Role})
	case model.RoleDelete:
		_, err = e.server.RoleDelete(ctx, &pb.AuthRoleDeleteRequest{Role: c.Role})
	case model.RoleGrantPermission:
		permission := &authpb.Permission{Key: key, RangeEnd: end, PermType: authpb.Permission_READ}
		if c.Permission.Write {
			permission.PermType = authpb.Permission_READWRITE
		}
		_, err = e.server.RoleGrantPermission(ctx, &pb.AuthRoleGrantPermissionRequest{Name: c.Role, Perm: permission})
	case model.RoleRevokePermission:
		_, err = e.server.RoleRevokePermission(ctx, &pb.AuthRoleRevokePermissionRequest{Role: c.Role, Key: key, RangeEnd: end})
	case model.AuthEnable:
		_, err = e.server.AuthEnable(ctx, &pb.AuthEnableRequest{})
	}
	return err
}
