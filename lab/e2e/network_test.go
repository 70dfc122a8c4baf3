//go:build real

package e2e

import (
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/lab"
)

const (
	dropTFTP  = "udp dport 69 drop"
	dropAgent = "tcp sport 8080 drop"
	proxyMode = "dhcp: {mode: proxy}"
	dhcpOff   = "dhcp: {mode: off}"
)

const relayed = `dhcp:
  mode: server
  range: 198.18.0.100-198.18.0.199
  subnets: [{cidr: 198.51.100.0/24, range: 198.51.100.50-198.51.100.99, gateway: 198.51.100.1}]
`

func relayAndFirewall(t *testing.T) {
	r := newNetwork(t, images)
	far, err := r.lab.Network()
	r.must(err)
	router := r.router()
	r.must(router.Connect(far, netip.MustParsePrefix("198.51.100.1/24")))
	r.must(r.host.Gateway(netip.MustParseAddr("198.18.0.254")))
	r.must(r.host.SetMTU(1000))
	r.must(router.SetMTU(1000))
	relay, err := router.Relay(ctx, netip.MustParseAddr("198.18.0.1"))
	r.must(err)
	r.serve(relayed)
	r.addMachine(lab.Hardware{Firmware: lab.UEFI, NICs: []lab.NIC{{MAC: mac, Network: far}}})

	r.Log("A firewall drops TFTP")
	r.must(r.host.Firewall(dropTFTP))
	r.must(r.machine.PowerOn())
	r.console("PXE-E18: Server response timeout")
	r.stuck("offered a boot file and never fetched the loader")

	r.Log("It lets TFTP through, and drops the agent's answers")
	r.must(r.host.Firewall(dropAgent))
	r.must(r.machine.PowerOn())
	r.must(r.bootd.AwaitReason(ctx, mac, "stuck: booted and the agent cannot be reached: "))

	r.Log("Without it, the running machine is discovered")
	r.must(r.host.Firewall())
	equal(r, "the address", r.discovered("fetched ipxe.efi by TFTP").IP, "198.51.100.50")
	if relay.Count("Adding .* relay agent option") == 0 {
		t.Error("the relay added no option 82")
	}
}

func secondNICAsProxy(t *testing.T) {
	r := newNetwork(t, images)
	r.serve(proxyMode)
	r.dnsmasq()
	r.addMachine(lab.Hardware{Firmware: lab.UEFI, NICs: []lab.NIC{
		{MAC: mac, Network: r.network, NoBoot: true},
		{MAC: secondMAC, Network: r.network},
	}})
	r.must(r.machine.PowerOn())
	r.console("Start PXE over IPv4")
	// The first NIC's MAC finds the host only once the inventory has joined them.
	host := r.discovered("fetched ipxe.efi by TFTP")
	equal(r, "the NIC that booted", host.MAC, secondMAC)
	equal(r, "NICs", len(host.Inventory.Interfaces), 2)
}

func taggedPort(t *testing.T) {
	r := newNetwork(t, images)
	r.serve(serverMode + "network: {vlan: 300}\n")
	r.addMachine(lab.Hardware{
		Firmware: lab.UEFI, NICs: []lab.NIC{{MAC: mac, Network: r.network, VLAN: 300}}, Disks: []lab.Disk{targetDisk},
	})
	r.must(r.machine.PowerOn())
	r.console("Start PXE over IPv4")
	r.console(bootdsLoader)
	equal(r, "the loader's first link", r.console(`Configuring.*\((net\S+) `)[0], "net0-300")
	r.console(`vlan300 \(` + mac + `\) has the address 198.18.0.100`)
	host := r.discovered("fetched ipxe.efi by TFTP")
	equal(r, "NICs", len(host.Inventory.Interfaces), 1)
	equal(r, "the NIC", host.Inventory.Interfaces[0].Name, "eth0")

	r.Log("The live system tags its frames too")
	r.run("assets", "import", "scos", images.SCOS)
	r.must(r.bootd.Write(profile+".yaml", workerProfile))
	equal(r, "the live system's address", r.console(`live system: address=(.*)`)[0], "198.18.0.11/24 on vlan300")
	r.console("the rootfs is arriving")
}

func uefiWithDHCPOff(t *testing.T) {
	r := newRig(t, dhcpOff, lab.Hardware{Firmware: lab.UEFI})
	r.dnsmasq(r.documentedOptions()...)
	r.must(r.machine.PowerOn())
	r.console(bootdsLoader)
	r.discovered("fetched its discovery script")
}

func biosLoaderWithDHCPOff(t *testing.T) {
	r := newRig(t, dhcpOff, lab.Hardware{Firmware: lab.BIOS})
	// Without this line dnsmasq takes QEMU's iPXE for a plain PXE ROM.
	r.dnsmasq(slices.DeleteFunc(r.documentedOptions(), func(line string) bool { return strings.HasSuffix(line, ",iPXE") })...)
	r.must(r.machine.PowerOn())
	r.console(`undionly.kpxe\.+ ?ok`)
	r.console(bootdsLoader)
	r.discovered("fetched its discovery script")
}

// bootdsLoader is the start of its banner. QEMU's ROM has a longer version.
const bootdsLoader = `iPXE 1\.0\.0\+ -- Open Source Network Boot Firmware`

// documentedOptions gives the lines that the manual tells an operator to give dnsmasq.
func (r *rig) documentedOptions() []string {
	manual, err := os.ReadFile("../../docs/networks.md")
	r.must(err)
	options := regexp.MustCompile(`(?m)^dhcp-[a-z]+=.*`).FindAllString(string(manual), -1)
	if len(options) == 0 {
		r.Fatal("docs/networks.md has no options for dnsmasq")
	}
	return options
}

func (r *rig) router() *lab.Host {
	router, err := r.lab.Host(r.network, netip.MustParsePrefix("198.18.0.254/24"))
	r.must(err)
	return router
}

// dnsmasq gives the network a DHCP server that is not bootd.
func (r *rig) dnsmasq(options ...string) *lab.Log {
	log, err := r.router().Dnsmasq(ctx, netip.MustParseAddr("198.18.0.200"), netip.MustParseAddr("198.18.0.220"), options...)
	r.must(err)
	return log
}
