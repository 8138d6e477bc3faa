package daemon

import (
	"context"
	"time"
)

const (
	listAsidePath   = "/autoetcd/v1/set-aside/list"
	deleteAsidePath = "/autoetcd/v1/set-aside/delete"
)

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

func (d *Daemon) listAside(context.Context, struct{}) ([]Aside, error) {
	list := []Aside{}
	for _, aside := range d.dir.ListAside() {
		list = append(list, Aside{Name: aside.Name, Path: aside.Path, Bytes: aside.Bytes, Time: aside.Time, Reason: aside.Reason})
	}
	return list, nil
}

func (d *Daemon) deleteAside(_ context.Context, name string) (struct{}, error) {
	if err := d.dir.DeleteAside(name); err != nil {
		return struct{}{}, err
	}
	d.log.Info("delete the set-aside data "+name, "reason", "an operator asked")
	d.agent.Wake()
	return struct{}{}, nil
}
