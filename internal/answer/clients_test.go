package answer

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/dhcp"
	"github.com/bootd/bootd/http"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/inventory"
)

const proxySite = "network: {gateway: 198.18.0.254, dns: 198.18.0.53}\ndhcp: {subnets: [{cidr: 198.51.100.0/24, gateway: 198.51.100.1}]}\n"

func TestWhoGetsAnInstallScript(t *testing.T) {
	for name, c := range map[string]struct {
		settings string
		client   netip.Addr
		// want is in the script, or in the refusal.
		want string
	}{
		"the reservation":           {proxySite, addr("198.18.0.101"), "/install/"},
		"the neighbour":             {proxySite, linkAddress(reservedMAC), "/install/"},
		"another neighbour":         {proxySite, linkAddress(strangerMAC), "is at the MAC " + strangerMAC.String()},
		"the box":                   {proxySite, addr("198.18.0.1"), "bootd's own"},
		"a network that is listed":  {proxySite, addr("198.51.100.7"), boot.ServerArg},
		"one that is not":           {proxySite, addr("203.0.113.7"), "dhcp.subnets"},
		"no lease from this server": {siteFiles["bootd.yaml"], addr("198.51.100.7"), "has not leased"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.write("bootd.yaml", c.settings)
			r.crash()
			r.Builtin = &Builtin{tried: make(chan struct{}), built: builtinImage{dir: "builtin/x", arch: boot.AMD64}}
			close(r.Builtin.tried)
			got, err := HTTP{r.Answers}.Script(reservedMAC, "", c.client)
			if err != nil {
				got = err.Error()
			}
			_, refused := errors.AsType[*http.Refusal](err)
			if !strings.Contains(got, c.want) || refused && strings.Contains(got, "/install/") {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

// Its inventory is no secret, as the discovery agent gives it to anyone.
func TestBehindARouterTheInstallerHasItsStaticAddress(t *testing.T) {
	r := newRig(t)
	r.write("bootd.yaml", proxySite)
	r.write("profiles/02-00-00-00-00-02.yaml", "role: worker\nip: 198.51.100.20\n")
	r.crash()
	inv := inventory.Inventory{BootID: "discovery", Disks: []inventory.Disk{{Name: "vda", Contents: inventory.Empty}}}
	_, err := r.Fleet.Send(r.Context(), workerMAC, host.Scraped{From: host.Client{Address: addr("198.51.100.7"), Tie: host.ByHardware}, Inventory: &inv})
	r.must(err)
	inv.BootID = "installer"
	_, err = HTTP{r.Answers}.Guard(r.Context(), r.secret(workerMAC), addr("198.51.100.7"), &inv, http.Proof{})
	if refusal, ok := errors.AsType[*http.Refusal](err); !ok || refusal.Status != 403 {
		t.Errorf("another address got %v", err)
	}
	_, err = HTTP{r.Answers}.Guard(r.Context(), r.secret(workerMAC), addr("198.51.100.20"), &inv, http.Proof{})
	r.must(err)
}

// An early bond takes the installer to a VLAN that bootd's DHCP does not serve.
func TestAnInstallerWithoutATieIsSentToDiscoveryFirst(t *testing.T) {
	r := newRig(t)
	r.write("profiles/02-00-00-00-00-02.yaml", fmt.Sprintf("role: worker\nnetwork: {vlan: 20, bond: {early: true, members: [%q]}}\n", workerMAC))
	r.crash()
	inv := inventory.Inventory{
		BootID: "first", Interfaces: []inventory.Interface{{Name: "eth0", MAC: workerMAC.String()}},
		Disks: []inventory.Disk{{Name: "vda", Contents: inventory.Empty}},
	}
	_, err := HTTP{r.Answers}.Guard(r.Context(), r.secret(workerMAC), addr("203.0.113.7"), &inv, http.Proof{})
	if view := r.is(workerMAC, boot.StatePending, ""); err == nil || view.Plan != boot.Discovery {
		t.Fatalf("the guard got %v, and the next boot is %s", err, view.Plan)
	}
	inv.BootID = "discovery"
	r.must(r.scrape(workerMAC, inv))
	inv.BootID = "second"
	_, err = HTTP{r.Answers}.Guard(r.Context(), r.secret(workerMAC), addr("203.0.113.7"), &inv, http.Proof{})
	r.must(err)
}

func (r *rig) scrape(mac boot.MAC, inv inventory.Inventory) error {
	_, err := r.Fleet.Send(r.Context(), mac, host.Scraped{From: host.Client{Address: linkAddress(mac), Tie: host.ByNeighbour}, Inventory: &inv})
	return err
}

func TestAMachineThatBootsFromAnotherNICGetsItsProfile(t *testing.T) {
	r := newRig(t)
	r.bootFile(strangerMAC, uefi)
	r.crash()
	r.bootFile(strangerMAC, uefi)
	r.must(r.scrape(strangerMAC, inventory.Inventory{
		Interfaces: []inventory.Interface{{MAC: strangerMAC.String()}, {MAC: reservedMAC.String()}},
		Disks:      []inventory.Disk{{Name: "vda", Contents: inventory.Empty}},
	}))
	if view := r.is(strangerMAC, boot.StatePending, ""); view.Hostname != "w0" {
		t.Errorf("it is %q", view.Hostname)
	}
	r.install(strangerMAC)
}

// An installed host gets no boot file, so its firmware's UUID is all that bootd learns.
func TestFirmwareShowsASecondClaimant(t *testing.T) {
	const smbios, swapped = "00112233-4455-6677-8899-aabbccddeeff", "33221100-5544-7766-8899-aabbccddeeff"
	madeUp, other := [2]string{"0a0b0c0d-0001-0002-0003-020000000001", "0d0c0b0a-0100-0200-0003-020000000001"}, [2]string{"1234", "3412"}
	for name, c := range map[string]struct {
		// before is what the ROM sent ahead of the install, if it asked at all.
		before   *[2]string
		uuid     string
		after    [2]string
		claimant bool
	}{
		"the same machine":          {nil, smbios, [2]string{smbios, swapped}, false},
		"in the other byte order":   {nil, smbios, [2]string{swapped, smbios}, false},
		"a ROM that makes one up":   {&madeUp, smbios, madeUp, false},
		"a ROM that sends none":     {nil, smbios, [2]string{}, false},
		"a machine without SMBIOS":  {&[2]string{}, "", other, false},
		"another machine":           {&madeUp, smbios, other, true},
		"the first was no firmware": {nil, "", other, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			netboot := func(uuids [2]string) { r.dhcp().BootFile(dhcp.Request{MAC: workerMAC, Client: uefi, UUIDs: uuids}) }
			if c.before != nil {
				netboot(*c.before)
			}
			secret := r.secret(workerMAC)
			inv := &inventory.Inventory{BootID: "b", System: inventory.System{UUID: c.uuid}, Disks: []inventory.Disk{{Name: "vda", Contents: inventory.Empty}}}
			_, err := HTTP{r.Answers}.Guard(r.Context(), secret, r.clientOf(secret), inv, http.Proof{})
			r.must(err)
			r.must(HTTP{r.Answers}.Result(r.Context(), secret, r.clientOf(secret), inventory.Result{OK: true}, http.Proof{}))
			netboot(c.after)
			view := r.is(workerMAC, boot.StateInstalled, "")
			if got := strings.Contains(view.Reason(), "booted with its MAC"); got != c.claimant {
				t.Errorf("its reason is %q", view.Reason())
			}
		})
	}
}
