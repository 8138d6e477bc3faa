package agent

import (
	"context"
	"io"

	"github.com/autoetcd/autoetcd/internal/plan"
)

// Preview says what a recovery would do, or with a snapshot, a restore.
func (c *Client) Preview(ctx context.Context, address, keep string, snapshot *plan.Snapshot) (plan.Preview, error) {
	return call[plan.Preview](ctx, c, address, previewPath, recoveryRequest{Keep: keep, Snapshot: snapshot})
}

// Upload sends the snapshot, in etcd's format, for an order to restore.
func (c *Client) Upload(ctx context.Context, address string, snapshot io.Reader) error {
	body, err := c.send(ctx, address, uploadPath, snapshot)
	if err != nil {
		return err
	}
	return body.Close()
}

// Order returns the number of the new generation, once that serves.
func (c *Client) Order(ctx context.Context, address string, order plan.Order) (uint64, error) {
	return call[uint64](ctx, c, address, orderPath, order)
}
