package sim

import "github.com/autoetcd/autoetcd/internal/model"

// atRest makes a fault that strikes a disk while its host is down. The host then starts.
func atRest(fault func(*disk)) func(*World, *host) {
	return func(w *World, h *host) {
		h.halt()
		if fault(&h.disk); h.disk.id == 0 && h.disk.generation.Lineage == "" {
			h.disk.generation.ClusterID = 0 // neither the WAL nor the record tells it
		}
		w.boot(h)
	}
}

func (d *disk) damage() {
	if d.state == model.Intact {
		d.state = model.Damaged
	}
}

// deleteFiles empties the directory under a running autoetcd.
func (w *World) deleteFiles(h *host) {
	if h.vanished = h.running; !h.running {
		h.disk = blankDisk()
		w.drawOffer(h)
	}
}

// unmount starts a host before its volume is there.
func (w *World) unmount(h *host) {
	if h.halt(); h.unmounted == nil {
		h.unmounted, h.disk = new(h.disk), blankDisk()
	}
	w.boot(h)
}

// mount brings the volume back, over whatever was written meanwhile. Rule 6 takes one
// that stays away for --recover-after to be gone, so it may now revive an old cluster.
func (w *World) mount(h *host) {
	if h.unmounted == nil {
		return
	}
	if f := w.familyOf(h.unmounted.generation.ClusterID); f != nil && f.rebuilding {
		f.forced = true
		w.truth.owed &^= h.unmounted.last.writes
	}
	if promise := h.unmounted.promise; promise != nil && w.truth.families[promise.Bootstrap.Generation.Lineage] != nil {
		w.truth.families[promise.Bootstrap.Generation.Lineage].forced = true
	}
	wasRunning := h.running
	h.stopEtcd()
	h.disk, h.unmounted = *h.unmounted, nil
	if w.drawOffer(h); wasRunning {
		w.boot(h)
	}
}
