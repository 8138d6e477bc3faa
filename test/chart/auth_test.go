//go:build system

package chart

import (
	"strings"
	"testing"
)

func TestUsersTakeTheirPasswordsFromSecrets(t *testing.T) {
	all := render(t, "--set-json", `auth={"enabled": true, "rootPassword": {"secret": "admin"}, "users": [
		{"name": "apisix", "password": {"secret": "admin", "key": "apisix"}, "readWrite": ["/apisix"]}, {"name": "007", "read": ["no"]}]}`)
	file, _ := all.get(t, "ConfigMap/db-autoetcd-users").at("data").value.(map[string]any)["Users.yaml"].(string)
	parse(t, file).is(`{rootPasswordFile: admin/password, users: [{name: apisix, passwordFile: admin/apisix, readWrite: [/apisix]}, {name: "007", read: ["no"]}]}`)
	all.pod(t).at("volumes.auth.projected.sources").is(`[{configMap: {name: db-autoetcd-users}},
		{secret: {name: admin, items: [{key: apisix, path: admin/apisix}]}}, {secret: {name: admin, items: [{key: password, path: admin/password}]}}]`)
	all.pod(t).at("containers.etcd.env.AUTOETCD_AUTH_FILE.value").is("/etc/autoetcd/auth/Users.yaml")
}

func TestAccessThatCannotWorkIsRefused(t *testing.T) {
	for set, want := range map[string]string{
		"auth.users[0].name=app":                        "need auth.enabled",
		"auth.enabled=true,tls.enabled=false":           "auth.rootPassword.secret",
		"auth.enabled=true,tls.clients.serverOnly=true": "auth.rootPassword.secret",
		"auth.enabled=true,enableV2=true":               "v2 API is off",
		"kind=DaemonSet,networkPolicy.enabled=true":     "needs kind: StatefulSet",
	} {
		if _, err := template(t, "db", "--set", set); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", set, err, want)
		}
	}
}

func TestOnlyMembersReachThePeerPort(t *testing.T) {
	policy := render(t, "--set", "networkPolicy.enabled=true,networkPolicy.clients[0].podSelector.matchLabels.app=web,selectorLabels.app=etcd").get(t, "NetworkPolicy/db-autoetcd")
	policy.at("spec.ingress").is(`[{ports: [{port: 2379}, {port: 2380}, {port: 2381}], from: [{podSelector: {matchLabels: {app: etcd}}}]},
		{ports: [{port: 2379}], from: [{podSelector: {matchLabels: {app: web}}}]}, {ports: [{port: 2381}]}]`)
}
