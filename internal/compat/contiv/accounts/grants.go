package accounts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
	v2 "go.etcd.io/etcd/client/v2"
)

// The roles.
const (
	RoleAdmin = "admin"
	RoleOps   = "ops"
)

const (
	roleClaim    = "role"
	tenantPrefix = "tenant:"

	errIllegal = RefusedError("18:illegal operation")
)

// Grant is a stored authorization: a role record or a tenant record.
type Grant struct {
	ID        string `json:"id"`
	UUID      string `json:"uuid"`
	Principal string `json:"principalName"`
	Local     bool   `json:"local"`
	Claim     string `json:"claimKey"`
	Role      string `json:"claimValue"`

	node *v2.Node
}

// Tenant is empty for a role record.
func (g Grant) Tenant() string {
	if tenant, ok := strings.CutPrefix(g.Claim, tenantPrefix); ok {
		return tenant
	}
	return ""
}

func (g Grant) isRole() bool     { return g.Claim == roleClaim }
func (g Grant) makesAdmin() bool { return g.isRole() && g.Role == RoleAdmin }

func (g Grant) holder() Principals { return Principals{Local: g.Local, Names: []string{g.Principal}} }

func (g Grant) sameRight(other Grant) bool {
	return g.Principal == other.Principal && g.Local == other.Local && g.Claim == other.Claim && g.makesAdmin() == other.makesAdmin()
}

// Principals are a local user's name, or a directory user's groups. The one never counts as the other.
type Principals struct {
	Local bool
	Names []string
}

// Rights are what some principals may do.
type Rights struct {
	// Role is empty without any grant.
	Role    string
	Tenants map[string]bool
}

// addGrant ignores a record that does not parse: it grants nothing.
func (s *State) addGrant(node *v2.Node) {
	if g := (Grant{node: node}); json.Unmarshal([]byte(node.Value), &g) == nil {
		s.grants = append(s.grants, g)
	}
}

// Grants leaves out those of local users who are gone. They give no right, and a new user of that name starts without them.
func (s *State) Grants(ctx context.Context) (grants []Grant, _ error) {
	for _, g := range s.grants {
		if g.Local {
			if _, err := s.User(ctx, g.Principal); errors.Is(err, ErrNotFound) {
				continue
			} else if errors.Is(err, ErrOutage) {
				return nil, err
			}
		}
		grants = append(grants, g)
	}
	return grants, nil
}

// Grant returns one, or ErrNotFound.
func (s *State) Grant(id string) (Grant, error) {
	if i := slices.IndexFunc(s.grants, func(g Grant) bool { return g.UUID == id }); i >= 0 {
		return s.grants[i], nil
	}
	return Grant{}, ErrNotFound
}

func (s *State) grantsOf(p Principals) []Grant {
	return slices.DeleteFunc(slices.Clone(s.grants), func(g Grant) bool { return g.Local != p.Local || !slices.Contains(p.Names, g.Principal) })
}

// RightsOf takes ops from the tenant records, so a missing or stale role record changes nothing.
func (s *State) RightsOf(p Principals) Rights {
	rights := Rights{Tenants: map[string]bool{}}
	for _, g := range s.grantsOf(p) {
		if tenant := g.Tenant(); tenant != "" {
			rights.Tenants[tenant] = true
		} else if g.makesAdmin() {
			rights.Role = RoleAdmin
		}
	}
	if rights.Role == "" && len(rights.Tenants) > 0 {
		rights.Role = RoleOps
	}
	return rights
}

// GrantRequest asks for an authorization.
type GrantRequest struct {
	Principal string `json:"principalName"`
	Local     bool   `json:"local"`
	Role      string `json:"role"`
	Tenant    string `json:"tenantName"`
}

// Authorize returns the tenant record or, for an admin, the role record. It stores none twice.
func (s *State) Authorize(ctx context.Context, request GrantRequest) (granted Grant, err error) {
	switch {
	case Blank(request.Principal):
		return granted, RefusedError("principal name is missing")
	case request.Role != RoleAdmin && request.Role != RoleOps:
		return granted, RefusedError("illegal role specified")
	case request.Role == RoleOps && Blank(request.Tenant):
		return granted, RefusedError("ops role requires a tenant to be specified")
	case request.Local && request.Principal == Admin:
		return granted, errIllegal
	}
	holder := Principals{Local: request.Local, Names: []string{request.Principal}}
	err = s.change(ctx, func(s *State) error {
		if request.Local {
			if _, err := s.User(ctx, request.Principal); errors.Is(err, ErrNotFound) {
				return RefusedError(fmt.Sprintf("there is no local user %.255q; create it first, or set local to false for a directory group", request.Principal))
			} else if err != nil {
				return err
			}
		}
		if request.Role == RoleAdmin {
			return s.setRole(ctx, holder, RoleAdmin, &granted)
		}
		granted = Grant{ID: uuid.NewString(), Principal: request.Principal, Local: request.Local, Claim: tenantPrefix + request.Tenant, Role: RoleOps}
		if i := slices.IndexFunc(s.grants, granted.sameRight); i >= 0 {
			granted = s.grants[i]
		} else {
			// Replicas that race to create it choose the same key, so only one does.
			granted.UUID = uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "%s %t %q %q", root, granted.Local, granted.Principal, granted.Claim)).String()
			if err := s.saveGrant(ctx, granted); err != nil {
				return err
			}
		}
		_ = s.setRole(ctx, holder, RoleOps, nil) // it only mirrors the tenant records
		return nil
	})
	return granted, err
}

// setRole creates the holder's role record, or raises it; it never lowers it.
func (s *State) setRole(ctx context.Context, holder Principals, role string, result *Grant) error {
	// Replicas that race to create it choose the same key, so only one does.
	id := uuid.NewSHA1(uuid.NameSpaceURL, fmt.Append(nil, root, holder)).String()
	record := Grant{ID: uuid.NewString(), UUID: id, Principal: holder.Names[0], Local: holder.Local, Claim: roleClaim}
	for _, g := range s.grantsOf(holder) {
		if g.isRole() && !record.makesAdmin() {
			record = g
		}
	}
	var err error
	if record.Role != role && !record.makesAdmin() {
		record.Role = role
		err = s.saveGrant(ctx, record)
	}
	if result != nil {
		*result = record
	}
	return err
}

func (s *State) saveGrant(ctx context.Context, g Grant) error {
	value, err := json.Marshal(g)
	if err != nil {
		return err
	}
	return s.store.replace(ctx, grantsDir+"/"+g.UUID, g.node, string(value))
}

// Revoke deletes a record and its copies, and leaves the holder an ops role record
// exactly if it still has a tenant.
func (s *State) Revoke(ctx context.Context, id string) (Grant, error) {
	revoked, err := s.Grant(id)
	switch {
	case err != nil:
		return revoked, err
	case revoked.Local && revoked.Principal == Admin:
		return revoked, errIllegal
	case revoked.Local && revoked.makesAdmin():
		if err := s.keepAnAdmin(ctx, revoked.Principal); err != nil {
			return revoked, err
		}
	}
	// The named record goes last, so that a revocation that broke off can be repeated.
	copies := slices.DeleteFunc(slices.Clone(s.grants), func(g Grant) bool { return !g.sameRight(revoked) || g.node == revoked.node })
	for _, g := range append(copies, revoked) {
		if err := s.store.remove(ctx, g.node.Key); err != nil {
			return revoked, err
		}
	}

	s.mirrorTenants(ctx, revoked)
	return revoked, nil
}

// mirrorTenants ignores failures, since an ops role record gives no right.
func (s *State) mirrorTenants(ctx context.Context, revoked Grant) {
	left := slices.DeleteFunc(s.grantsOf(revoked.holder()), revoked.sameRight)
	hasTenant := slices.ContainsFunc(left, func(g Grant) bool { return g.Tenant() != "" })
	if hasTenant && revoked.makesAdmin() && !slices.ContainsFunc(left, Grant.isRole) {
		// A new ID, since the revoked one must stay not found.
		_ = s.saveGrant(ctx, Grant{ID: uuid.NewString(), UUID: uuid.NewString(), Principal: revoked.Principal, Local: revoked.Local, Claim: roleClaim, Role: RoleOps})
	}
	for _, g := range left {
		if !hasTenant && g.isRole() && !g.makesAdmin() {
			_ = s.store.removeUnchanged(ctx, g.node)
		}
	}
}
