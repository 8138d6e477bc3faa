package proxy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/autoetcd/autoetcd/internal/compat/contiv/accounts"
	"github.com/autoetcd/autoetcd/internal/compat/contiv/directory"
)

// managementRoutes are for admins, but that users may read and edit themselves.
var managementRoutes = map[string]handler{
	"GET local_users": func(c *call) (reply, error) {
		users, err := c.state.Users(c.Context())
		return reply{http.StatusOK, users}, err
	},
	"GET local_users/*": func(c *call) (reply, error) {
		user, err := c.state.User(c.Context(), c.item())
		return reply{http.StatusOK, user.Profile}, err
	},
	"POST local_users":    createUser,
	"PATCH local_users/*": editUser,
	"DELETE local_users/*": func(c *call) (reply, error) {
		return reply{status: http.StatusNoContent}, c.state.DeleteUser(c.Context(), c.item())
	},

	"GET authorizations": func(c *call) (reply, error) {
		shown := []authorization{}
		grants, err := c.state.Grants(c.Context())
		for _, g := range grants {
			shown = append(shown, show(g))
		}
		return reply{http.StatusOK, shown}, err
	},
	"GET authorizations/*": func(c *call) (reply, error) {
		g, err := c.state.Grant(c.item())
		return reply{http.StatusOK, show(g)}, err
	},
	"POST authorizations": authorize,
	"DELETE authorizations/*": func(c *call) (reply, error) {
		g, err := c.state.Revoke(c.Context(), c.item())
		c.noteGrant(g)
		return reply{status: http.StatusNoContent}, err
	},

	"GET ldap_configuration":    func(c *call) (reply, error) { return showDirectory(c.state.Directory()) },
	"PUT ldap_configuration":    putDirectory,
	"PATCH ldap_configuration":  patchDirectory,
	"POST ldap_configuration/*": testDirectory,
	"DELETE ldap_configuration": func(c *call) (reply, error) {
		return reply{status: http.StatusNoContent}, c.state.DeleteDirectory(c.Context())
	},
}

// decode fails with 500, which is what the contract has for malformed JSON.
func (c *call) decode(into any, complaint string) error {
	if err := json.Unmarshal(c.body, into); err != nil {
		return fmt.Errorf("%s: %w", complaint, err)
	}
	return nil
}

func (c *call) userChange(name string) (change accounts.UserChange, err error) {
	err = c.decode(&change, "Failed to unmarshal user info. from request body")
	c.change = []any{"account", cmp.Or(name, change.Username), "sets-password", !accounts.Blank(change.Password)}
	if change.Disable != nil {
		c.change = append(c.change, "disable", *change.Disable)
	}
	return change, err
}

func createUser(c *call) (reply, error) {
	change, err := c.userChange("")
	if err != nil {
		return reply{}, err
	}
	created, err := c.state.CreateUser(c.Context(), change)
	return reply{http.StatusCreated, created}, err
}

func editUser(c *call) (reply, error) {
	change, err := c.userChange(c.item())
	if err != nil {
		return reply{}, err
	}
	edited, err := c.state.EditUser(c.Context(), c.item(), change)
	return reply{http.StatusOK, edited}, err
}

// authorization is a grant as the API shows it, with capitals.
type authorization struct {
	AuthzUUID, PrincipalName string
	Local                    bool
	Role, TenantName         string
}

func show(g accounts.Grant) authorization {
	return authorization{AuthzUUID: g.UUID, PrincipalName: g.Principal, Local: g.Local, Role: g.Role, TenantName: g.Tenant()}
}

func (c *call) noteGrant(g accounts.Grant) {
	c.change = []any{"principal", g.Principal, "local", g.Local, "role", g.Role, "tenant", g.Tenant()}
}

func authorize(c *call) (reply, error) {
	var request accounts.GrantRequest
	if json.Unmarshal(c.body, &request) != nil {
		return reply{}, statusError{http.StatusInternalServerError, "12:failed to unmarshall request body"}
	}
	g, err := c.state.Authorize(c.Context(), request)
	c.noteGrant(g)
	return reply{http.StatusCreated, show(g)}, err
}

func showDirectory(settings directory.Settings, err error) (reply, error) {
	settings.ServiceAccountPassword = ""
	return reply{http.StatusOK, settings}, err
}

func directoryFault(err error) error {
	if err == nil || is[directory.InvalidError](err) {
		return err
	}
	return statusError{http.StatusInternalServerError, "Failed to unmarshal LDAP info. from request body: " + err.Error()}
}

func putDirectory(c *call) (reply, error) {
	settings, err := directory.Put(c.body)
	if err != nil {
		return reply{}, directoryFault(err)
	}
	return showDirectory(settings, c.state.PutDirectory(c.Context(), settings))
}

func patchDirectory(c *call) (reply, error) {
	return showDirectory(c.state.PatchDirectory(c.Context(), func(stored directory.Settings) (directory.Settings, error) {
		patched, err := stored.Patch(c.body)
		return patched, directoryFault(err)
	}))
}

// testDirectory tries the settings that a PATCH with this body would leave, and stores nothing.
func testDirectory(c *call) (reply, error) {
	if c.item() != "test" {
		return reply{}, accounts.ErrNotFound
	}
	stored, err := c.state.OpenDirectory()
	if err != nil {
		stored, _ = c.state.Directory() // without a password that opens, the body must give one
		stored.ServiceAccountPassword = ""
	}
	settings, err := stored.Patch(c.body)
	if err != nil {
		return reply{}, directoryFault(err)
	}
	if err := directory.Test(c.Context(), settings); err != nil {
		return reply{}, accounts.RefusedError(err.Error())
	}
	return showDirectory(settings, nil)
}
