package v2api

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"
)

const (
	maxValue = 1 << 20
	// maxBody leaves room for a value that is percent-encoded throughout.
	maxBody = 3*maxValue + 4096
	maxPath = 4096
	// maxDepth keeps a key and its new parents within one v3 transaction.
	maxDepth = 64
	maxTTL   = 100 * 365 * 24 * 60 * 60
)

// request is a call of /v2/keys.
type request struct {
	method, path string
	value        string
	expires      time.Time

	prevExist *bool
	prevValue string
	prevIndex uint64
	waitIndex uint64

	dir, recursive, quorum, wait, stream, refresh, noValueOnSuccess bool
}

func (r request) compares() bool { return r.prevValue != "" || r.prevIndex != 0 }

// form reads fields, and keeps the first fault among them.
type form struct {
	url.Values
	fault *Error
}

func (f *form) require(holds bool, code int, cause string) {
	if !holds && f.fault == nil {
		f.fault = newError(code, cause, 0)
	}
}

func (f *form) number(name string, code int) uint64 {
	if !f.Has(name) {
		return 0
	}
	n, err := strconv.ParseUint(f.Get(name), 10, 64)
	f.require(err == nil, code, "invalid value for "+strconv.Quote(name))
	return n
}

func (f *form) flag(name string) bool { return f.flagCalled(name, strconv.Quote(name)) }

func (f *form) flagCalled(name, called string) bool {
	if !f.Has(name) {
		return false
	}
	on, err := strconv.ParseBool(f.Get(name))
	f.require(err == nil, codeInvalidField, "invalid value for "+called)
	return on
}

// parseRequest checks the fields in etcd's order, so that the same fault is named first.
func parseRequest(from *http.Request, now time.Time) (request, *Error) {
	if err := from.ParseForm(); err != nil {
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return request{}, newError(codeInvalidForm, fmt.Sprintf("the body is larger than the limit of %d bytes", maxBody), 0)
		}
		return request{}, newError(codeInvalidForm, err.Error(), 0)
	}
	f := form{Values: from.Form}
	r := request{
		method: from.Method, path: cleanPath(strings.TrimPrefix(from.URL.Path, keysPath)),
		value: f.Get("value"), prevValue: f.Get("prevValue"),
	}
	r.prevIndex, r.waitIndex = f.number("prevIndex", codeIndexNaN), f.number("waitIndex", codeIndexNaN)
	r.recursive = f.flag("recursive")
	f.flag("sorted") // lists always are
	r.wait, r.dir, r.quorum, r.stream = f.flag("wait"), f.flag("dir"), f.flag("quorum"), f.flag("stream")
	f.require(!r.wait || r.method == http.MethodGet, codeInvalidField, `"wait" can only be used with GET requests`)
	f.require(!f.Has("prevValue") || r.prevValue != "", codePrevValueRequired, `"prevValue" cannot be empty`)
	r.noValueOnSuccess = f.flag("noValueOnSuccess")
	if f.Get("ttl") != "" {
		r.expires = now.Add(time.Duration(min(f.number("ttl", codeTTLNaN), maxTTL)) * time.Second).UTC()
	}
	if f.Has("prevExist") {
		r.prevExist = new(f.flagCalled("prevExist", "prevExist"))
	}
	r.refresh = f.flagCalled("refresh", "refresh")
	f.require(!r.refresh || r.value == "", codeRefreshValue, "A value was provided on a refresh")
	f.require(!r.refresh || !r.expires.IsZero(), codeRefreshNeedsTTL, "No TTL value set")

	if err := checkLimits(r.path, r.value); err != nil {
		f.require(false, codeInvalidField, err.Error())
	}
	return r, f.fault
}

func cleanPath(text string) string { return strings.TrimSuffix(path.Clean("/"+text), "/") }

func checkLimits(path, value string) error {
	switch {
	case len(path) > maxPath:
		return fmt.Errorf("the key is longer than the limit of %d bytes", maxPath)
	case strings.Count(path, "/") > maxDepth:
		return fmt.Errorf("the key is deeper than the limit of %d levels", maxDepth)
	case len(value) > maxValue:
		return fmt.Errorf("the value is larger than the limit of %d bytes", maxValue)
	}
	return nil
}
