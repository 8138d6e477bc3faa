package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/sys/files"
)

const (
	witnessKey     = "witness.json"
	witnessVersion = 1
)

// A Witness is a create-only record, in a ConfigMap, that a cluster has been created.
type Witness struct {
	// Cluster, if set, goes into the record, and another cluster's record is an error.
	Cluster string

	configMap object
}

// maxWitness is the most that a ConfigMap holds.
const maxWitness = 1 << 20

type witnessRecord struct {
	Version    int               `json:"version"`
	Cluster    string            `json:"cluster,omitempty"`
	Generation *model.Generation `json:"generation"`
}

// NewWitness returns the witness in the ConfigMap NAMESPACE/NAME. It calls nothing yet.
func NewWitness(ref string) *Witness { return &Witness{configMap: configMaps.at(ref)} }

func (w *Witness) String() string { return w.configMap.String() }

// Read returns the recorded generation, or nil if there is none. A missing ConfigMap is an
// error: it may have been deleted with a record in it.
func (w *Witness) Read(ctx context.Context) (*model.Generation, error) {
	data, _, err := readData[string](ctx, w.configMap)
	if err != nil {
		return nil, err
	}
	return w.parse(data[witnessKey])
}

// Create records g, unless its lineage is there already. Another lineage is an error.
func (w *Witness) Create(ctx context.Context, g model.Generation) error {
	record, err := json.Marshal(witnessRecord{witnessVersion, w.Cluster, &g})
	if err != nil {
		return err
	}
	return updateData(ctx, w.configMap, func(data map[string]string) (map[string]string, error) {
		switch held, err := w.parse(data[witnessKey]); {
		case err != nil:
			return nil, err
		case held == nil:
			data[witnessKey] = string(record)
			return data, nil
		case held.Lineage != g.Lineage || g.Lineage == "" && held.ClusterID != g.ClusterID:
			return nil, fmt.Errorf("%s records another lineage; if that cluster is gone for good, remove the key %s from it", w, witnessKey)
		}
		return nil, nil
	})
}

func (w *Witness) parse(text string) (*model.Generation, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	var record witnessRecord
	switch err := files.ReadVersioned(strings.NewReader(text), maxWitness, witnessVersion, &record); {
	case errors.Is(err, files.ErrNewerFormat):
		return nil, fmt.Errorf("%s %w; upgrade this member", w, err)
	case err != nil || record.Generation == nil:
		return nil, fmt.Errorf("%s holds a damaged %s; remove that key while the cluster runs, or if its data is gone for good", w, witnessKey)
	}
	if w.Cluster != "" && record.Cluster != "" && record.Cluster != w.Cluster {
		return nil, fmt.Errorf("%s belongs to cluster %.80q, not %q; correct --cluster or --kube-witness", w, record.Cluster, w.Cluster)
	}
	return record.Generation, nil
}
