package engine

import (
	"go.etcd.io/etcd/server/v3/storage/schema"

	"github.com/autoetcd/autoetcd/internal/etcd/datadir"
)

// Admins reads what this member has applied, so it needs no quorum. It reports
// false if etcd is stopping.
func (e *Engine) Admins() (datadir.Admins, bool) {
	var admins datadir.Admins
	if !e.whileOpen(func() {
		users := schema.NewAuthBackend(e.server.Logger(), e.server.Backend()).GetAllUsers()
		admins = datadir.AdminsAmong(users, e.AuthEnabled())
	}) {
		return datadir.Admins{}, false
	}
	return admins, true
}
