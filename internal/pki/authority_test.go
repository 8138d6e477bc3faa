package pki

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const day = 24 * time.Hour

// must panics, so that it can wrap a call; a test fails all the same.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want an error that mentions %q", err, text)
		}
	}
}

// history returns a directory as made, and after each rotation.
func history(rotations int) []Files {
	all := []Files{must(New(time.Now()))}
	for i := range rotations {
		all = append(all, must(Rotate(all[i], time.Now())))
	}
	return all
}

func with(files Files, changes Files) Files {
	files = maps.Clone(files)
	maps.Copy(files, changes)
	return files
}

func verify(chainPEM, rootsPEM []byte) error {
	chain, roots := must(decode(chainPEM)).certs, x509.NewCertPool()
	roots.AppendCertsFromPEM(rootsPEM) // as any Go program reads our files
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: poolOf(chain[1:]), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	return err
}

// ownCA makes a CA as another tool would. Without a parent it signs itself.
func ownCA(name string, key crypto.Signer, parent *ca, edit func(*x509.Certificate)) *ca {
	c := &ca{key: key, cert: caTemplate(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-day), NotAfter: time.Now().Add(400 * day),
	})}
	if edit != nil {
		edit(c.cert)
	}
	if parent == nil {
		parent = c
	}
	c.cert = must(parent.sign(c.cert, key.Public()))
	return c
}

func (c *ca) as(s side) Files {
	return Files{s.certFile(): encodeCerts(c.cert), s.keyFile(): must(encodeKey(c.key))}
}

func TestALeafVerifiesUnderItsOwnAndOlderTrustOnly(t *testing.T) {
	all := history(keptVersions - 1)
	for i, issuing := range all {
		leaf := must(must(Parse(issuing)).IssueClient("app", day, time.Now()))["tls.crt"]
		for j, trusting := range all {
			a := must(Parse(trusting))
			if err := verify(leaf, encodeCerts(a.roots(clientSide, 1)...)); (err == nil) != (j <= i) {
				t.Errorf("a leaf of version %d under version %d alone: %v", i, j, err)
			}
			check(t, verify(leaf, trusting["ca.crt"]))
			if verify(leaf, trusting["peer-ca.crt"]) == nil {
				t.Errorf("a client of version %d passes as a peer of version %d", i, j)
			}
		}
	}
}

func TestOnlyAFewVersionsAreKept(t *testing.T) {
	all := history(keptVersions + 1)
	before, after := must(Parse(all[keptVersions])).Versions(), must(Parse(all[keptVersions+1])).Versions()
	if len(after) != keptVersions || !slices.Equal(after[1:], before[:keptVersions-1]) {
		t.Errorf("%v became %v", before, after)
	}
}

// Each subset is a crash, or a copy that is under way.
func TestEveryHalfDoneRotationLoadsAndRotates(t *testing.T) {
	all := history(keptVersions)
	for _, i := range []int{0, keptVersions - 1} {
		old, next := all[i], all[i+1]
		for subset := range 1<<len(caFiles) - 1 {
			mixed := maps.Clone(old)
			for bit, name := range caFiles {
				if subset&(1<<bit) != 0 {
					mixed[name] = next[name]
				}
			}
			a, want := must(Parse(mixed)), must(Parse(old)).Versions()[0]
			if a.Versions()[0] != want {
				t.Errorf("subset %04b issues from %v, want %s", subset, a.Versions(), want)
			}
			if newCerts := subset>>2 != 0; (len(a.Warnings(time.Now())) > 0) != newCerts {
				t.Errorf("subset %04b warns %q", subset, a.Warnings(time.Now()))
			}
			if again := must(Parse(must(Rotate(mixed, time.Now())))); again.Versions()[1] != want {
				t.Errorf("subset %04b rotates to %v, want %s second", subset, again.Versions(), want)
			}
		}
	}
}

func TestUsersOwnCAs(t *testing.T) {
	root := ownCA("root", must(newKey()), nil, nil)
	rsaKey := must(rsa.GenerateKey(rand.Reader, 2048))
	client, peer := ownCA("clients", rsaKey, root, nil), ownCA("peers", must(newKey()), root, nil)
	files := Files{
		"ca.crt":      encodeCerts(client.cert, root.cert),
		"ca.key":      pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(rsaKey)}),
		"peer-ca.crt": encodeCerts(peer.cert, root.cert),
		"peer-ca.key": must(encodeKey(peer.key)),
		"notes":       []byte("mine"),
	}
	for _, files := range []Files{files, must(Rotate(files, time.Now()))} {
		a := must(Parse(files))
		issued := must(a.IssueClient("app", day, time.Now()))
		check(t, verify(issued["tls.crt"], encodeCerts(client.cert)))
		if verify(slices.Concat(issued["tls.crt"], issued["ca.crt"]), encodeCerts(a.roots(peerSide, len(a.versions))...)) == nil {
			t.Error("the shared root lets a client pass as a peer")
		}
		if string(files["notes"]) != "mine" || !bytes.Contains(issued["ca.crt"], encodeCerts(root.cert)) {
			t.Error("the user's notes or root were dropped")
		}
	}

	final := ownCA("final", must(newKey()), nil, func(c *x509.Certificate) { c.MaxPathLen, c.MaxPathLenZero = 0, true })
	_, err := Rotate(with(files, final.as(clientSide)), time.Now())
	expectError(t, err, "path length", "ca.crt")
}

func TestFilesAsEditorsLeaveThem(t *testing.T) {
	files := history(1)[1]
	edited := Files{}
	for name, data := range files {
		edited[name] = []byte("\ufeff" + strings.ReplaceAll(strings.TrimSpace(string(data)), "\n", " \r\n  "))
	}
	if got, want := must(Parse(edited)).Versions(), must(Parse(files)).Versions(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFilesThatAreRefused(t *testing.T) {
	good, other := history(0)[0], history(0)[0]
	peer := must(Parse(good)).versions[0][peerSide]
	leaf := must(must(Parse(good)).IssueClient("app", day, time.Now()))
	for want, changes := range map[string]Files{
		"peer-ca.key is missing":          {"peer-ca.key": nil},
		"ca.key does not match":           {"ca.key": other["ca.key"]},
		"the same CA":                     {"ca.crt": good["peer-ca.crt"], "ca.key": good["peer-ca.key"]},
		"one signed the other":            ownCA("child", must(newKey()), peer, nil).as(clientSide),
		"not made together":               {"ca.crt": other["ca.crt"], "ca.key": other["ca.key"]},
		"may not sign":                    {"ca.crt": leaf["tls.crt"], "ca.key": leaf["tls.key"]},
		"ca.crt holds no PEM certificate": {"ca.crt": good["ca.key"]},
		"ca.key holds no PEM private key": {"ca.key": good["ca.crt"]},
		"cut short":                       {"ca.crt": good["ca.crt"][:200]},
		"passphrase":                      {"ca.key": pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY"})},
		"format 2":                        {"ca.crt": bytes.Replace(good["ca.crt"], []byte("format 1"), []byte("format 2"), 1)},
		"larger than":                     {"ca.crt": make([]byte, maxFileSize+1)},
		"not valid until":                 must(New(time.Now().Add(day))),
	} {
		_, err := Parse(with(good, changes))
		expectError(t, err, want, "; ")
	}
}

func TestRotationMendsAnExpiredCA(t *testing.T) {
	expired := must(New(time.Now().Add(-caLifetime - day)))
	_, err := Parse(expired)
	expectError(t, err, "ca.crt expired", "pki rotate")
	issued := must(must(Parse(must(Rotate(expired, time.Now())))).IssueClient("app", day, time.Now()))
	check(t, verify(issued["tls.crt"], issued["ca.crt"]))
}

func TestADirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "ca")
	source := NewDirSource(dir)
	if a, err := source.Authority(); a != nil || !errors.Is(err, ErrNoCA) {
		t.Fatalf("got %v, %v", a, err)
	}
	check(t, InitDir(dir, time.Now()))
	first := must(source.Authority())
	expectError(t, InitDir(dir, time.Now()), "already has")
	if must(source.Authority()) != first {
		t.Error("unchanged files gave a new authority")
	}

	key, peerKey := filepath.Join(dir, "ca.key"), filepath.Join(dir, "peer-ca.key")
	check(t, os.Chmod(peerKey, 0o640))
	check(t, UpdateDir(dir, func(files Files) (Files, error) {
		expectError(t, UpdateDir(dir, nil), "another command")
		return Rotate(files, time.Now())
	}))
	second := must(source.Authority())
	if len(second.Versions()) != 2 || len(must(os.ReadDir(dir))) != len(caFiles) {
		t.Errorf("after a rotation: %v in %v", second.Versions(), must(os.ReadDir(dir)))
	}
	for path, want := range map[string]os.FileMode{key: 0o600, peerKey: 0o640} {
		if got := must(os.Stat(path)).Mode(); got != want {
			t.Errorf("%s has mode %v, want %v", path, got, want)
		}
	}

	check(t, os.WriteFile(key, []byte("oops"), 0o600))
	last, err := source.Authority()
	expectError(t, err, dir, "ca.key")
	if last != second {
		t.Error("the last good authority was lost")
	}
}

// testdata/v1 is as version 1 wrote it, after one rotation, and must never be written again.
// Its keys guard nothing else, and its client's certificate is from before the rotation.
func TestVersion1StillIssuesAndRotates(t *testing.T) {
	files := must(ReadDir("testdata/v1"))
	a, client := must(load(files)), must(decode(must(os.ReadFile("testdata/v1/client.crt")))).certs[0]
	if len(a.Versions()) != 2 || client.CheckSignatureFrom(a.versions[1][clientSide].cert) != nil {
		t.Fatalf("the versions are %v, and the older must have signed the client", a.Versions())
	}
	then := a.notAfter().Add(-day)
	issued := must(decode(must(a.IssueClient("x", time.Hour, then))["tls.crt"])).certs
	check(t, issued[len(issued)-1].CheckSignatureFrom(a.versions[1][clientSide].cert))
	if next := must(load(must(Rotate(files, then)))); !slices.Equal(next.Versions()[1:], a.Versions()) {
		t.Errorf("a rotation turns %v into %v", a.Versions(), next.Versions())
	}
}

func FuzzParse(f *testing.F) {
	files := history(1)[1]
	f.Add(files["ca.crt"], files["ca.key"])
	f.Fuzz(func(t *testing.T, cert, key []byte) {
		changed := with(files, Files{"ca.crt": cert, "ca.key": key})
		a, err := Parse(changed)
		if err != nil {
			return
		}
		again := must(Parse(must(encodeVersions(a.versions))))
		if !slices.Equal(a.Versions(), again.Versions()) {
			t.Errorf("%v was written and read as %v", a.Versions(), again.Versions())
		}
	})
}
