// Package rpc is the protocol that agents and admin commands speak on the peer port:
// its messages, its client, its routes, and the checks of who may use them.
package rpc

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/roster"
)

// The protocol is JSON over HTTP, with its version in the path. Within a
// version, fields are only added, and unknown ones are ignored.
const (
	exchangePath    = "/autoetcd/v1/exchange"
	snapshotPath    = "/autoetcd/v1/snapshot"
	retirePath      = "/autoetcd/v1/retire"
	previewPath     = "/autoetcd/v1/preview"
	inventoryPath   = "/autoetcd/v1/inventory"
	uploadPath      = "/autoetcd/v1/upload"
	requestPath     = "/autoetcd/v1/request"
	backupPath      = "/autoetcd/v1/backup"
	pausePath       = "/autoetcd/v1/pause"
	usagePath       = "/autoetcd/v1/usage"
	holdPath        = "/autoetcd/v1/hold"
	listAsidePath   = "/autoetcd/v1/set-aside/list"
	deleteAsidePath = "/autoetcd/v1/set-aside/delete"
	hasClusterPath  = "/autoetcd/v1/has-cluster"
	statusPath      = status.PeerPortPath

	// clusterHeader carries --cluster, query-escaped.
	clusterHeader = "Autoetcd-Cluster"

	// CallTimeout bounds an exchange.
	CallTimeout = 1500 * time.Millisecond
	// stallTimeout ends a request, or a snapshot, that makes no progress.
	stallTimeout = 30 * time.Second
	maxMessage   = 1 << 20
	maxInventory = 256 << 20
	maxUpload    = 1 << 40
)

// retirement asks to retire a host or, without Confirm, which host that would be.
type retirement struct {
	Target  string `json:"target"`
	Confirm bool   `json:"confirm"`
}

type backupRequest struct {
	Forwarded bool `json:"forwarded,omitempty"`
}

func validate(g model.Message) error {
	r := g.Report
	if len(g.Reaches) > model.MaxHosts || len(r.Members) > model.MaxHosts {
		return fmt.Errorf("it lists more than %d hosts", model.MaxHosts)
	}
	if len(g.Decisions) > model.MaxDecisions {
		return fmt.Errorf("it lists more than %d decisions", model.MaxDecisions)
	}
	if len(r.Pauses) > model.MaxPauses {
		return fmt.Errorf("it lists more than %d pauses", model.MaxPauses)
	}
	for _, address := range append([]string{r.Address}, g.Reaches...) {
		if canonical, err := roster.ParseAddress(address, 1); err != nil || canonical != address {
			return fmt.Errorf("%.80q is not a host:port address", address)
		}
	}
	if g.Instance == 0 || r.Disk == "" || r.Name == "" || len(r.PeerURLs) == 0 {
		return errors.New("it lacks an instance, disk state, name or peer URL")
	}
	if r.Promise != nil && !r.Promise.Valid() {
		return errors.New("its promise is incomplete")
	}
	return nil
}

var errTooLarge = fmt.Errorf("the message is larger than the limit of %d bytes", maxMessage)

func decode[T any](body io.Reader) (message T, err error) {
	text, err := io.ReadAll(io.LimitReader(body, maxMessage+1))
	switch {
	case err != nil:
		return message, err
	case len(text) > maxMessage:
		return message, errTooLarge
	}
	if err = json.Unmarshal(text, &message); err != nil {
		return message, fmt.Errorf("the message is not the JSON of this protocol: %w", err)
	}
	if exchanged, ok := any(message).(model.Message); ok {
		if err := validate(exchanged); err != nil {
			return message, fmt.Errorf("the message is malformed: %w", err)
		}
	}
	return message, nil
}
