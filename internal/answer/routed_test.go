package answer

import (
	"crypto/rand"
	"net/netip"
	"slices"
	"testing"

	"github.com/bootd/bootd/http"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

var firstRouted, secondRouted = addr("198.51.100.7"), addr("198.51.100.8")

func newRoutedRig(t *testing.T) *rig {
	r := newRig(t)
	r.write("bootd.yaml", proxySite)
	r.crash()
	return r
}

func withSerial(serial string) *inventory.Inventory {
	return &inventory.Inventory{BootID: rand.Text(), System: inventory.System{Serial: serial}, Disks: []inventory.Disk{{Name: "vda", Contents: inventory.Empty}}}
}

func (r *rig) tell(e host.Event) error {
	_, err := r.Fleet.Send(r.Context(), workerMAC, e)
	return err
}

func (r *rig) worker() fleet.View {
	r.Helper()
	v, err := r.Fleet.Diagnosed(workerMAC)
	r.must(err)
	return v
}

// discoverAt and guardAt are boots with the worker's MAC.
func (r *rig) discoverAt(address netip.Addr, serial string) error {
	from, err := r.Fleet.Identify(r.worker(), address)
	if err != nil {
		return err
	}
	return r.tell(host.Scraped{From: from, Inventory: withSerial(serial)})
}

func (r *rig) guardAt(address netip.Addr, serial string) error {
	_, err := HTTP{r.Answers}.Guard(r.Context(), r.secret(workerMAC), address, withSerial(serial), http.Proof{})
	return err
}

func TestARediscoveryIsNoOpeningForAnImpostor(t *testing.T) {
	unlisted := addr("203.0.113.7")
	for name, c := range map[string]struct {
		first, second netip.Addr
		serial        string
		taken         bool
	}{
		"a new board behind a router":      {firstRouted, secondRouted, "other", true},
		"another from an unlisted network": {firstRouted, unlisted, "other", false},
		"a new board on the link":          {linkAddress(workerMAC), linkAddress(workerMAC), "other", true},
		"a move off the link":              {linkAddress(workerMAC), firstRouted, "own", true},
		"another from a network beyond it": {linkAddress(workerMAC), firstRouted, "other", false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRoutedRig(t)
			r.must(r.discoverAt(c.first, "own"))
			r.must(r.tell(host.Rediscover{}))
			if err := r.discoverAt(c.second, c.serial); (err == nil) != c.taken {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAMachineThatIsRefusedOverAndOverSaysWhy(t *testing.T) {
	r := newRoutedRig(t)
	denied := func() bool {
		return slices.ContainsFunc(r.worker().Reasons, func(c condition.Condition) bool { return c.Code == condition.Denied })
	}
	r.must(r.discoverAt(firstRouted, "old board"))
	for range 4 {
		if r.guardAt(firstRouted, "new board") == nil {
			t.Fatal("it got a go-ahead")
		}
		r.Fleet.Note(workerMAC, timeline.KindScript, "fetched its install script")
		r.Fleet.Note(workerMAC, timeline.KindKernel, "fetched the kernel")
	}
	if v := r.worker(); !denied() || v.Stuck != nil {
		t.Errorf("its reasons are %v", v.Reasons)
	}

	r.write("profiles/"+workerMAC.Dashes()+".yaml", "role: discovery\n")
	r.Files.Refresh()
	if r.discoverAt(firstRouted, "new board") == nil || !denied() {
		t.Errorf("in discovery its reasons are %v", r.worker().Reasons)
	}
	r.must(r.tell(host.Rediscover{}))
	r.must(r.discoverAt(firstRouted, "new board"))
	if denied() {
		t.Error("the refusal outlasts its cure")
	}
}

// The cure of a second claimant is to reinstall, and then to trust.
func TestAnInstallAfterASecondClaimantIsTheOneThatCounts(t *testing.T) {
	r := newRoutedRig(t)
	r.must(r.discoverAt(firstRouted, "impostor"))
	r.must(r.guardAt(firstRouted, "impostor"))
	r.must(r.tell(host.Rediscover{}))
	r.must(r.discoverAt(secondRouted, "own"))
	r.must(r.reinstall(workerMAC))
	r.must(r.guardAt(secondRouted, "own"))
	r.admits(true, secondRouted)
	if got := r.Fleet.NodeAddresses(r.worker()); slices.Contains(got, firstRouted) {
		t.Errorf("port 22623 admits %v", got)
	}

	r.must(r.tell(host.Trust{Changes: r.worker().Changes}))
	r.admits(true, secondRouted)
	if r.discoverAt(firstRouted, "impostor") == nil || r.worker().Host.Claimant == "" {
		t.Error("the next claimant goes unnoticed")
	}
}

func TestPort22623FollowsARoutedReinstallAndNoOtherRequest(t *testing.T) {
	r := newRoutedRig(t)
	r.must(r.discoverAt(firstRouted, "own"))
	secret := r.secret(workerMAC)
	r.must(r.guardAt(firstRouted, "own"))
	r.must(HTTP{r.Answers}.Result(r.Context(), secret, firstRouted, inventory.Result{OK: true}, http.Proof{}))
	r.must(r.reinstall(workerMAC))
	r.must(r.guardAt(secondRouted, "own"))

	_, err := HTTP{r.Answers}.Script(workerMAC, "", firstRouted)
	r.must(err)
	r.admits(true, secondRouted)
	r.admits(false, firstRouted)
}
