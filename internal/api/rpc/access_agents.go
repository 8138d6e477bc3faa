package rpc

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

// Without peer certificates, an agent is known only by its address, and a request
// can claim any. So each request carries a token that differs for each receiver,
// and the receiver asks the agent at the claimed address whether it is that agent's.

const (
	// callerHeader carries an agent's address and its token, with a space between.
	callerHeader = "Autoetcd-Caller"
	confirmPath  = "/autoetcd/v1/confirm"
	// confirmTimeout leaves time to answer an exchange after calling back.
	confirmTimeout = CallTimeout / 2
	// confirmedFor is how long an answer is remembered.
	confirmedFor = time.Minute
)

// confirmRequest asks whether Token is the one that an agent sends to Receiver.
// Without a token, it asks for dataProof.
type confirmRequest struct {
	Receiver string `json:"receiver,omitempty"`
	Token    string `json:"token,omitempty"`
}

// confirmed remembers the claims that have been confirmed lately.
type confirmed struct {
	mu sync.Mutex
	at map[string]time.Time
}

func (v *confirmed) check(claim string, confirm func() bool) bool {
	v.mu.Lock()
	at, known := v.at[claim]
	v.mu.Unlock()
	if known && time.Since(at) < confirmedFor {
		return true
	}
	if !confirm() {
		return false
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.at == nil || len(v.at) >= 4*model.MaxHosts {
		v.at = map[string]time.Time{}
	}
	v.at[claim] = time.Now()
	return true
}

func sign(key []byte, address string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(address))
	return hex.EncodeToString(mac.Sum(nil))
}

func (s *Server) confirm(ctx context.Context, request confirmRequest) (string, error) {
	if request.Token == "" {
		return s.dataProof(ctx, s.config.Address)
	}
	if !hmac.Equal([]byte(request.Token), []byte(sign(s.client.secret, request.Receiver))) {
		return "", errors.New("that request was not this agent's")
	}
	return "", nil
}

// dataProof is what only a host with this cluster's data can say of its own
// address. Its key is root's password hash, whose random salt keeps it from being guessed.
func (s *Server) dataProof(ctx context.Context, address string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	admins, err := s.admins(ctx)
	if err != nil || len(admins.Hashes["root"]) == 0 {
		return "", errors.New("it cannot prove that it holds the cluster's data")
	}
	return sign(admins.Hashes["root"], address), nil
}

func callerOf(r *http.Request) (address, token string) {
	address, token, _ = strings.Cut(r.Header.Get(callerHeader), " ")
	return address, token
}

// comesFrom reports whether the agent at an address sent the request.
func (s *Server) comesFrom(r *http.Request, address string) bool {
	claimed, token := callerOf(r)
	return claimed == address && token != "" && s.client.confirmed.check("token "+address+" "+token, func() bool {
		ctx, cancel := context.WithTimeout(r.Context(), confirmTimeout)
		defer cancel()
		_, err := call[string](ctx, s.client, address, confirmPath, confirmRequest{Receiver: s.config.Address, Token: token})
		return err == nil
	})
}

// listedHosts returns the addresses in this host's roster, membership and
// promise, and those that a listed host with data lists in turn.
func listedHosts(self *model.Report, peers []model.Peer) map[string]bool {
	listed := map[string]bool{}
	var add func(address string)
	addListsOf := func(r *model.Report) {
		for _, address := range r.Roster {
			add(address)
		}
		for _, m := range r.Members {
			add(m.Address)
		}
	}
	add = func(address string) {
		if listed[address] {
			return
		}
		listed[address] = true
		if i := slices.IndexFunc(peers, func(p model.Peer) bool { return p.Address == address }); i >= 0 {
			if r := peers[i].Report; r != nil && r.HoldsData() {
				addListsOf(r)
			}
		}
	}
	addListsOf(self)
	if self.Promise != nil {
		for _, participant := range self.Promise.Bootstrap.Participants {
			add(participant.Address)
		}
	}
	return listed
}

// authScope reports whether auth is on here or at a listed host, and who is listed.
func (s *Server) authScope() (listed map[string]bool, auth bool) {
	self := s.agent.Report()
	peers, _ := s.agent.Peers()
	listed = listedHosts(&self, peers)
	return listed, self.Auth || slices.ContainsFunc(peers, func(p model.Peer) bool {
		return listed[p.Address] && p.Report != nil && p.Report.Auth
	})
}

// admitsAgent passes anyone while this host's cluster has auth off. With auth on, a
// listed address stands in for a peer's certificate, where those are not required.
func (s *Server) admitsAgent(r *http.Request) bool {
	listed, auth := s.authScope()
	if !auth {
		return s.agent.Report().Running
	}
	address, _ := callerOf(r)
	return !s.config.PeerCertsRequired() && listed[address] && s.comesFrom(r, address)
}

// trustsMessage reports whether a message that was sent here may be taken in. A report
// can carry a recovery request, or get a member removed or added, so it must come from an agent.
func (s *Server) trustsMessage(r *http.Request, theirs *model.Report) bool {
	listed, auth := s.authScope()
	switch {
	case !auth || s.checkPeerCertificate(r) == nil:
		return true
	case s.config.PeerCertsRequired():
		return false
	}
	return (listed[theirs.Address] || s.hasMovedTo(r.Context(), theirs.Address, theirs)) && s.comesFrom(r, theirs.Address)
}

// checkReply is trustsMessage for the answer to a call, whose address is certain.
func (s *Server) checkReply(ctx context.Context, address string, theirs *model.Report) error {
	if s.config.PeerCertsRequired() {
		return nil
	}
	if listed, auth := s.authScope(); auth && !listed[address] && !s.hasMovedTo(ctx, address, theirs) {
		return errors.New("etcd's auth is on, and no member lists it; add it to a member's roster")
	}
	return nil
}

// hasMovedTo reports whether a member's disk is now at an address that nobody lists yet.
func (s *Server) hasMovedTo(ctx context.Context, address string, theirs *model.Report) bool {
	if theirs.Address != address || !theirs.HoldsData() || theirs.Generation.ClusterID == 0 {
		return false
	}
	return s.client.confirmed.check("data "+address, func() bool {
		ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
		defer cancel()
		want, err := s.dataProof(ctx, address)
		if err != nil {
			return false
		}
		got, err := call[string](ctx, s.client, address, confirmPath, confirmRequest{})
		return err == nil && hmac.Equal([]byte(got), []byte(want))
	})
}

// checkCopier passes a member that needs the data to start, and an administrator.
func (s *Server) checkCopier(r *http.Request, e Etcd) error {
	if !e.AuthEnabled() {
		return nil
	}
	address, _ := callerOf(r)
	if address == "" || s.config.PeerCertsRequired() || s.checkPeerCertificate(r) == nil {
		return s.checkRoot(r)
	}
	var why string
	switch {
	// A member publishes its client URLs when it first starts.
	case !slices.ContainsFunc(e.View().Members, func(m model.Member) bool { return m.Address == address && len(e.ClientURLs(m.ID)) == 0 }):
		why = fmt.Sprintf("the membership has no unstarted member at %.80q", address)
	case !s.comesFrom(r, address):
		why = fmt.Sprintf("the agent at %s does not confirm the request; let the members reach its peer port", address)
	default:
		return nil
	}
	return &Refusal{http.StatusForbidden, "etcd's auth is on and peers have no certificates, so only a joining member gets a copy, but " + why}
}
