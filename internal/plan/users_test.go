package plan

import (
	"fmt"
	"testing"

	"github.com/autoetcd/autoetcd/internal/model"
)

func TestAuthChanges(t *testing.T) {
	app := model.DeclaredUser{Name: "app", Password: "secret", Read: []string{"/a", "/b"}, ReadWrite: []string{"/b"}}
	granted := []model.Permission{{Key: "/a", End: "/b", Read: true}, {Key: "/b", End: "/c", Read: true, Write: true}}
	state := func(app model.User, permissions ...model.Permission) model.AuthState {
		return model.AuthState{
			Enabled: true, Roles: map[string][]model.Permission{"autoetcd:app": permissions, "by-hand": nil},
			Users: map[string]model.User{"app": app, "by-hand": {Roles: []string{"by-hand"}}, "root": {Roles: []string{"root"}, AsDeclared: true}},
		}
	}
	inPlace, file := model.User{Roles: []string{"autoetcd:app"}, AsDeclared: true}, model.DeclaredUsers{Complete: true, Users: []model.DeclaredUser{app}}
	for name, c := range map[string]struct {
		declared model.DeclaredUsers
		state    model.AuthState
		want     string
	}{
		"a new cluster": {file, model.AuthState{}, "[role add autoetcd:app role grant-permission autoetcd:app role grant-permission autoetcd:app " +
			"user add app user grant-role app autoetcd:app user add root user passwd root user grant-role root root auth enable]"},
		"nothing to do":      {file, state(inPlace, granted...), "[]"},
		"a grant by hand":    {file, state(inPlace, append(granted, model.Permission{Key: "/z", Read: true})...), "[role revoke-permission autoetcd:app]"},
		"another password":   {file, state(model.User{Roles: inPlace.Roles}, granted...), "[user passwd app]"},
		"a user that leaves": {model.DeclaredUsers{Complete: true}, state(inPlace), "[user delete app role delete autoetcd:app]"},
		"a namesake by hand": {model.DeclaredUsers{Complete: true}, state(model.User{}), "[role delete autoetcd:app]"},
		"no file":            {model.DeclaredUsers{}, state(inPlace), "[]"},
		"a user that can have no password": {
			file, state(model.User{NoPassword: true, Roles: []string{"by-hand"}}, granted...),
			"[user delete app user add app user grant-role app autoetcd:app user grant-role app by-hand]",
		},
	} {
		if got := fmt.Sprint(AuthChanges(c.declared, c.state)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
