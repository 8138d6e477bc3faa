package accounts

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/crypto/bcrypt"
)

const (
	hashCost = 13
	// maxPassword is all that bcrypt reads.
	maxPassword = 72
)

// ErrDenied is a wrong password or a disabled user.
var ErrDenied = errors.New("denied")

// hashing leaves a core for other requests, however many logins there are.
var hashing = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)-1))

// decoy has a real hash's form and cost, and matches no password.
const decoy = "$2a$13$000000000000000000000u000000000000000000000000000000u"

// withHashing returns by ctx's deadline, so that the client can still be told. Short of
// that it sees a hash through, so that a wrong guess counts even if its client hangs up.
func withHashing[T any](ctx context.Context, hash func() (T, error)) (none T, _ error) {
	select {
	case hashing <- struct{}{}:
	case <-ctx.Done():
		return none, tooBusy(ctx.Err())
	}
	var result T
	done := make(chan error, 1)
	go func() {
		defer func() { <-hashing }()
		var err error
		result, err = hash()
		done <- err
	}()
	var late <-chan time.Time
	if deadline, ok := ctx.Deadline(); ok {
		late = time.After(time.Until(deadline))
	}
	select {
	case err := <-done:
		return result, err
	case <-late:
		return none, tooBusy(context.DeadlineExceeded)
	}
}

func tooBusy(cause error) error {
	return fmt.Errorf("the proxy is too busy to hash the password in time; try again: %w", cause)
}

func hashPassword(ctx context.Context, password string) ([]byte, error) {
	if len(password) > maxPassword {
		return nil, RefusedError("Password is longer than 72 bytes")
	}
	return withHashing(ctx, func() ([]byte, error) { return bcrypt.GenerateFromPassword([]byte(password), hashCost) })
}

func matches(ctx context.Context, hash []byte, password string) (bool, error) {
	return withHashing(ctx, func() (bool, error) { return bcrypt.CompareHashAndPassword(hash, []byte(password)) == nil, nil })
}

// Login returns ErrNotFound for an unknown name, but only after as long as a wrong password takes.
func (s *State) Login(ctx context.Context, name, password string) (User, error) {
	user, lookup := s.User(ctx, name)
	if errors.Is(lookup, ErrNotFound) {
		user.PasswordHash = []byte(decoy)
	} else if lookup != nil {
		return User{}, lookup
	}
	switch ok, err := matches(ctx, user.PasswordHash, password); {
	case err != nil:
		return User{}, err
	case lookup != nil:
		return User{}, lookup
	case !ok || user.Disable:
		return User{}, ErrDenied
	}
	return user, s.noteHidden(ctx, name)
}

// DefaultPasswords lists the enabled built-in users whose password is still their name.
func (s *State) DefaultPasswords(ctx context.Context) (names []string) {
	for _, name := range []string{Admin, Ops} {
		if user, err := s.User(ctx, name); err == nil && !user.Disable {
			if ok, _ := matches(ctx, user.PasswordHash, name); ok {
				names = append(names, name)
			}
		}
	}
	return names
}

// Prepare creates what a store lacks, and is safe to repeat on any number of
// replicas. It asks for the admin's password only if there is no admin, and
// reports whether the password was used.
func (s *Store) Prepare(ctx context.Context, adminPassword func() (string, error)) (used bool, err error) {
	state, err := s.Read(ctx)
	if err != nil {
		return false, err
	}
	err = state.change(ctx, func(state *State) error {
		if err := state.setRole(ctx, Principals{Local: true, Names: []string{Admin}}, RoleAdmin, nil); err != nil {
			return err
		}
		if state.nodes[userKey(Ops)] == nil {
			if err := state.saveNewUser(ctx, User{Profile: Profile{Username: Ops, Disable: true}, PasswordHash: []byte(decoy), Bound: true}); err != nil {
				return err
			}
		}
		if state.nodes[userKey(Admin)] != nil {
			return nil
		}
		password, err := adminPassword()
		if err != nil {
			return err
		}
		hash, err := hashPassword(ctx, password)
		if err != nil {
			return err
		}
		err = state.saveUser(ctx, User{Profile: Profile{Username: Admin}, PasswordHash: hash, Bound: true})
		used = err == nil
		return err
	})
	return used, err
}
