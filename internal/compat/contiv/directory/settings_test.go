package directory

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
)

const plain = `"server":"127.0.0.1","port":389,"base_dn":"dc=test","service_account_dn":"cn=svc","service_account_password":" secret "`

func mustPut(t *testing.T, more string) Settings {
	t.Helper()
	s, err := Put([]byte("{" + plain + more + "}"))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestPutKeepsContivsJSON(t *testing.T) {
	s, err := Put([]byte("\ufeff{\r\n" + plain + `,"SERVER":" ldap.test ","start_tls":true,"unknown":1}`))
	got, _ := json.Marshal(s)
	want := `{"server":"ldap.test","port":389,"base_dn":"dc=test","service_account_dn":"cn=svc","service_account_password":" secret ",` +
		`"start_tls":true,"insecure_skip_verify":false,"tls_cert_issued_to":"ldap.test"}`
	if err != nil || string(got) != want {
		t.Fatalf("got %s, %v", got, err)
	}
}

func TestPutRefuses(t *testing.T) {
	const key = `-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----`
	for more, want := range map[string]InvalidError{
		`"port":0,"base_dn":""`: errAddress,
		`"server":" "`:          errAddress,
		`"service_account_password":" ","base_dn":""`: errServiceAccount,
		`"base_dn":"","start_tls":true`:               errBaseDN,
		`"start_tls":true`:                            errNoName,
		`"ldaps":true`:                                errNoName,
		`"server":"ldaps://ldap.test"`:                errServer,
		`"server":"ldap.test:389"`:                    errServer,
		`"start_tls":true,"ldaps":true`:               errTwoKindsOfTLS,
		`"ca_certificate":"x"`:                        errCAWithoutTLS,
		`"schema":"novell"`:                           `unknown schema "novell"; use "ad" or "openldap"`,

		`"server":"ldap.test","ldaps":true,"ca_certificate":"/etc/ca.pem"`: errCA,
		`"server":"ldap.test","ldaps":true,"ca_certificate":"` + key + `"`: errCA,
	} {
		if _, err := Put([]byte("{" + plain + "," + more + "}")); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", more, err, want)
		}
	}
}

func TestMalformedJSONIsNotInvalid(t *testing.T) {
	for _, body := range []string{"", "{", `{"port":70000}`, `{"start_tls":"yes"}`} {
		var invalid InvalidError
		if _, err := Put([]byte(body)); err == nil || errors.As(err, &invalid) {
			t.Errorf("%q: got %v", body, err)
		}
	}
}

func TestPatchChangesOnlyWhatItNames(t *testing.T) {
	const unverified = `,"start_tls":true,"insecure_skip_verify":true`
	for patch, want := range map[string]string{
		`{}`: unverified,
		`{"server":"","port":0,"service_account_password":""}`: unverified,
		`{"start_tls":true,"insecure_skip_verify":true}`:       unverified,
		`{"port":636,"start_tls":false,"ldaps":true}`:          `,"port":636,"ldaps":true,"insecure_skip_verify":true`,
		`{"tls_cert_issued_to":"ldap.test"}`:                   `,"start_tls":true,"tls_cert_issued_to":"ldap.test"`,
		`{"schema":" OpenLDAP"}`:                               unverified + `,"schema":"openldap"`,
		`{"start_tls":false}`:                                  "",
	} {
		if got, err := mustPut(t, unverified).Patch([]byte(patch)); err != nil || got != mustPut(t, want) {
			t.Errorf("%s: got %+v, %v", patch, got, err)
		}
	}
}

func TestPatchOfTheTLSFields(t *testing.T) {
	for _, c := range []struct{ before, patch, want string }{
		{`"server":"old.test"`, `{"server":"new.test"}`, "new.test"},
		{`"server":"old.test"`, `{"server":"127.0.0.2"}`, "old.test"},
		{`"server":"old.test"`, `{"server":"new.test","tls_cert_issued_to":"old.test"}`, "old.test"},
		{`"server":"old.test","tls_cert_issued_to":"all.test"`, `{"server":"new.test"}`, "all.test"},
		{`"server":"old.test","tls_cert_issued_to":"all.test"`, `{"clear":["tls_cert_issued_to"]}`, "old.test"},
		{`"server":"old.test","tls_cert_issued_to":"all.test"`, `{"ldaps":false}`, "all.test"},
	} {
		if got, err := mustPut(t, `,"ldaps":true,`+c.before).Patch([]byte(c.patch)); err != nil || got.TLSCertIssuedTo != c.want {
			t.Errorf("%+v: got %q, %v", c, got.TLSCertIssuedTo, err)
		}
	}
	for _, patch := range []string{`{"service_account_password":" "}`, `{"clear":["server"]}`} {
		if _, err := mustPut(t, "").Patch([]byte(patch)); !errors.As(err, new(InvalidError)) {
			t.Errorf("%s: got %v", patch, err)
		}
	}
}

func FuzzPut(f *testing.F) {
	f.Add("{" + plain + "}")
	f.Add("{" + plain + `,"server":"[::1]","ldaps":true,"schema":"openldap"}`)
	f.Fuzz(func(t *testing.T, body string) {
		s, err := Put([]byte(body))
		if err != nil {
			return
		}
		if s.encrypted() && !s.InsecureSkipVerify && strings.TrimSpace(s.TLSCertIssuedTo) == "" {
			t.Fatalf("%+v has no name to verify", s)
		}
		stored, _ := json.Marshal(s)
		for _, patch := range [][]byte{[]byte("{}"), stored} {
			if again, err := s.Patch(patch); err != nil || again != s {
				t.Fatalf("%s turned %+v into %+v, %v", patch, s, again, err)
			}
		}
	})
}
