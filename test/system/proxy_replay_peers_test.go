//go:build system && linux

package system

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	ber "github.com/go-asn1-ber/asn1-ber"
	"github.com/go-ldap/ldap/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

// netmasterCall is what the proxy asked netmaster, and what it got.
type netmasterCall struct {
	Method, Path string
	Status       int
	Reply        string `json:"response_body"`
	body         string
}

// recordedNetmaster answers from a script, and notes what it is asked.
type recordedNetmaster struct {
	*httptest.Server
	mu            sync.Mutex
	script, asked []netmasterCall
}

func startRecordedNetmaster(t *testing.T, version netmasterCall) *recordedNetmaster {
	n := &recordedNetmaster{}
	n.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		n.mu.Lock()
		defer n.mu.Unlock()
		answer := netmasterCall{Status: http.StatusNotImplemented, Reply: "not in the recording"}
		// The proxy may ask for the version at any time.
		for _, call := range append([]netmasterCall{version}, n.script...) {
			if call.Method == r.Method && call.Path == r.URL.Path {
				answer = call
			}
		}
		if r.URL.Path != version.Path {
			n.asked = append(n.asked, netmasterCall{Method: r.Method, Path: r.URL.Path, body: string(body)})
		}
		w.WriteHeader(answer.Status)
		_, _ = io.WriteString(w, answer.Reply)
	}))
	t.Cleanup(n.Close)
	return n
}

// play replaces the script, and returns what was asked under the last one.
func (n *recordedNetmaster) play(script []netmasterCall) (asked []netmasterCall) {
	n.mu.Lock()
	defer n.mu.Unlock()
	asked, n.script, n.asked = n.asked, script, nil
	return asked
}

// directoryCall is a bind or a search that the proxy sent.
type directoryCall struct {
	Op, DN, Base, Filter string
	Scope                int64
	OK                   bool
}

// The recording has the directory's questions only. These entries give its answers.
const recordedBase = "DC=example,DC=test"

var recordedEntries = []struct {
	dn, account, password string
	memberOf              []string
}{
	{"CN=svc," + recordedBase, "svc", "svc-throwaway", nil},
	{"CN=Dana," + recordedBase, "dana", "dana-throwaway", []string{"CN=Team," + recordedBase}},
	{"CN=Solo," + recordedBase, "solo", "solo-throwaway", nil},
	{"CN=Team," + recordedBase, "", "", []string{"CN=NetOps," + recordedBase}},
	{"CN=NetOps," + recordedBase, "", "", nil},
}

// recordedDirectory serves recordedEntries on loopback, and notes what it is asked.
type recordedDirectory struct {
	port  int
	mu    sync.Mutex
	asked []directoryCall
}

func startRecordedDirectory(t *testing.T) *recordedDirectory {
	d := &recordedDirectory{port: harness.Ports(t, 1)}
	listener, err := net.Listen("tcp", harness.Loopback(d.port))
	harness.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go d.serve(conn)
		}
	}()
	return d
}

func (d *recordedDirectory) take() (asked []directoryCall) {
	d.mu.Lock()
	defer d.mu.Unlock()
	asked, d.asked = d.asked, nil
	return asked
}

func (d *recordedDirectory) serve(conn net.Conn) {
	defer conn.Close()
	for request, err := ber.ReadPacket(conn); err == nil; request, err = ber.ReadPacket(conn) {
		for _, answer := range d.answer(request.Children[1]) {
			_, _ = conn.Write(berGroup(ber.ClassUniversal, ber.TagSequence, request.Children[0], answer).Bytes())
		}
	}
}

func (d *recordedDirectory) answer(op *ber.Packet) (answers []*ber.Packet) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch op.Tag {
	case ldap.ApplicationBindRequest:
		call, code := directoryCall{Op: "bind", DN: op.Children[1].Data.String()}, ldap.LDAPResultInvalidCredentials
		for _, e := range recordedEntries {
			if e.dn == call.DN && e.password == op.Children[2].Data.String() {
				call.OK, code = true, ldap.LDAPResultSuccess
			}
		}
		d.asked = append(d.asked, call)
		return append(answers, berResult(ldap.ApplicationBindResponse, code))
	case ldap.ApplicationSearchRequest:
		call := directoryCall{Op: "search", Base: op.Children[0].Data.String(), Scope: op.Children[1].Value.(int64)}
		call.Filter, _ = ldap.DecompileFilter(op.Children[6])
		d.asked = append(d.asked, call)
		for _, e := range recordedEntries {
			if e.dn == call.Base || strings.Contains(call.Filter, "(sAMAccountName="+e.account+")") {
				answers = append(answers, berEntry(e.dn, e.memberOf))
			}
		}
		return append(answers, berResult(ldap.ApplicationSearchResultDone, ldap.LDAPResultSuccess))
	}
	return nil
}

func berEntry(dn string, memberOf []string) *ber.Packet {
	values := berGroup(ber.ClassUniversal, ber.TagSet)
	for _, group := range memberOf {
		values.AppendChild(berText(group))
	}
	attribute := berGroup(ber.ClassUniversal, ber.TagSequence, berText("memberOf"), values)
	return berGroup(ber.ClassApplication, ldap.ApplicationSearchResultEntry, berText(dn), berGroup(ber.ClassUniversal, ber.TagSequence, attribute))
}

func berResult(tag ber.Tag, code int) *ber.Packet {
	return berGroup(ber.ClassApplication, tag, ber.NewInteger(ber.ClassUniversal, ber.TypePrimitive, ber.TagEnumerated, code, ""), berText(""), berText(""))
}

func berText(text string) *ber.Packet {
	return ber.NewString(ber.ClassUniversal, ber.TypePrimitive, ber.TagOctetString, text, "")
}

func berGroup(class ber.Class, tag ber.Tag, children ...*ber.Packet) *ber.Packet {
	group := ber.Encode(class, ber.TypeConstructed, tag, nil, "")
	for _, child := range children {
		group.AppendChild(child)
	}
	return group
}
