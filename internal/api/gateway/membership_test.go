package gateway

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var (
	ours      = identity{ClusterID: "1", Lineage: "ours", Generation: 1}
	recovered = identity{ClusterID: "2", Lineage: "ours", Generation: 2}
	theirs    = identity{ClusterID: "3", Lineage: "theirs", Generation: 7}
)

// voters makes a voter of each letter.
func voters(i identity, letters string) membership {
	m := membership{identity: i}
	for letter := range strings.SplitSeq(letters, "") {
		m.Members = append(m.Members, member{Peer: letter, Client: letter, Voter: true})
	}
	return m
}

func says(host string, s authority, i identity, letters string) view {
	return view{host: host, name: "default", authority: s, membership: voters(i, letters)}
}

func TestConclude(t *testing.T) {
	abc := voters(ours, "abc")
	mixed := says("a", leading, ours, "abcd")
	mixed.Members[2].Client, mixed.Members[3].Voter, mixed.unready = "", false, []string{"b", "c"}

	for _, c := range []struct {
		about string
		known membership
		name  string
		views []view
		want  string // the backends, ready ones in capitals
	}{
		{"silence changes nothing", abc, "", nil, "abc"},
		{"first sight goes to the larger party", membership{}, "", []view{says("a", leading, theirs, "a"), says("b", leading, ours, "bc"), says("c", inQuorum, ours, "bc")}, "BC"},
		{"another name is never followed", membership{}, "prod", []view{says("a", leading, ours, "a")}, ""},
		{"learners get nothing, and silent voters stay", abc, "", []view{mixed, says("b", inQuorum, ours, "abc")}, "Abc"},
		{"the leader removes a member", abc, "", []view{says("a", inQuorum, ours, "abc"), says("b", leading, ours, "ab")}, "AB"},
		{"a host without quorum removes none", abc, "", []view{says("a", cutOff, ours, "ad")}, "abcd"},
		{"a stray loses its clients", abc, "", []view{says("a", leading, theirs, "a")}, "bc"},
		{"a cluster rebuilt on most hosts is followed", abc, "", []view{says("a", leading, theirs, "ab"), says("b", inQuorum, theirs, "ab")}, "AB"},
		{"but not while ours answers", abc, "", []view{says("a", leading, theirs, "ab"), says("b", inQuorum, theirs, "ab"), says("c", cutOff, ours, "abc")}, "c"},
		{"a recovery is followed", abc, "", []view{says("a", leading, ours, "abc"), says("c", inQuorum, recovered, "c")}, "C"},
		{"and never undone", voters(recovered, "c"), "", []view{says("a", leading, ours, "abc")}, "c"},
		{"an adoption is followed", voters(identity{ClusterID: "1"}, "abc"), "", []view{says("a", leading, ours, "ab")}, "Ab"},
	} {
		got := ""
		for _, b := range conclude(c.known, c.name, c.views, 3).backends {
			if b.Ready {
				b.Address = strings.ToUpper(b.Address)
			}
			got += b.Address
		}
		if got != c.want {
			t.Errorf("%s: backends %q, want %q", c.about, got, c.want)
		}
	}
}

func TestClientAddress(t *testing.T) {
	for urls, want := range map[string]string{
		"http://127.0.0.1:1,https://a.example:2": "a.example:2",
		"http://localhost:1":                     "10.0.0.1:1",
		"http://[::]:1":                          "10.0.0.1:1",
		"unix://socket:1":                        "",
	} {
		if got := clientAddress("10.0.0.1:2380", strings.Split(urls, ",")); got != want {
			t.Errorf("%s: got %q, want %q", urls, got, want)
		}
	}
}

func TestNeverDialsItself(t *testing.T) {
	g, err := Listen([]string{anyPort}, quiet)
	must(t, err)
	defer func() { must(t, g.Close()) }()
	own := g.Addresses()[0]
	_, port, _ := net.SplitHostPort(own)
	dialer := net.Dialer{Control: g.refuseSelf}
	for _, address := range []string{own, "localhost:" + port} {
		if _, err := dialer.Dial("tcp4", address); err == nil || !strings.Contains(err.Error(), "own address") {
			t.Errorf("dialling %s: %v", address, err)
		}
	}
	must(t, g.refuseSelf("tcp", "127.0.0.2:"+port, nil))
}

func TestMemory(t *testing.T) {
	dir, want := t.TempDir(), voters(ours, "abc")
	must(t, remember(dir, "prod", want))
	if got, err := recall(dir, "prod"); err != nil || !got.equal(want) {
		t.Errorf("recalled %v, %v", got, err)
	}
	if got, err := recall(dir, "test"); err != nil || len(got.Members) > 0 {
		t.Errorf("recalled %v, %v for another cluster", got, err)
	}
	must(t, os.WriteFile(filepath.Join(dir, memoryFile), []byte(`{"version":2,"members":7}`), 0o600))
	if _, err := recall(dir, ""); !errors.Is(err, errNewer) {
		t.Errorf("a newer file gave %v", err)
	}

	must(t, os.Mkdir(filepath.Join(dir, "proxy"), 0o700))
	must(t, os.WriteFile(filepath.Join(dir, "proxy", "cluster"), []byte(`{"PeerURLs":["http://10.0.0.1:6667"]}`), 0o600))
	if got := recallStock(dir); len(got) != 1 || !slices.Equal(got, hostsOf([]string{"http://10.0.0.1:6667"})) {
		t.Errorf("stock etcd's peers are %v", got)
	}
}

const rememberedByVersion1 = `{"version":1,"cluster":"prod","cluster_id":"1","lineage":"ours","generation":1,"members":[{"peer":"a","client":"a","voter":true}]}`

func TestVersion1IsStillRecalled(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, memoryFile), []byte(rememberedByVersion1), 0o600))
	if got, err := recall(dir, "prod"); err != nil || !got.equal(voters(ours, "a")) {
		t.Errorf("recalled %v, %v", got, err)
	}
}

func FuzzMemory(f *testing.F) {
	f.Add([]byte(rememberedByVersion1))
	f.Fuzz(func(t *testing.T, text []byte) {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, memoryFile), text, 0o600))
		if got, err := recall(dir, ""); err != nil && len(got.Members) > 0 {
			t.Errorf("recalled %v, despite: %v", got, err)
		}
	})
}
