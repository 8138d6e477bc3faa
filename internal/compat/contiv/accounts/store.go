// Package accounts keeps the proxy's users, grants, directory settings and
// signing key in a v2 store, in the layout of Contiv's own proxy.
//
// Nothing is cached: each request reads the whole of it once, so a change takes
// effect on the next request, on every replica.
//
// v2 has no transactions, so each change takes effect by exactly one write. What is
// written before or after it only tidies records that give no right.
package accounts

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"time"

	v2 "go.etcd.io/etcd/client/v2"
)

const (
	root        = "/auth_proxy"
	usersDir    = root + "/local_users"
	grantsDir   = root + "/authorizations"
	settingsKey = root + "/ldap_configuration"
	signingKey  = root + "/token_signing_key"
	sealsKey    = root + "/token_signing_key_seals"
	// hiddenDir lists the users whose names begin with _, which v2 leaves out of listings.
	hiddenDir = root + "/hidden_users"

	storeTimeout = 5 * time.Second
)

var (
	// ErrOutage wraps every failure of the store itself.
	ErrOutage = errors.New("the data store is unavailable")
	// ErrUnconfirmed is an ErrOutage during a write, which the store may have made all the same.
	ErrUnconfirmed = fmt.Errorf("%w: it did not confirm the change, so it is unknown whether that was made", ErrOutage)
	// ErrNotFound is a user, grant or setting that does not exist.
	ErrNotFound = errors.New("not found")
	// errRaced means that another writer came first.
	errRaced = errors.New("it was changed meanwhile")
)

// RefusedError is a request that the contract answers with 400 and this text.
type RefusedError string

func (e RefusedError) Error() string { return string(e) }

// Store is the proxy's part of a v2 store.
type Store struct {
	keys    v2.KeysAPI
	keyring *Keyring
}

// NewStore calls nothing yet.
func NewStore(endpoint string, transport *http.Transport, keyring *Keyring) (*Store, error) {
	client, err := v2.New(v2.Config{Endpoints: []string{endpoint}, Transport: transport})
	if err != nil {
		return nil, err
	}
	return &Store{keys: v2.NewKeysAPI(client), keyring: keyring}, nil
}

// State is the store as of one read.
type State struct {
	store  *Store
	nodes  map[string]*v2.Node
	grants []Grant
}

// Read returns the present state.
func (s *Store) Read(ctx context.Context) (*State, error) {
	state := &State{store: s, nodes: map[string]*v2.Node{}}
	top, err := s.get(ctx, root)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return nil, err
	}
	state.add(top)
	return state, nil
}

func (s *State) add(node *v2.Node) {
	if node == nil {
		return
	}
	s.nodes[node.Key] = node
	if path.Dir(node.Key) == grantsDir {
		s.addGrant(node)
	}
	for _, child := range node.Nodes {
		s.add(child)
	}
}

func (s *Store) get(ctx context.Context, key string) (*v2.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	response, err := s.keys.Get(ctx, key, &v2.GetOptions{Quorum: true, Recursive: true, Sort: true})
	if err != nil {
		return nil, classify(err, ErrOutage)
	}
	return response.Node, nil
}

// replace writes a key only if it is still as it was read; absent, if was is nil.
func (s *Store) replace(ctx context.Context, key string, was *v2.Node, value string) error {
	options := &v2.SetOptions{PrevExist: v2.PrevNoExist}
	if was != nil {
		options = &v2.SetOptions{PrevIndex: was.ModifiedIndex}
	}
	if err := s.set(ctx, key, value, options); !errors.Is(err, ErrNotFound) {
		return err
	}
	return errRaced
}

func (s *Store) set(ctx context.Context, key, value string, options *v2.SetOptions) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	_, err := s.keys.Set(ctx, key, value, options)
	return classify(err, ErrUnconfirmed)
}

// remove counts a key that is gone already as removed.
func (s *Store) remove(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if _, err := s.keys.Delete(ctx, key, nil); !errors.Is(classify(err, ErrUnconfirmed), ErrNotFound) {
		return classify(err, ErrUnconfirmed)
	}
	return nil
}

// removeUnchanged removes a key only if it is still as it was read.
func (s *Store) removeUnchanged(ctx context.Context, was *v2.Node) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if _, err := s.keys.Delete(ctx, was.Key, &v2.DeleteOptions{PrevIndex: was.ModifiedIndex}); !errors.Is(classify(err, ErrUnconfirmed), ErrNotFound) {
		return classify(err, ErrUnconfirmed)
	}
	return nil
}

func classify(err, outage error) error {
	refusal, _ := errors.AsType[v2.Error](err)
	switch {
	case err == nil:
		return nil
	case refusal.Code == v2.ErrorCodeKeyNotFound:
		return ErrNotFound
	case refusal.Code == v2.ErrorCodeNodeExist || refusal.Code == v2.ErrorCodeTestFailed:
		return errRaced
	}
	return fmt.Errorf("%w: %w", outage, err)
}

// change runs edit on this state, and again on a new one if another writer came first.
func (s *State) change(ctx context.Context, edit func(*State) error) error {
	const attempts = 20
	state := s
	for range attempts {
		err := edit(state)
		if !errors.Is(err, errRaced) {
			return err
		}
		if state, err = s.store.Read(ctx); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: %w", ErrOutage, errRaced)
}
