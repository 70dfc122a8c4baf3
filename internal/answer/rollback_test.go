package answer

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/http"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/inventory"
)

func TestThenWorkersCancelledOrderDoesNotComeBackAfterARollback(t *testing.T) {
	for name, placed := range map[string]bool{"to before it was placed": false, "to when it was open": true} {
		t.Run(name, func(t *testing.T) {
			r := newCluster(t)
			r.assign(3, "role: master\n")
			r.install(node(0))
			disk := r.is(node(0), boot.StateInstalled, "").Host.Inventory.Disks[0]
			if placed {
				r.completeBootstrap()
			}
			database := filepath.Join(r.dir, "state", store.DatabaseFile)
			r.stop()
			old, err := os.ReadFile(database)
			r.must(err)
			r.start()

			r.completeBootstrap()
			r.is(node(0), boot.StatePending, "reinstall")
			url := r.secret(node(0))
			r.must(r.Fleet.Cancel(t.Context(), node(0)))
			r.stop()
			r.must(os.WriteFile(database, old, 0o600))
			r.start()

			r.completeBootstrap()
			r.is(node(0), boot.StateInstalled, "confirm")
			if answer, err := (HTTP{r.Answers}).Guard(t.Context(), url, r.clientOf(url), &inventory.Inventory{BootID: "next", Disks: []inventory.Disk{disk}}, http.Proof{}); err == nil {
				t.Errorf("the guard got %+v", answer)
			}
		})
	}
}
