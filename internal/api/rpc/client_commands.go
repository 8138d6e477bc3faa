package rpc

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/model"
)

// Preview says what a recovery or a restore would do.
func (c *Client) Preview(ctx context.Context, address string, request model.Command) (model.Preview, error) {
	return call[model.Preview](ctx, c, address, previewPath, request)
}

// Inventory reads, into found, the auth state and the leased keys of the data on a host.
func (c *Client) Inventory(ctx context.Context, address string, found any) error {
	body, err := c.post(ctx, address, inventoryPath, struct{}{})
	if err != nil {
		return err
	}
	defer body.Close()
	return json.NewDecoder(io.LimitReader(body, maxInventory)).Decode(found)
}

// Upload sends the snapshot, in etcd's format, for a request to restore.
func (c *Client) Upload(ctx context.Context, address string, snapshot io.Reader) error {
	body, err := c.send(ctx, address, uploadPath, snapshot)
	if err != nil {
		return err
	}
	return body.Close()
}

// CarryOut waits for the outcome of a recovery request. A *Refusal means that it was not taken;
// after any other error, it may have been.
func (c *Client) CarryOut(ctx context.Context, address string, request model.Request) (model.Outcome, error) {
	return call[model.Outcome](ctx, c, address, requestPath, request)
}

// Aside describes one copy of set-aside data.
type Aside struct {
	Name   string    `json:"name"`
	Path   string    `json:"path"`
	Bytes  int64     `json:"bytes"`
	Time   time.Time `json:"time,omitzero"`
	Reason string    `json:"reason"`
}

// ListAside returns what a host has set aside, oldest first.
func (c *Client) ListAside(ctx context.Context, address string) ([]Aside, error) {
	return call[[]Aside](ctx, c, address, listAsidePath, struct{}{})
}

// DeleteAside deletes one copy for good.
func (c *Client) DeleteAside(ctx context.Context, address, name string) error {
	_, err := call[struct{}](ctx, c, address, deleteAsidePath, name)
	return err
}

// Status asks for what the status port serves.
func (c *Client) Status(ctx context.Context, address string) (status.Status, error) {
	return call[status.Status](ctx, c, address, statusPath, struct{}{})
}

// Retire finds the host that target names and, if confirmed, retires it.
func (c *Client) Retire(ctx context.Context, address, target string, confirm bool) (model.Member, error) {
	return call[model.Member](ctx, c, address, retirePath, retirement{Target: target, Confirm: confirm})
}

// BackupNow returns the revision of a new snapshot, once that is in the store.
func (c *Client) BackupNow(ctx context.Context, address string) (int64, error) {
	return call[int64](ctx, c, address, backupPath, backupRequest{})
}

// Pause holds back every unasked change for so long, or with zero ends that.
func (c *Client) Pause(ctx context.Context, address string, length time.Duration) (model.PauseOutcome, error) {
	return call[model.PauseOutcome](ctx, c, address, pausePath, length)
}

// Usage has a member count its keys, which takes the longer the busier it is.
func (c *Client) Usage(ctx context.Context, address string, query model.UsageQuery) (model.Usage, error) {
	return call[model.Usage](ctx, c, address, usagePath, query)
}
