package restart_test

import (
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/bmc"
	"github.com/bootd/bootd/lab/coretest"
)

const worker = "role: worker\nhostname: w0\nip: 198.18.0.21\n"

var address = netip.MustParseAddr("198.18.0.21")

type rig struct {
	*coretest.Site
	m *coretest.Machine
}

func installed(t *testing.T) rig {
	s := coretest.New(t, coretest.Server)
	m := s.Machine(1)
	m.SetProfile(worker)
	s.Must(m.Install())
	return rig{s, m}
}

func (r rig) send(e host.Event) {
	r.Helper()
	_, err := r.Fleet.Send(r.Context(), r.m.MAC, e)
	r.Must(err)
}

func (r rig) order() {
	r.Helper()
	err := r.Order("w0")
	r.Must(err)
}

func (r rig) shows(key string, at netip.Addr) error {
	_, err := r.Restarter.ReportHostKey(r.Context(), r.m.View(), at, key)
	return err
}

func (r rig) has(key string, changes int) {
	r.Helper()
	if v := r.m.View(); v.Host.SSHKey() != key || len(v.Changes) != changes {
		r.Fatalf("the pin is %q with %+v, want %q with %d changes", v.Host.SSHKey(), v.Changes, key, changes)
	}
}

func (r rig) stamp() *inventory.Stamp { return r.m.Hardware.Disks[0].Stamp }

func TestTheSSHPinFollowsTheInstall(t *testing.T) {
	r := installed(t)
	first := r.stamp()
	r.has("key of "+first.InstallID, 0)
	if r.shows("another", address) == nil {
		t.Error("another key passed")
	}
	r.LoseDatabase()
	r.has("key of "+first.InstallID, 1)
	r.Must(r.shows("key of "+first.InstallID, address))
	r.has("key of "+first.InstallID, 0)

	// The old install survives a reinstall that fails.
	r.order()
	failure, err := r.m.Begin()
	r.Must(err)
	r.has("key of "+r.stamp().InstallID, 0)
	failure.Result = inventory.Result{Error: "no image"}
	r.send(failure)
	r.m.Hardware.Disks[0].Stamp = first
	r.Must(r.m.Discover())
	r.has("key of "+first.InstallID, 0)

	// A write succeeds, and its result is lost.
	r.order()
	_, err = r.m.Begin()
	r.Must(err)
	r.Must(r.m.Discover())
	r.has("key of "+r.stamp().InstallID, 0)

	// An install that bootd did not make is found on the disk.
	r.stamp().InstallID = "OTHER"
	r.Must(r.m.Discover())
	r.has("", 0)
	r.Must(r.shows("learned", address))
	r.has("learned", 0)
}

func TestEachRunOfAScriptDropsTheSSHPin(t *testing.T) {
	r := installed(t)
	r.Write("profiles/"+r.m.MAC.Dashes()+".ipxe", "#!ipxe\nshell\n")
	r.m.SetProfile(worker + "boot: always\n")
	r.order()
	r.Pass(host.ProfileDebounce)
	r.Must(r.m.Discover())
	for _, key := range []string{"first", "second"} {
		r.send(host.Launch{Hash: r.m.View().Ticket.Hash})
		r.has("", 0)
		r.Must(r.shows(key, address))
		r.has(key, 0)
	}
}

func TestAKeyCountsOnlyWhereTheInstallShouldRun(t *testing.T) {
	for name, elsewhere := range map[string]func(rig) netip.Addr{
		"another address": func(rig) netip.Addr { return address.Next() },
		"discovery":       func(r rig) netip.Addr { r.send(host.Rediscover{}); return address },
		"the installer":   func(r rig) netip.Addr { r.order(); r.Fleet.Restarted(r.m.View()); return address },
	} {
		t.Run(name, func(t *testing.T) {
			r := installed(t)
			if r.shows("another", elsewhere(r)) == nil {
				t.Error("another key passed")
			}
			r.has("key of "+r.stamp().InstallID, 0)

			r = installed(t)
			r.stamp().InstallID = "OTHER"
			r.Must(r.m.Discover())
			r.Must(r.shows("another", elsewhere(r)))
			r.has("", 0)
		})
	}
}

// serveBMC has a new certificate each time.
func (r rig) serveBMC(at string) (address string, stop func()) {
	listener, err := net.Listen("tcp", at)
	r.Must(err)
	server := bmc.Redfish{Login: bmc.Login{Username: "admin", Password: "pw"}, Machines: []bmc.Machine{&bmc.Recorder{}}}.Serve(listener)
	r.Cleanup(server.Close)
	return listener.Addr().String(), server.Close
}

func bmcAt(address string) string {
	return "bmc: {username: admin, password_file: password, insecure: true, address: 'redfish://" + address + "'}\n"
}

func (r rig) asks(m *coretest.Machine, refused bool) {
	r.Helper()
	_, err := r.Restarter.Powered(r.Context(), m.MAC)
	if refused != (err != nil) || refused && !strings.Contains(err.Error(), "does not show the pinned key") {
		r.Fatalf("got %v", err)
	}
}

func TestABMCsPinStaysWithItsAddress(t *testing.T) {
	r := installed(t)
	r.Write("password", "pw")
	at, stop := r.serveBMC("127.0.0.1:0")
	r.m.SetProfile(worker + bmcAt(at))
	r.asks(r.m, false)

	r.Disk.Fill()
	if _, err := r.Fleet.Send(r.Context(), r.m.MAC, host.Rediscover{}); err == nil {
		t.Fatal("the store is not down")
	}
	r.asks(r.m, false)
	stop()
	r.serveBMC(at)
	r.asks(r.m, true)
	r.Crash()

	sibling, next := r.Machine(2), r.Machine(3)
	sibling.SetProfile("role: worker\nhostname: w1\n" + bmcAt(at))
	r.asks(sibling, true)
	elsewhere, _ := r.serveBMC("127.0.0.1:0")
	sibling.SetProfile("role: worker\nhostname: w1\n" + bmcAt(elsewhere))
	if changes := sibling.View().Changes; changes != nil {
		t.Errorf("the old address has left %+v", changes)
	}
	r.asks(sibling, false)

	_, err := r.Ops.Replace(r.Context(), "w0", next.MAC.String(), ops.Terms{})
	r.Must(err)
	r.Must(r.Fleet.Forget(r.Context(), r.m.MAC))
	if v := next.View(); v.Profile.BMC.Address != "" || v.Host.Pins.BMC != (host.Pin{}) {
		t.Errorf("the new machine has the old one's BMC %q, or its pin %+v", v.Profile.BMC.Address, v.Host.Pins.BMC)
	}
	next.SetProfile("role: worker\nhostname: w0\n" + bmcAt(at))
	r.asks(next, false)
}
