package daemon

import (
	"context"
	"encoding/json"
	"io"

	"github.com/autoetcd/autoetcd/internal/etcd/inventory"
	"github.com/autoetcd/autoetcd/internal/model"
)

// Preview says what a recovery or a restore would do.
func (c *Client) Preview(ctx context.Context, address string, request model.Command) (model.Preview, error) {
	return call[model.Preview](ctx, c, address, previewPath, request)
}

// Inventory returns the auth state and the leased keys of the data on a host.
func (c *Client) Inventory(ctx context.Context, address string) (found inventory.Inventory, err error) {
	body, err := c.post(ctx, address, inventoryPath, struct{}{})
	if err != nil {
		return found, err
	}
	defer body.Close()
	return found, json.NewDecoder(io.LimitReader(body, maxInventory)).Decode(&found)
}

// Upload sends the snapshot, in etcd's format, for an order to restore.
func (c *Client) Upload(ctx context.Context, address string, snapshot io.Reader) error {
	body, err := c.send(ctx, address, uploadPath, snapshot)
	if err != nil {
		return err
	}
	return body.Close()
}

// Order waits for the outcome of an order. A *Refusal means that it was not taken;
// after any other error, it may have been.
func (c *Client) Order(ctx context.Context, address string, order model.Request) (model.Outcome, error) {
	return call[model.Outcome](ctx, c, address, orderPath, order)
}
