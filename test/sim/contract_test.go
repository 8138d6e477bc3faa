package sim

import (
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/test/contract"
)

func TestTheFakesKeepTheContract(t *testing.T) {
	contract.Run(t, func(*testing.T) contract.Lab {
		w := NewWorld()
		w.store = newStore("the store", true)
		return lab{w}
	})
}

type lab struct{ *World }

func (w lab) Add(name string) contract.Host {
	h := w.host(name)
	w.boot(h)
	return contract.Host{
		Parts: h.parts(), Name: name, Address: h.address, PeerURLs: urlsOf(h.address),
		DeleteFiles: func() { w.swap(h, blankDisk()) }, SwitchOff: h.halt,
	}
}

func (w lab) Progress() {
	w.advance(time.Hour)
	w.catchUp()
}

func (w lab) BreakStore() { w.store.Problem = "it is down" }
