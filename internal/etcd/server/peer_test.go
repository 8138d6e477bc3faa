package server

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"go.etcd.io/etcd/server/v3/etcdserver/api/rafthttp"
)

func TestThePeerPortOutlivesEtcd(t *testing.T) {
	t.Parallel()
	m := newMember(t).listen(Agents{Handler: hello})
	client, base := web(t, nil, true, false), "http://"+m.peer
	for round := range 3 {
		ask(client, base+AgentPrefix+"x", "").want(t, http.StatusOK, "hello")
		for _, path := range []string{"/raft", "/raft/stream/message/1", "/raft/snapshot", "/members", "/version"} {
			if got := ask(client, base+path, "").want(t, http.StatusServiceUnavailable, "not running"); got.header.Get(StoppedHeader) == "" {
				t.Errorf("%s lacks %s", path, StoppedHeader)
			}
		}
		m.start().ready()
		if _, err := m.ports.Start(*m.config); !errors.Is(err, errRunning) {
			t.Fatalf("a second start: %v", err)
		}
		ask(client, base+AgentPrefix+"x", "").want(t, http.StatusOK, "hello")
		ask(client, base+"/members", "").want(t, http.StatusOK, m.peer)
		if put := must(connect(t, m.client, nil).Put(bounded(t), "k", "v")); put.Header.Revision != int64(round+2) {
			t.Fatalf("round %d wrote revision %d", round, put.Header.Revision)
		}
		m.etcd.Stop(100 * time.Millisecond)
	}
}

func TestRaftRunsOverTLSAndAStoppedHostLearnsWhoCountsOnIt(t *testing.T) {
	t.Parallel()
	ca, a, b := newAuthority(t), newMember(t), newMember(t)
	for i, m := range []*member{a, b} {
		m.schemes("http", "https")
		m.config.Name, m.config.PeerTLSInfo = strconv.Itoa(i), ca.issue("peer", "127.0.0.1")
		m.config.InitialCluster = "0=https://" + a.peer + ",1=https://" + b.peer
	}
	b.listen(Agents{Handler: hello})
	if callers := b.ports.RaftCallers(time.Time{}); len(callers) > 0 {
		t.Fatalf("callers before any etcd ran: %v", callers)
	}
	a.start()
	await(t, "the other member has called", func() bool { return len(b.ports.RaftCallers(time.Time{})) > 0 })
	got := b.ports.RaftCallers(time.Time{})[0]
	if got.ClusterID != uint64(a.etcd.Server.Cluster().ID()) || got.MemberID != uint64(a.etcd.Server.MemberID()) ||
		!slices.Equal(got.PeerURLs, []string{"https://" + a.peer}) {
		t.Fatalf("the caller is %+v", got)
	}
	if callers := b.ports.RaftCallers(time.Now().Add(time.Hour)); len(callers) > 0 {
		t.Fatalf("old callers count as recent: %v", callers)
	}

	// This client connects before there is a quorum, and is served once there is one.
	early := must(net.Dial("tcp", a.client))
	defer early.Close()
	must(io.WriteString(early, "GET /version HTTP/1.0\r\n\r\n"))
	b.start().ready()
	a.ready()
	if reply := must(io.ReadAll(early)); !slices.Equal(reply[:12], []byte("HTTP/1.0 200")) {
		t.Fatalf("the early client got %q", reply)
	}
}

func TestTheTLSChecksOfThePeerPort(t *testing.T) {
	t.Parallel()
	ca, m := newAuthority(t), newMember(t)
	revoked := ca.issue("peer", "127.0.0.1")
	m.schemes("http", "https")
	m.config.PeerTLSInfo = ca.issue("peer", "127.0.0.1")
	m.config.PeerTLSInfo.AllowedCNs, m.config.PeerTLSInfo.CRLFile = []string{"peer"}, ca.revoke(revoked)
	m.start()
	base, good := "https://"+m.peer, ca.caller("peer")
	foreign := newAuthority(t).caller("peer")
	foreign.RootCAs = good.RootCAs

	ask(web(t, good, true, true), base+"/members", "").want(t, http.StatusOK, m.peer)
	ask(web(t, good, true, true), base+AgentPrefix, "").want(t, http.StatusOK, "hello")
	for _, path := range []string{"/members", "/raft", AgentPrefix} {
		ask(web(t, nil, true, false), "http://"+m.peer+path, "").want(t, http.StatusBadRequest, needsTLS)
	}
	for name, config := range map[string]*tls.Config{
		"no certificate": {RootCAs: good.RootCAs}, "another CA": foreign,
		"another CN": ca.caller("other"), "revoked": must(revoked.ClientConfig()),
	} {
		for _, path := range []string{"/members", AgentPrefix} {
			if got := ask(web(t, config, true, false), base+path, ""); got.err == nil {
				t.Errorf("%s: %s answered %d", name, path, got.code)
			}
		}
	}
	elsewhere := web(t, must(ca.issue("peer", "127.9.9.9").ClientConfig()), true, false)
	ask(elsewhere, base+AgentPrefix, "").want(t, http.StatusOK, "none of its SANs names 127.0.0.1")
	if got := ask(elsewhere, base+"/members", ""); got.err == nil {
		t.Errorf("etcd answered %d to a certificate for another address", got.code)
	}
	if m.log.FilterMessage("rejected connection on peer endpoint").Len() == 0 {
		t.Error("no rejection was logged")
	}
}

func TestThePeerPortFollowsItsCAFileButKeepsTheCAsOfARunningEtcd(t *testing.T) {
	t.Parallel()
	old, next, m := newAuthority(t), newAuthority(t), newMember(t)
	m.schemes("http", "https")
	m.config.PeerTLSInfo = old.issue("peer", "127.0.0.1")
	m.start()
	oldCaller, nextCaller := old.caller("peer"), next.caller("peer")
	nextCaller.RootCAs = oldCaller.RootCAs
	admits := func(config *tls.Config) bool {
		return ask(web(t, config, true, false), "https://"+m.peer+AgentPrefix, "").err == nil
	}
	check(t, os.Remove(m.config.PeerTLSInfo.TrustedCAFile))
	if !admits(oldCaller) || admits(nextCaller) {
		t.Error("with the file gone, it does not trust just what etcd started with")
	}
	old.write("ca", "CERTIFICATE", next.cert.Raw)
	if !admits(oldCaller) || !admits(nextCaller) {
		t.Error("while etcd runs, it does not trust both")
	}
	m.etcd.Stop(0)
	if admits(oldCaller) || !admits(nextCaller) {
		t.Error("with etcd stopped, it does not trust just the file")
	}
}

func TestAPlainPeerPortServesAgentsOverTLSAlone(t *testing.T) {
	t.Parallel()
	ca, m := newAuthority(t), newMember(t)
	m.listen(Agents{Handler: hello, TLS: must(ca.issue("member", "127.0.0.1").ServerConfig())}).start()
	plain, secure := web(t, nil, true, false), web(t, ca.caller("root"), true, false)
	ask(plain, "http://"+m.peer+"/members", "").want(t, http.StatusOK, m.peer)
	ask(plain, "http://"+m.peer+AgentPrefix, "").want(t, http.StatusBadRequest, needsTLS)
	ask(secure, "https://"+m.peer+AgentPrefix, "").want(t, http.StatusOK, "hello")
	ask(secure, "https://"+m.peer+"/members", "").want(t, http.StatusBadRequest, "http, not https")
}

func TestOnlyEtcdsConnectionsHaveRaftsTimeouts(t *testing.T) {
	t.Parallel()
	entered, release := make(chan struct{}), make(chan struct{})
	m := newMember(t).listen(Agents{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == AgentPrefix+"slow" {
			close(entered)
			select {
			case <-release:
			case <-r.Context().Done():
				return
			}
		}
		hello(w, r)
	})}).start()
	base, idle, slow := "http://"+m.peer, web(t, nil, true, false), web(t, nil, true, false)
	ask(idle, base+AgentPrefix, "").want(t, http.StatusOK, "hello")
	// The slow request follows one for etcd on the same connection.
	ask(slow, base+"/version", "").want(t, http.StatusOK, "etcdserver")
	done := make(chan answer)
	go func() { done <- ask(slow, base+AgentPrefix+"slow", "x") }()
	<-entered

	began, raft := time.Now(), must(net.Dial("tcp", m.peer))
	defer raft.Close()
	must(io.WriteString(raft, "GET /version HTTP/1.1\r\nHost: x\r\n\r\n"))
	must(io.ReadAll(raft))
	if lasted := time.Since(began); lasted < rafthttp.ConnReadTimeout || lasted >= agentTimeout {
		t.Errorf("etcd's idle connection lasted %v", lasted)
	}

	m.etcd.Stop(0)
	close(release)
	(<-done).want(t, http.StatusOK, "hello")
	var reused bool
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { reused = info.Reused }})
	response, err := idle.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, base+AgentPrefix, nil)))
	check(t, err)
	check(t, response.Body.Close())
	if !reused {
		t.Error("the agent's idle connection was closed")
	}
}

func TestASilentConnectionEndsWithEtcd(t *testing.T) {
	t.Parallel()
	m := newMember(t).start().ready()
	silent, began := must(net.Dial("tcp", m.peer)), time.Now()
	defer silent.Close()
	ask(web(t, nil, true, false), "http://"+m.peer+"/version", "").want(t, http.StatusOK, "etcdserver")
	m.etcd.Server.HardStop() // as when it learns of its removal
	must(io.ReadAll(silent))
	if lasted := time.Since(began); lasted >= peerHeaderTimeout {
		t.Errorf("it lasted %v", lasted)
	}
}

func TestThePeerPortAnswersBeforeItHasCertificates(t *testing.T) {
	t.Parallel()
	m := newMember(t)
	m.schemes("http", "https")
	ports := must(Listen(m.config))
	defer ports.Close()
	ports.ServePeers(refusePlain)
	ask(web(t, nil, true, false), "http://"+m.peer+AgentPrefix, "").want(t, http.StatusBadRequest, needsTLS)
	if got := ask(web(t, newAuthority(t).caller("peer"), true, false), "https://"+m.peer+AgentPrefix, ""); got.err == nil {
		t.Errorf("TLS got %d", got.code)
	}
}

func TestASANMustNameTheSource(t *testing.T) {
	for name, test := range map[string]struct {
		certificate x509.Certificate
		passes      bool
	}{
		"no SANs":    {x509.Certificate{}, true},
		"its IP":     {x509.Certificate{IPAddresses: []net.IP{{127, 0, 0, 1}}}, true},
		"another IP": {x509.Certificate{IPAddresses: []net.IP{{127, 0, 0, 9}}}, false},
		"its name":   {x509.Certificate{IPAddresses: []net.IP{{127, 0, 0, 9}}, DNSNames: []string{"localhost"}}, true},
	} {
		if err := checkSANs(t.Context(), &test.certificate, netip.MustParseAddr("127.0.0.1")); (err == nil) != test.passes {
			t.Errorf("%s: %v", name, err)
		}
	}
	if !coversName("*.etcd.svc", "d.b.etcd.svc.") || coversName("*.etcd.svc", "d.not-etcd.svc.") {
		t.Error("a wildcard covers the wrong names")
	}
}

func FuzzRaftCallers(f *testing.F) {
	f.Add("1f", "2e", "http://a:2380,https://b:2380")
	f.Add("0", "", ",")
	var callers raftCallers
	f.Fuzz(func(t *testing.T, cluster, member, peers string) {
		request := must(http.NewRequest(http.MethodGet, "/raft", nil))
		request.Header = http.Header{"X-Etcd-Cluster-Id": {cluster}, "X-Server-From": {member}, "X-Peerurls": {peers}}
		callers.note(request, time.Now())
		all := callers.since(time.Time{})
		if len(all) > maxRaftCallers || slices.ContainsFunc(all, func(c RaftCaller) bool { return c.ClusterID == 0 }) {
			t.Fatalf("it remembers %v", all)
		}
	})
}
