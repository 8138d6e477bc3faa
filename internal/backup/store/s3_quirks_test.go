package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

// plainS3 is a server that ignores conditions, unless quirk has answered the request.
func plainS3(t *testing.T, quirk func(http.ResponseWriter, *http.Request, bool) bool) *httpBucket {
	var objects sync.Map
	return &httpBucket{t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		key := strings.TrimPrefix(r.URL.Path, "/bucket/")
		body, exists := objects.Load(key)
		switch {
		case quirk(w, r, exists):
		case r.Method == http.MethodPut:
			content, _ := io.ReadAll(r.Body)
			objects.Store(key, content)
		case key == "":
			fmt.Fprint(w, "<ListBucketResult>")
			if _, exists := objects.Load(r.FormValue("prefix")); exists {
				fmt.Fprintf(w, "<Contents><Key>%s</Key></Contents>", r.FormValue("prefix"))
			}
			fmt.Fprint(w, "</ListBucketResult>")
		case exists:
			w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
			_, _ = w.Write(body.([]byte))
		default:
			refuse(w, http.StatusNotFound, "NoSuchKey")
		}
	})}
}

type httpBucket struct {
	t        *testing.T
	endpoint string
}

func (h *httpBucket) open() *bucket { return bucketAt(h.t, h.endpoint) }

func refuse(w http.ResponseWriter, status int, code string) bool {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
	return true
}

func expectProbes(t *testing.T, probers []Store, want ...bool) {
	t.Helper()
	for i, s := range probers {
		if disturbed, err := s.Probe(t.Context(), "a"); disturbed != want[i] || err != nil {
			t.Errorf("probe %d gave %t, %v", i, disturbed, err)
		}
	}
}

func expectNote(t *testing.T, s Store, part string) {
	t.Helper()
	if notes := s.Notes(); len(notes) != 1 || !strings.Contains(notes[0], part) {
		t.Errorf("the notes are %q, want one with %q", notes, part)
	}
}

// Backblaze B2 answers so.
func TestAServerThatRefusesConditionsIsUsedWithoutThem(t *testing.T) {
	setCredentials(t)
	server := plainS3(t, func(w http.ResponseWriter, r *http.Request, _ bool) bool {
		return r.Header.Get("If-None-Match")+r.Header.Get("If-Match") != "" && refuse(w, http.StatusNotImplemented, "NotImplemented")
	})
	ours := server.open()
	must(t, ours.Create(t.Context(), "witness", []byte("first")))
	if err := ours.Create(t.Context(), "witness", []byte("second")); !errors.Is(err, fs.ErrExist) || get(t, ours, "witness") != "first" {
		t.Errorf("a second Create gave %v", err)
	}
	expectNote(t, ours, "no conditional writes")
	expectProbes(t, []Store{ours, ours, server.open(), ours, ours}, true, false, true, true, false)
}

func TestAProbeNoticesAnothersWhereConditionsAreIgnored(t *testing.T) {
	setCredentials(t)
	server := plainS3(t, func(http.ResponseWriter, *http.Request, bool) bool { return false })
	ours := server.open()
	expectProbes(t, []Store{ours, ours, server.open(), ours, ours}, true, false, true, true, false)
}

// Ceph answers so under a policy for one prefix: https://tracker.ceph.com/issues/68577
func TestA403ForAMissingKeyIsToldFromADenial(t *testing.T) {
	setCredentials(t)
	s := plainS3(t, func(w http.ResponseWriter, r *http.Request, exists bool) bool {
		reads := r.Method == http.MethodGet && r.FormValue("prefix") == ""
		return reads && (!exists || strings.HasSuffix(r.URL.Path, "/secret")) && refuse(w, http.StatusForbidden, "AccessDenied")
	}).open()
	if _, err := s.Get(t.Context(), "witness"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing key gave %v", err)
	}
	must(t, s.Create(t.Context(), "witness", []byte("first")))
	put(t, s, "secret")
	_, err := s.Get(t.Context(), "secret")
	wantFault(t, "Get", err, "access is denied")
}

func TestAVersionedBucketIsNoticed(t *testing.T) {
	setCredentials(t)
	s := plainS3(t, func(w http.ResponseWriter, _ *http.Request, _ bool) bool {
		w.Header().Set("X-Amz-Version-Id", "v1")
		return false
	}).open()
	put(t, s, "a", "b")
	expectNote(t, s, "NoncurrentVersionExpiration")
}

// inProcess answers every request itself, so that nothing is dialled or looked up.
type inProcess http.HandlerFunc

func (handle inProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	if handle(recorder, request); request.Body != nil {
		_ = request.Body.Close()
	}
	response := recorder.Result()
	response.Request = request
	return response, nil
}

func openInProcess(t *testing.T, url string, handle inProcess) *bucket {
	b := open(t, url).(*bucket)
	b.transport = handle
	return b
}

func TestTheEndpointThatWasGivenIsDialled(t *testing.T) {
	setCredentials(t)
	for url, want := range map[string]string{
		"s3://bucket?region=eu-west-1":                                 "bucket.s3.eu-west-1.amazonaws.com/a",
		"s3://bucket?region=xx-new-9":                                  "bucket.s3.xx-new-9.amazonaws.com/a",
		"s3://bucket?region=cn-north-1":                                "bucket.s3.cn-north-1.amazonaws.com.cn/a",
		"s3://bucket?endpoint=s3.eu-west-1.amazonaws.com":              "bucket.s3.eu-west-1.amazonaws.com/a",
		"s3://bucket?endpoint=s3.dualstack.eu-west-1.amazonaws.com":    "bucket.s3.dualstack.eu-west-1.amazonaws.com/a",
		"s3://with.dot?endpoint=s3.eu-west-1.amazonaws.com":            "s3.eu-west-1.amazonaws.com/with.dot/a",
		"s3://bucket?region=eu-west-1&addressing=path":                 "s3.eu-west-1.amazonaws.com/bucket/a",
		"s3://bucket?region=r1&endpoint=s3.example":                    "s3.example/bucket/a",
		"s3://bucket?region=r1&endpoint=s3.example&addressing=virtual": "bucket.s3.example/a",
	} {
		var got string
		must(t, openInProcess(t, url, func(w http.ResponseWriter, r *http.Request) {
			got = r.URL.Host + r.URL.Path
			w.WriteHeader(http.StatusNoContent)
		}).Delete(t.Context(), "a"))
		if got != want {
			t.Errorf("%s went to %s, want %s", url, got, want)
		}
	}
}

func TestAWebIdentityGoesOnlyToTheSTSThatWasNamed(t *testing.T) {
	setCredentials(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", writeTemporary(t, "hush"))
	var asked []string
	deleteAt := func(url string) error {
		asked = nil
		return openInProcess(t, url, func(w http.ResponseWriter, r *http.Request) {
			if asked = append(asked, r.URL.Host); r.Method != http.MethodPost {
				w.WriteHeader(http.StatusNoContent)
				return
			}
			fmt.Fprint(w, `<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleWithWebIdentityResult><Credentials>
				<AccessKeyId>role</AccessKeyId><SecretAccessKey>hush</SecretAccessKey><Expiration>2100-01-01T00:00:00Z</Expiration>
				</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`)
		}).Delete(t.Context(), "a")
	}
	const url = "s3://bucket?region=r1&endpoint=s3.example"
	if wantFault(t, "Delete", deleteAt(url), "AWS_ENDPOINT_URL_STS"); asked != nil {
		t.Errorf("with no STS named, it asked %v", asked)
	}
	for _, variable := range []string{"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_STS"} {
		host := strings.ReplaceAll(strings.ToLower(variable), "_", "-") + ".example"
		t.Setenv(variable, "https://"+host)
		if must(t, deleteAt(url)); fmt.Sprint(asked) != "["+host+" s3.example]" {
			t.Errorf("with %s, it asked %v", variable, asked)
		}
	}
}
