package accounts

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	v2 "go.etcd.io/etcd/client/v2"

	"github.com/autoetcd/autoetcd/internal/sys/lazy"
)

// The built-in users.
const (
	Admin = "admin"
	Ops   = "ops"
)

// Profile is a local user as the API shows it.
type Profile struct {
	Username  string `json:"username"`
	FirstName string `json:"first_name"`
	LastName  string `json:"last_name"`
	Disable   bool   `json:"disable"`
}

// User is a local user as stored.
type User struct {
	Profile
	PasswordHash []byte `json:"password_hash"`
	// Bound means that the password or the epoch was set here, so every valid token names them.
	Bound bool `json:"tokens_bound,omitempty"`
	// Epoch changes when the user is disabled or enabled, which ends its tokens for good.
	Epoch string `json:"token_epoch,omitempty"`

	node *v2.Node
}

// UserChange is a request to create or edit a user. What it leaves out stays.
type UserChange struct {
	Username  string `json:"username"`
	Password  string `json:"password"`
	FirstName string `json:"first_name"`
	LastName  string `json:"last_name"`
	Disable   *bool  `json:"disable"`
	// Clear names the fields to empty: first_name and last_name.
	Clear []string `json:"clear"`
}

func (c UserChange) check() error {
	if c.Password != "" && Blank(c.Password) {
		return RefusedError("A password needs more than spaces")
	}
	for _, field := range c.Clear {
		if field != "first_name" && field != "last_name" {
			return RefusedError(fmt.Sprintf("%.64q cannot be cleared; first_name and last_name can", field))
		}
	}
	return nil
}

var namePattern = lazy.Regexp(`^[A-Za-z0-9_.@-]{1,255}$`)

// IsLocalName reports whether a local user could have this name. Only such a name goes into a key.
func IsLocalName(name string) bool {
	return namePattern().MatchString(name) && name != "." && name != ".."
}

// Blank reports whether a field counts as empty.
func Blank(text string) bool { return strings.TrimSpace(text) == "" }

func userKey(name string) string   { return usersDir + "/" + name }
func hiddenKey(name string) string { return hiddenDir + "/" + hex.EncodeToString([]byte(name)) }
func isHidden(name string) bool    { return strings.HasPrefix(name, "_") }

// User returns one user, or ErrNotFound.
func (s *State) User(ctx context.Context, name string) (User, error) {
	if !IsLocalName(name) {
		return User{}, ErrNotFound
	}
	node := s.nodes[userKey(name)]
	if isHidden(name) {
		var err error
		if node, err = s.store.get(ctx, userKey(name)); err != nil {
			return User{}, err
		}
	}
	if node == nil {
		return User{}, ErrNotFound
	}
	user := User{node: node}
	if json.Unmarshal([]byte(node.Value), &user) != nil {
		return User{}, fmt.Errorf("the stored user %s is not JSON; delete that key", node.Key)
	}
	user.Username = name
	return user, nil
}

// Users lists everyone. An imported hidden user shows once it has a grant or has logged in.
func (s *State) Users(ctx context.Context) ([]Profile, error) {
	profiles := []Profile{}
	for _, name := range s.knownNames() {
		if user, err := s.User(ctx, name); err == nil {
			profiles = append(profiles, user.Profile)
		} else if errors.Is(err, ErrOutage) {
			return nil, err
		}
	}
	return profiles, nil
}

// CreateUser fails if the name is taken.
func (s *State) CreateUser(ctx context.Context, change UserChange) (Profile, error) {
	switch {
	case Blank(change.Username) || Blank(change.Password):
		return Profile{}, RefusedError("Username/Password is empty")
	case !IsLocalName(change.Username):
		return Profile{}, RefusedError("Invalid username. Only aplha-numeric and [-_.@] are allowed") // sic: clients match on it
	}
	var user User
	err := s.change(ctx, func(s *State) error {
		if _, err := s.User(ctx, change.Username); errors.Is(err, ErrOutage) {
			return err
		} else if !errors.Is(err, ErrNotFound) {
			return RefusedError(fmt.Sprintf("User %q exists already", change.Username))
		}
		hash, err := hashPassword(ctx, change.Password)
		if err != nil {
			return err
		}
		user = change.applyTo(User{Profile: Profile{Username: change.Username}}, hash)
		return s.saveNewUser(ctx, user)
	})
	return user.Profile, err
}

// saveNewUser first removes the grants that are stored for the name, since they were meant for someone else.
func (s *State) saveNewUser(ctx context.Context, user User) error {
	if err := s.removeGrantsOf(ctx, user.Username); err != nil {
		return err
	}
	return s.saveUser(ctx, user)
}

func (s *State) removeGrantsOf(ctx context.Context, name string) error {
	for _, g := range s.grantsOf(Principals{Local: true, Names: []string{name}}) {
		if err := s.store.removeUnchanged(ctx, g.node); err != nil {
			return err
		}
	}
	return nil
}

// EditUser refuses to disable the last local admin.
func (s *State) EditUser(ctx context.Context, name string, change UserChange) (edited Profile, err error) {
	if err := change.check(); err != nil {
		return edited, err
	}
	var hash []byte
	err = s.change(ctx, func(s *State) error {
		user, err := s.User(ctx, name)
		if err != nil {
			return err
		}
		if change.Disable != nil && *change.Disable && !user.Disable {
			if err := s.keepAnAdmin(ctx, name); err != nil {
				return err
			}
		}
		if hash == nil && !Blank(change.Password) {
			if hash, err = hashPassword(ctx, change.Password); err != nil {
				return err
			}
		}
		user = change.applyTo(user, hash)
		edited = user.Profile
		return s.saveUser(ctx, user)
	})
	return edited, err
}

func (c UserChange) applyTo(user User, hash []byte) User {
	if !Blank(c.FirstName) || slices.Contains(c.Clear, "first_name") {
		user.FirstName = c.FirstName
	}
	if !Blank(c.LastName) || slices.Contains(c.Clear, "last_name") {
		user.LastName = c.LastName
	}
	if c.Disable != nil && *c.Disable != user.Disable {
		user.Disable, user.Epoch, user.Bound = *c.Disable, rand.Text(), true
	}
	if hash != nil {
		user.PasswordHash, user.Bound = hash, true
	}
	return user
}

func (s *State) saveUser(ctx context.Context, user User) error {
	value, err := json.Marshal(user)
	if err != nil {
		return err
	}
	if err := s.noteHidden(ctx, user.Username); err != nil {
		return err
	}
	return s.store.replace(ctx, userKey(user.Username), user.node, string(value))
}

func (s *State) noteHidden(ctx context.Context, name string) error {
	if !isHidden(name) || s.nodes[hiddenKey(name)] != nil {
		return nil
	}
	return s.store.set(ctx, hiddenKey(name), name, nil)
}

// DeleteUser takes effect with the user's own record. Grants that it leaves behind count for nobody.
func (s *State) DeleteUser(ctx context.Context, name string) error {
	if name == Admin || name == Ops {
		return RefusedError(fmt.Sprintf("Cannot delete built-in user %q", name))
	}
	if _, err := s.User(ctx, name); err != nil {
		return err
	}
	if err := s.keepAnAdmin(ctx, name); err != nil {
		return err
	}
	if err := s.store.remove(ctx, userKey(name)); err != nil {
		return err
	}
	if s.removeGrantsOf(ctx, name) == nil && isHidden(name) {
		_ = s.store.remove(ctx, hiddenKey(name)) // it only says where to look
	}
	return nil
}

// keepAnAdmin refuses if name is the only enabled local admin.
func (s *State) keepAnAdmin(ctx context.Context, name string) error {
	isAdmin := false
	for _, g := range s.grants {
		if !g.Local || !g.makesAdmin() {
			continue
		}
		user, err := s.User(ctx, g.Principal)
		switch {
		case errors.Is(err, ErrOutage):
			return err
		case err != nil || user.Disable:
		case g.Principal == name:
			isAdmin = true
		default:
			return nil
		}
	}
	if isAdmin {
		return RefusedError(fmt.Sprintf("%q is the only enabled local admin; make another one first", name))
	}
	return nil
}
