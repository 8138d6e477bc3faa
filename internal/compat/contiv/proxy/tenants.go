package proxy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/compat/contiv/accounts"
)

// tenantOwned are the resources whose keys begin with their tenant and a colon.
var tenantOwned = []string{"networks", "endpointGroups", "appProfiles", "netprofiles", "policys", "serviceLBs", "rules", "extContractsGroups"}

var (
	errForbidden  = statusError{http.StatusForbidden, "Insufficient privileges"}
	errUnreadable = statusError{http.StatusInternalServerError, "Failed to process request"}
)

// forward passes on what the caller may do. Whatever is not named here is refused.
func (p *proxy) forward(c *call) (reply, error) {
	if c.caller.Role != accounts.RoleAdmin {
		if len(c.segments) == 1 {
			return p.list(c)
		}
		if instead, err := p.checkObject(c); instead != nil || err != nil {
			return *cmp.Or(instead, &reply{}), err
		}
	}
	said, err := p.netmaster.relay(c)
	return said.reply(), err
}

// list keeps each granted element byte for byte.
func (p *proxy) list(c *call) (reply, error) {
	resource := c.item()
	if resource != "tenants" && resource != "endpoints" && !slices.Contains(tenantOwned, resource) {
		return reply{}, errForbidden
	}
	said, err := p.netmaster.relay(c)
	if err != nil || !said.ok() {
		return said.reply(), err
	}
	if resource == "endpoints" {
		return reply{}, errForbidden // netmaster has no such list, so only its refusal may pass
	}
	var elements []json.RawMessage
	if json.Unmarshal(said.body, &elements) != nil {
		return reply{}, errUnreadable
	}
	var kept [][]byte
	for _, element := range elements {
		if c.caller.Tenants[tenantOf(element)] {
			kept = append(kept, element)
		}
	}
	return reply{said.status, slices.Concat([]byte("["), bytes.Join(kept, []byte(",")), []byte("]"))}, nil
}

// checkObject returns neither a reply nor an error if the request may go on. The
// key is judged before netmaster is asked, so nothing is learnt of other tenants.
func (p *proxy) checkObject(c *call) (instead *reply, err error) {
	object := c.segments[len(c.segments)-2:]
	resource, key := object[0], object[1]
	tenant, _, _ := strings.Cut(key, ":")
	switch {
	case len(c.segments) == 3 && resource == "globals" && key == "global":
		return nil, nil
	case resource == "tenants" && c.Method == http.MethodGet && c.caller.Tenants[key]:
		return nil, nil
	case resource == "endpoints":
		return &reply{http.StatusNotFound, []byte("404 page not found\n")}, nil
	case !slices.Contains(tenantOwned, resource) || !c.caller.Tenants[tenant]:
		return nil, errForbidden
	}

	if c.Method == http.MethodPost || c.Method == http.MethodPut {
		if !json.Valid(c.body) {
			return nil, errUnreadable
		}
		if tenantOf(c.body) != tenant {
			return nil, errForbidden
		}
	}
	if c.Method == http.MethodPost {
		return nil, nil
	}
	stored, err := p.netmaster.send(c, http.MethodGet, object, "", nil)
	switch {
	case err != nil || stored.status != http.StatusOK:
		return new(stored.reply()), err
	case tenantOf(stored.body) != tenant:
		return nil, errForbidden
	}
	return nil, nil
}

// tenantOf returns the tenant of a JSON object, or "" if it has none or is in any
// doubt. Netmaster reads field names in any case and takes the last of several,
// so every spelling must agree, and so must the key.
func tenantOf(object []byte) string {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if opening, err := decoder.Token(); err != nil || opening != json.Delim('{') {
		return ""
	}
	tenant, claims := "", map[string]bool{}
	for decoder.More() {
		field, err := decoder.Token()
		var value json.RawMessage
		if err != nil || decoder.Decode(&value) != nil {
			return ""
		}
		name, _ := field.(string)
		var text string
		switch {
		case strings.EqualFold(name, "tenantName"):
			_ = json.Unmarshal(value, &text) // anything else leaves "", which no one is granted
			tenant, claims[text] = text, true
		case strings.EqualFold(name, "key") && json.Unmarshal(value, &text) == nil && text != "":
			owner, _, _ := strings.Cut(text, ":")
			claims[owner] = true
		}
	}
	if len(claims) != 1 {
		return ""
	}
	return tenant
}
