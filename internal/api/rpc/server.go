package rpc

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/config"
	"github.com/autoetcd/autoetcd/internal/model"
)

// Agent is the part of this host's agent that the routes use.
type Agent interface {
	Report() model.Report
	Peers() (peers []model.Peer, calledAll bool)
	Message() model.Message
	Hear(theirs *model.Message)
	AwaitLinksToExpire(ctx context.Context)
	Preview(ctx context.Context, command model.Command) (model.Preview, error)
	FindRetiree(ctx context.Context, target string) (model.Member, error)
	Retire(ctx context.Context, m model.Member) error
	Pause(ctx context.Context, length time.Duration) (model.PauseOutcome, error)
}

// Host is all else that the routes use.
type Host interface {
	// Starting means that the agent does not run yet, for lack of certificates.
	Starting() bool
	Status(ctx context.Context) status.Status
	// Etcd is nil unless that cluster is running here.
	Etcd(cluster model.ID) Etcd
	// Admins and Inventory ask the running etcd or, failing that, the database at rest.
	Admins() (Admins, error)
	Inventory() (any, error)
	// ReceiveUpload stores the snapshot that a request to restore will use, and returns its SHA-256.
	ReceiveUpload(snapshot io.Reader) (string, error)
	CarryOut(ctx context.Context, request model.Request) (model.Outcome, error)
	BackupNow(ctx context.Context, forwarded bool) (revision int64, err error)
	Usage(ctx context.Context, query model.UsageQuery) (model.Usage, error)
	ListAside() []Aside
	DeleteAside(name string) error
}

// Etcd is the running etcd.
type Etcd interface {
	View() model.View
	AuthEnabled() bool
	ClientURLs(id model.ID) []string
	WriteSnapshot(w io.Writer) error
	HoldRequests(ctx context.Context)
}

// Server answers other agents and admin commands.
type Server struct {
	config *config.Member
	agent  Agent
	host   Host
	// checkSANs is etcd's check that a peer's certificate names the address that it is used from.
	checkSANs func(*http.Request) error
	policy    func(transport.TLSInfo) transport.TLSInfo
	client    *Client
	guesses   guesses
}

// NewServer returns a server whose Handler may be used once Connect has been called.
func NewServer(cfg *config.Member, agent Agent, host Host, checkSANs func(*http.Request) error) *Server {
	return &Server{config: cfg, agent: agent, host: host, checkSANs: checkSANs}
}

// Connect returns the client with which this host calls the others. The server
// uses it too, and confirms to them that its requests are this host's.
// policy adds the allowed TLS versions and cipher suites to a port's files.
func (s *Server) Connect(policy func(transport.TLSInfo) transport.TLSInfo) *Client {
	s.policy, s.client = policy, newClient(s.config.Cluster, s.dialPeer)
	s.client.address, s.client.secret, s.client.checkReply = s.config.Address, []byte(rand.Text()), s.checkReply
	return s.client
}

// Handler has every route, each behind the check of who may use it.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	post := func(path string, handler http.Handler) { mux.Handle("POST "+path, handler) }
	// Status is how an admin command learns the cluster's name, so that is not checked.
	mux.HandleFunc(statusPath, s.sendStatus)

	// These three check the caller themselves.
	post(exchangePath, accept(s, s.exchange))
	post(confirmPath, answer(s, s.confirm))
	post(snapshotPath, accept(s, s.sendSnapshot))

	post(loginPath, s.forAgents(accept(s, s.checkLogin)))
	post(holdPath, s.forAgents(answer(s, s.holdRequests)))
	post(backupPath, s.forAgents(answer(s, func(ctx context.Context, request backupRequest) (int64, error) {
		return s.host.BackupNow(ctx, request.Forwarded)
	})))

	post(retirePath, s.forRoot(answer(s, s.retire)))
	post(pausePath, s.forRoot(answer(s, func(ctx context.Context, length time.Duration) (model.PauseOutcome, error) {
		return s.agent.Pause(ctx, length)
	})))
	post(usagePath, s.forRoot(answer(s, s.host.Usage)))
	post(previewPath, s.forRoot(answer(s, s.preview)))
	post(requestPath, s.forRoot(answer(s, s.host.CarryOut)))
	post(uploadPath, s.forRoot(http.HandlerFunc(s.receiveUpload)))
	post(inventoryPath, s.forRoot(answer(s, func(context.Context, struct{}) (any, error) { return s.host.Inventory() })))
	post(listAsidePath, s.forRoot(answer(s, func(context.Context, struct{}) ([]Aside, error) { return s.host.ListAside(), nil })))
	post(deleteAsidePath, s.forRoot(answer(s, func(_ context.Context, name string) (struct{}, error) {
		return struct{}{}, s.host.DeleteAside(name)
	})))

	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "this autoetcd speaks version 1 of the agent protocol and has no such request", http.StatusNotFound)
	})
	return mux
}

// needsTLS has the words of net/http's answer to the same mistake.
const needsTLS = "HTTP request to an HTTPS server"

// WithoutTLS answers what needs no certificate, also before this host has one.
func (s *Server) WithoutTLS() http.Handler { return http.HandlerFunc(s.withoutTLS) }

func (s *Server) withoutTLS(w http.ResponseWriter, r *http.Request) {
	switch {
	// The default status port would tell anyone the same.
	case r.URL.Path == statusPath && s.config.DefaultStatus:
		s.sendStatus(w, r)
	case r.URL.Path == hasClusterPath && s.config.KubeCASecret != "":
		reply(w, s.host.Status(r.Context()).Lineage != "", nil)
	case s.host.Starting():
		http.Error(w, "it has no usable certificates yet; read its log", http.StatusServiceUnavailable)
	default:
		http.Error(w, "this was an "+needsTLS, http.StatusBadRequest)
	}
}

// exchange answers anyone, as the status port does, so that a host which is not let in can say why.
func (s *Server) exchange(w http.ResponseWriter, r *http.Request, theirs model.Message) {
	if s.trustsMessage(r, &theirs.Report) {
		s.agent.Hear(&theirs)
	}
	reply(w, s.agent.Message(), nil)
}

func (s *Server) sendSnapshot(w http.ResponseWriter, r *http.Request, clusterID model.ID) {
	e := s.host.Etcd(clusterID)
	if e == nil {
		refuse(w, errors.New("it is not running that cluster"))
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), checkTimeout)
	defer cancel()
	if err := s.checkCopier(r.WithContext(ctx), e); err != nil {
		refuse(w, err)
		return
	}
	if err := e.WriteSnapshot(stallWriter{w}); err != nil {
		panic(http.ErrAbortHandler)
	}
}

func (s *Server) preview(ctx context.Context, command model.Command) (model.Preview, error) {
	s.agent.AwaitLinksToExpire(ctx)
	return s.agent.Preview(ctx, command)
}

func (s *Server) retire(ctx context.Context, request retirement) (model.Member, error) {
	member, err := s.agent.FindRetiree(ctx, request.Target)
	if err != nil || !request.Confirm {
		return member, err
	}
	return member, s.agent.Retire(ctx, member)
}

func (s *Server) sendStatus(w http.ResponseWriter, r *http.Request) {
	reply(w, s.host.Status(r.Context()), nil)
}

func (s *Server) holdRequests(ctx context.Context, clusterID model.ID) (struct{}, error) {
	if e := s.host.Etcd(clusterID); e != nil {
		e.HoldRequests(ctx)
	}
	return struct{}{}, nil
}

func (s *Server) receiveUpload(w http.ResponseWriter, r *http.Request) {
	sum, err := s.host.ReceiveUpload(stallReader{http.MaxBytesReader(w, r.Body, maxUpload), http.NewResponseController(w)})
	reply(stallWriter{w}, sum, err)
}
