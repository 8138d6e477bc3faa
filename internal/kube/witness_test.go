package kube

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/test/contract"
)

func TestTheWitnessKeepsTheContract(t *testing.T) {
	serveObject(t, `{"kind":"ConfigMap","metadata":{}}`)
	contract.Witness(t, NewWitness("ns/w"))
}

func TestOneOfManyFoundersIsWitnessed(t *testing.T) {
	s := serveObject(t, `{"kind":"ConfigMap","metadata":{},"data":{"note":"kept"}}`)
	w := NewWitness("ns/w")
	w.Cluster = "one"
	if g, err := w.Read(t.Context()); g != nil || err != nil {
		t.Fatalf("an empty witness gives %v, %v", g, err)
	}

	var wg sync.WaitGroup
	winners := make(chan model.Generation, 8)
	for i := range cap(winners) {
		wg.Go(func() {
			g := model.Generation{ClusterID: 1<<63 + model.ID(i), Lineage: fmt.Sprint("lineage", i), Number: 1}
			if err := w.Create(t.Context(), g); err != nil {
				expectError(t, err, "ConfigMap ns/w", "another lineage")
			} else {
				winners <- g
			}
		})
	}
	if wg.Wait(); len(winners) != 1 {
		t.Fatalf("%d founders succeed", len(winners))
	}
	winner := <-winners
	if err := w.Create(t.Context(), model.Generation{ClusterID: 7, Lineage: winner.Lineage, Number: 2}); err != nil || s.writes != 1 {
		t.Errorf("the same lineage again gives %v, and %d writes in all", err, s.writes)
	}
	if g, err := w.Read(t.Context()); !reflect.DeepEqual(g, &winner) || !strings.Contains(fmt.Sprint(s.object), "note:kept") {
		t.Errorf("got %v, %v from %v", g, err, s.object)
	}
}

func TestOnlyAnEmptyRecordReadsAsEmpty(t *testing.T) {
	w := NewWitness("ns/w")
	w.Cluster = "one"
	for record, want := range map[string]string{
		`{"version":2,"generation":"reshaped"}`:         "newer autoetcd",
		`{"version":1,"cluster":"two","generation":{}}`: `belongs to cluster "two"`,
		`{"version":1}`: "damaged",
		`{"vers`:        "damaged",
		`null`:          "damaged",
	} {
		s := serveObject(t, fmt.Sprintf(`{"kind":"ConfigMap","metadata":{},"data":{%q:%q}}`, witnessKey, record))
		_, err := w.Read(t.Context())
		expectError(t, err, want)
		if expectError(t, w.Create(t.Context(), model.Generation{Lineage: "new"}), want); s.writes > 0 {
			t.Errorf("%s is overwritten", record)
		}
	}
	serve(t, answer(404, ""))
	_, err := w.Read(t.Context())
	expectError(t, err, "does not exist")
}

const witnessedByVersion1 = `{"version":1,"cluster":"c","generation":{"cluster_id":"ff","lineage":"l","number":1}}`

func TestVersion1StillTestifies(t *testing.T) {
	w := NewWitness("ns/w")
	w.Cluster = "c"
	if g, err := w.parse(witnessedByVersion1); !reflect.DeepEqual(g, &model.Generation{ClusterID: 0xff, Lineage: "l", Number: 1}) {
		t.Errorf("it reads as %v, %v", g, err)
	}
}

func FuzzWitness(f *testing.F) {
	f.Add(witnessedByVersion1)
	f.Fuzz(func(t *testing.T, text string) {
		if g, err := NewWitness("ns/w").parse(text); g == nil && err == nil && strings.TrimSpace(text) != "" {
			t.Errorf("%q reads as empty", text)
		}
	})
}
