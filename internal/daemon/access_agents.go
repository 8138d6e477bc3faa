package daemon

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

	"github.com/autoetcd/autoetcd/internal/etcd/engine"
	"github.com/autoetcd/autoetcd/internal/model"
)

// Without peer certificates, an agent is known only by its address, and a request
// can claim any. So each request carries a token that differs for each receiver,
// and the receiver asks the agent at the claimed address whether it is that agent's.

const (
	// callerHeader carries an agent's address and its token, with a space between.
	callerHeader = "Autoetcd-Caller"
	vouchPath    = "/autoetcd/v1/vouch"
	// vouchTimeout leaves time to answer an exchange after calling back.
	vouchTimeout = callTimeout / 2
	// vouchedFor is how long an answer is remembered.
	vouchedFor = time.Minute
)

// vouchRequest asks whether Token is the one that an agent sends to Receiver.
// Without a token, it asks for dataProof.
type vouchRequest struct {
	Receiver string `json:"receiver,omitempty"`
	Token    string `json:"token,omitempty"`
}

// vouched remembers the claims that have been confirmed lately.
type vouched struct {
	mu sync.Mutex
	at map[string]time.Time
}

func (v *vouched) check(claim string, confirm func() bool) bool {
	v.mu.Lock()
	at, known := v.at[claim]
	v.mu.Unlock()
	if known && time.Since(at) < vouchedFor {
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

func (d *Daemon) vouch(ctx context.Context, request vouchRequest) (string, error) {
	if request.Token == "" {
		return d.dataProof(ctx, d.config.Address)
	}
	if !hmac.Equal([]byte(request.Token), []byte(sign(d.client.secret, request.Receiver))) {
		return "", errors.New("that request was not this agent's")
	}
	return "", nil
}

// dataProof is what only a host with this cluster's data can say of its own
// address. Its key is root's password hash, whose random salt keeps it from being guessed.
func (d *Daemon) dataProof(ctx context.Context, address string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, vouchTimeout)
	defer cancel()
	admins, err := d.admins(ctx)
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
func (d *Daemon) comesFrom(r *http.Request, address string) bool {
	claimed, token := callerOf(r)
	return claimed == address && token != "" && d.client.vouched.check("token "+address+" "+token, func() bool {
		ctx, cancel := context.WithTimeout(r.Context(), vouchTimeout)
		defer cancel()
		_, err := call[string](ctx, d.client, address, vouchPath, vouchRequest{Receiver: d.config.Address, Token: token})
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
		for _, seat := range self.Promise.Bootstrap.Participants {
			add(seat.Address)
		}
	}
	return listed
}

// screening reports whether auth is on here or at a listed host, and who is listed.
func (d *Daemon) screening() (listed map[string]bool, auth bool) {
	self := d.agent.Report()
	peers, _ := d.agent.Peers()
	listed = listedHosts(&self, peers)
	return listed, self.Auth || slices.ContainsFunc(peers, func(p model.Peer) bool {
		return listed[p.Address] && p.Report != nil && p.Report.Auth
	})
}

// admitsAgent passes anyone while this host's cluster has auth off. With auth on, a
// listed address stands in for a peer's certificate, where those are not required.
func (d *Daemon) admitsAgent(r *http.Request) bool {
	listed, auth := d.screening()
	if !auth {
		return d.agent.Report().Running
	}
	address, _ := callerOf(r)
	return !peerCertsRequired(d.config) && listed[address] && d.comesFrom(r, address)
}

// believes reports whether a message that was sent here may be taken in. A report
// can carry an order, retire a member or win a seat, so it needs an agent's standing.
func (d *Daemon) believes(r *http.Request, theirs *model.Report) bool {
	listed, auth := d.screening()
	switch {
	case !auth || d.checkPeerCertificate(r) == nil:
		return true
	case peerCertsRequired(d.config):
		return false
	}
	return (listed[theirs.Address] || d.hasMovedTo(r.Context(), theirs.Address, theirs)) && d.comesFrom(r, theirs.Address)
}

// screenReply is believes for the answer to a call, whose address is certain.
func (d *Daemon) screenReply(ctx context.Context, address string, theirs *model.Report) error {
	if peerCertsRequired(d.config) {
		return nil
	}
	if listed, auth := d.screening(); auth && !listed[address] && !d.hasMovedTo(ctx, address, theirs) {
		return errors.New("etcd's auth is on, and no member lists it; add it to a member's roster")
	}
	return nil
}

// hasMovedTo reports whether a member's disk is now at an address that nobody lists yet.
func (d *Daemon) hasMovedTo(ctx context.Context, address string, theirs *model.Report) bool {
	if theirs.Address != address || !theirs.HoldsData() || theirs.Generation.ClusterID == 0 {
		return false
	}
	return d.client.vouched.check("data "+address, func() bool {
		ctx, cancel := context.WithTimeout(ctx, vouchTimeout)
		defer cancel()
		want, err := d.dataProof(ctx, address)
		if err != nil {
			return false
		}
		got, err := call[string](ctx, d.client, address, vouchPath, vouchRequest{})
		return err == nil && hmac.Equal([]byte(got), []byte(want))
	})
}

// checkCopier passes a member that needs the data to start, and an administrator.
func (d *Daemon) checkCopier(r *http.Request, e *engine.Engine) error {
	if !e.AuthEnabled() {
		return nil
	}
	address, _ := callerOf(r)
	if address == "" || peerCertsRequired(d.config) || d.checkPeerCertificate(r) == nil {
		return d.checkRoot(r)
	}
	var why string
	switch {
	// A member publishes its client URLs when it first starts.
	case !slices.ContainsFunc(e.View().Members, func(m model.Member) bool { return m.Address == address && len(e.ClientURLs(m.ID)) == 0 }):
		why = fmt.Sprintf("the membership has no unstarted member at %.80q", address)
	case !d.comesFrom(r, address):
		why = fmt.Sprintf("the agent at %s does not confirm the request; let the members reach its peer port", address)
	default:
		return nil
	}
	return &Refusal{http.StatusForbidden, "etcd's auth is on and peers have no certificates, so only a joining member gets a copy, but " + why}
}
