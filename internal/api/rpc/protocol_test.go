package rpc

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// A message as version 1 of the protocol first sent it, with a field from the future.
const firstMessage = `{"instance":"4a","sequence":7,"later":true,"reaches":["10.0.0.2:2380"],"report":{
 "cluster":"default","address":"10.0.0.1:2380","name":"a","peer_urls":["http://10.0.0.1:2380"],"roster":["10.0.0.1:2380"],
 "disk":"intact","id":"ffffffffffffff01","generation":{"cluster_id":"c1","lineage":"l","number":1},"running":true,"ready":true,
 "members":[{"id":"ffffffffffffff01","name":"a","address":"10.0.0.1:2380","peer_urls":["http://10.0.0.1:2380"]}]}}`

func TestFirstMessageIsStillUnderstood(t *testing.T) {
	g, err := decode[model.Message](strings.NewReader(firstMessage))
	if err != nil {
		t.Fatal(err)
	}
	if g.Report.ID != 0xffffffffffffff01 || !g.Report.Serves() || g.Report.Generation.ClusterID != 0xc1 || g.Sequence != 7 {
		t.Errorf("decoded %+v", g)
	}
}

func TestBadMessagesNameTheirFault(t *testing.T) {
	for text, want := range map[string]string{
		"":   "not the JSON",
		"{}": "not a host:port",
		strings.Replace(firstMessage, `"4a"`, `"zz"`, 1):                      "hexadecimal",
		strings.Replace(firstMessage, `10.0.0.2:2380`, `10.0.0.2:2380/x?`, 1): "not a host:port",
		strings.Replace(firstMessage, `"running"`, `"promise":{},"x"`, 1):     "promise",
	} {
		if _, err := decode[model.Message](strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
	if _, err := decode[model.Message](strings.NewReader(strings.Repeat(" ", maxMessage+1))); !errors.Is(err, errTooLarge) {
		t.Errorf("oversized: got %v", err)
	}
}

// Whatever a peer sends that passes decoding, plan must be able to look at.
func FuzzMessage(f *testing.F) {
	f.Add([]byte(firstMessage))
	f.Fuzz(func(t *testing.T, text []byte) {
		g, err := decode[model.Message](bytes.NewReader(text))
		if err != nil {
			return
		}
		if _, err := json.Marshal(g); err != nil {
			t.Fatal(err)
		}
		for _, disk := range []model.Disk{model.Blank, model.Intact, model.Damaged} {
			o := plan.Observation{
				Self:      &model.Report{Address: "self:2380", Roster: []string{"self:2380"}, Disk: disk, NextID: 1, Generation: g.Report.Generation},
				Peers:     []model.Peer{{Address: g.Report.Address, Report: &g.Report, Reachable: true}},
				CalledAll: true, Listened: true,
			}
			plan.Summarize(o)
			if plan.Next(o).Reason == "" {
				t.Fatal("a decision without a reason")
			}
		}
	})
}

// Whatever an admin command sends, plan refuses it or has a reason for its next step.
func FuzzRequests(f *testing.F) {
	f.Add([]byte(`{"target":" A ","keep":"a","snapshot":{"revision":7},"id":"9","hosts":["10.0.0.1:2380"],"above":1}`))
	f.Add([]byte(`{"id":"9","hosts":[],"above":1}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		self, _ := decode[model.Message](strings.NewReader(firstMessage))
		o := plan.Observation{Self: &self.Report, CalledAll: true, Policy: plan.Policy{MaxVoters: 5}}
		if request, err := decode[retirement](bytes.NewReader(text)); err == nil {
			if m, err := plan.Retirement(o, request.Target); err == nil {
				t.Errorf("%q retires the only voter, %v", request.Target, m)
			}
		}
		if request, err := decode[model.Command](bytes.NewReader(text)); err == nil {
			if _, err := plan.PrepareRequest(o, request); err == nil && request.Snapshot == nil {
				t.Error("a cluster with quorum would be recovered")
			}
		}
		if request, err := decode[model.Request](bytes.NewReader(text)); err == nil {
			o.Request, o.Self.Running, o.Self.Ready = &request, false, false
			if plan.Next(o).Reason == "" {
				t.Error("a decision without a reason")
			}
		}
	})
}
