package answer

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/http"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

func (r *rig) admits(want bool, addresses ...netip.Addr) {
	r.Helper()
	for _, address := range addresses {
		if r.Pool(config.SectionDir, config.MachineConfigPort).Admit(address) != want {
			r.Errorf("%s: admitted is %t", address, !want)
		}
	}
}

func TestPort22623FollowsProfilesAndLeases(t *testing.T) {
	r := newCluster(t)
	r.write("profiles/two-nics.yaml", "mac: ["+node(8).String()+", "+node(9).String()+"]\nrole: worker\n")
	r.assign(3, "role: worker\nnetwork: {vlan: 7}\n")
	r.assign(4, "role: discovery\n")
	r.admits(true, addr("198.18.0.10"), addr("198.18.0.11"), r.address(workerMAC), r.address(node(8)), r.address(node(9)), r.address(node(3)))
	stranger := r.address(strangerMAC)
	r.admits(false, stranger, addr("198.18.0.1"), addr("198.18.0.14"), addr("198.18.0.77"), linkAddress(workerMAC))

	r.admits(false, addr("198.18.0.14"))
	entries := r.Timelines.Of(node(4))
	if len(entries) != 1 || entries[0].Kind != timeline.KindDenied || entries[0].Repeats != 1 || !strings.Contains(entries[0].Text, "no profile with a role") {
		t.Errorf("the timeline is %+v", entries)
	}

	profile := "profiles/" + strangerMAC.Dashes() + ".yaml"
	r.write(profile, "role: worker\n")
	r.Files.Refresh()
	r.admits(true, stranger)
	r.write(profile, "role: ignore\n")
	r.Files.Refresh()
	r.admits(false, stranger)

	lease := r.address(workerMAC)
	r.skew.Store(int64(2 * r.config().DHCP.LeaseTime))
	r.admits(false, lease)
}

func TestPort22623FollowsAReinstallToANewAddress(t *testing.T) {
	r := newRig(t)
	old, next := addr("198.18.0.101"), addr("198.18.0.30")
	r.install(reservedMAC)
	profile := "profiles/" + reservedMAC.Dashes() + ".yaml"
	r.write(profile, "role: worker\nhostname: w0\nip: 198.18.0.30\n")
	r.crash()
	r.admits(true, old, next)
	r.must(r.reinstall(reservedMAC))
	_, err := r.guardWith(reservedMAC, inventory.Disk{Name: "vda", Contents: inventory.Empty})
	r.must(err)
	r.admits(true, next)
	r.admits(false, old)

	r.stop()
	r.must(os.Remove(filepath.Join(r.dir, profile)))
	r.must(os.RemoveAll(filepath.Join(r.dir, "state/last-good")))
	r.start()
	r.admits(false, next)
}

func TestPort22623TakesAnotherClustersHostOnlyWithAnOrder(t *testing.T) {
	r := newCluster(t)
	r.assign(3, "role: master\n")
	_, _ = r.guardWith(node(2), inventory.Disk{Name: "vda", Stamp: &inventory.Stamp{InstallID: "x", Role: "control-plane", ClusterID: "theirs"}})
	r.admits(false, addr("198.18.0.12"))
	r.must(r.reinstall(node(2)))
	r.admits(true, addr("198.18.0.12"))
}

func TestPort22623BesideAnotherDHCPServer(t *testing.T) {
	r := newRig(t)
	r.write("bootd.yaml", "network: {gateway: 198.18.0.100}\ndhcp: {mode: proxy, subnets: [{cidr: 198.51.100.0/24, gateway: 198.51.100.1}]}\n")
	r.crash()
	r.admits(true, linkAddress(workerMAC))
	r.admits(false, linkAddress(strangerMAC), linkAddress(ignoredMAC))

	// Behind a router, a request with the host's MAC proves nothing, and a go-ahead does.
	routed := addr("198.51.100.7")
	inv := &inventory.Inventory{
		BootID: "discovery", System: inventory.System{Serial: "S1"}, Interfaces: []inventory.Interface{{MAC: workerMAC.String()}},
		Disks: []inventory.Disk{{Name: "vda", Contents: inventory.Empty}},
	}
	r.IPAM.Locate([]boot.MAC{workerMAC}, routed)
	r.admits(false, routed)
	_, err := r.Fleet.Send(r.Context(), workerMAC, host.Scraped{From: host.Client{Address: routed, Tie: host.ByHardware}, Inventory: inv})
	r.must(err)
	guard := *inv
	guard.BootID = "installer"
	_, err = HTTP{r.Answers}.Guard(r.Context(), r.secret(workerMAC), routed, &guard, http.Proof{})
	r.must(err)
	r.admits(true, routed)
	r.admits(false, routed.Next())
}
