package rpc

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

const clusterVariable = "CONTACT_TEST_CLUSTER"

// With clusterVariable set, the test binary publishes a contact until stdin ends.
func TestMain(m *testing.M) {
	cluster := os.Getenv(clusterVariable)
	if cluster == "" {
		os.Exit(m.Run())
	}
	key, err := files.NewMemFile("key", []byte("secret"))
	if err == nil {
		_, err = PublishContact(Contact{Cluster: cluster, KeyFile: key.Path()})
	}
	if err != nil {
		panic(err)
	}
	fmt.Println()
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// find ignores the contacts of whatever else runs on this machine.
func find(t *testing.T, cluster string) []Contact {
	contacts, err := FindContacts()
	if !errors.Is(err, errNewer) {
		must(t, err)
	}
	return slices.DeleteFunc(contacts, func(c Contact) bool { return c.Cluster != cluster })
}

func publisher(t *testing.T, attributes *syscall.SysProcAttr) (cluster string, kill func()) {
	cluster = rand.Text()
	cmd := exec.Command("/proc/self/exe")
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), clusterVariable+"="+cluster), attributes
	_, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	if err = cmd.Start(); err != nil && attributes != nil {
		t.Skipf("cannot create namespaces here: %v", err)
	}
	must(t, err)
	kill = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	t.Cleanup(kill)
	_, err = stdout.Read(make([]byte, 1))
	must(t, err)
	return cluster, kill
}

func TestCardIsFoundUntilClosed(t *testing.T) {
	contact := Contact{Cluster: rand.Text(), Address: "[::1]:2380", Endpoint: "http://[::1]:2379", ClientCAFile: "pki", TLS: true, SkipHostname: true}
	contact.Needs = Needs{DataDir: "pki", KeyPairs: []KeyPair{{CertFile: "pki", Hosts: []string{"a"}}}}
	published, err := PublishContact(contact)
	must(t, err)
	contact.Version = contactVersion
	contact.ClientCAFile, err = filepath.Abs("pki")
	must(t, err)
	contact.Needs.DataDir, contact.Needs.KeyPairs[0].CertFile = contact.ClientCAFile, contact.ClientCAFile
	if got := find(t, contact.Cluster); !reflect.DeepEqual(got, []Contact{contact}) {
		t.Errorf("found %+v, want %+v", got, contact)
	}
	must(t, published.Close())
	if got := find(t, contact.Cluster); len(got) > 0 {
		t.Errorf("found %+v after Close", got)
	}
}

func TestContactOfAnotherProcess(t *testing.T) {
	cluster, kill := publisher(t, nil)
	contacts := find(t, cluster)
	if len(contacts) != 1 {
		t.Fatalf("found %+v", contacts)
	}
	if key, err := os.ReadFile(contacts[0].KeyFile); err != nil || string(key) != "secret" {
		t.Errorf("its memory file reads %q, %v", key, err)
	}
	kill()
	if got := find(t, cluster); len(got) > 0 {
		t.Errorf("found %+v after its process died", got)
	}
}

func TestCardInAnotherNamespaceIsNotFound(t *testing.T) {
	for name, flag := range map[string]uintptr{"mount": syscall.CLONE_NEWNS, "network": syscall.CLONE_NEWNET} {
		t.Run(name, func(t *testing.T) {
			cluster, _ := publisher(t, &syscall.SysProcAttr{
				Cloneflags:  syscall.CLONE_NEWUSER | flag,
				UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			})
			if got := find(t, cluster); len(got) > 0 {
				t.Errorf("found %+v", got)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	if _, err := decodeContact([]byte(`{"tls":"mutual","version":2}`), "/proc/1"); !errors.Is(err, errNewer) {
		t.Errorf("a newer contact: %v", err)
	}
	if _, err := PublishContact(Contact{Cluster: strings.Repeat("x", maxContactSize)}); err == nil {
		t.Error("an oversized contact was published")
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"", "{}", `{"version":1,"key_file":"/proc/self/fd/7"}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if contact, err := decodeContact(data, "/proc/1"); err == nil && (contact.Version != contactVersion || strings.HasPrefix(contact.KeyFile, "/proc/self/")) {
			t.Errorf("accepted %+v", contact)
		}
	})
}
