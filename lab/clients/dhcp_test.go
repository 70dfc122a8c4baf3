//go:build real

package clients

import (
	"net/netip"
	"testing"

	"github.com/bootd/bootd/lab"
)

const (
	network  = "network: {gateway: 198.18.0.254, dns: [198.18.0.53]}\n"
	settings = "mask=255.255.255.0 router=198.18.0.254 dns=198.18.0.53 name="
	rival    = "another DHCP server answers on this VLAN"
)

// The pool has one address, so a second machine shows who holds it.
func TestLeaseLastsUntilItIsReleased(t *testing.T) {
	for name, start := range clients {
		t.Run(name, func(t *testing.T) {
			const only = "198.18.0.100"
			r := newRig(t, network+"dhcp: {mode: server, range: "+only+"-"+only+"}\n")
			r.serve()
			first := start(r, r.machine(r.network, macNumber(1)))
			address, got := first.lease()
			equal(r, "the lease", address+" "+got, only+" "+settings)
			equal(r, "the renewal", first.renew(), only)

			r.bootd.Kill()
			r.serve()
			second := start(r, r.machine(r.network, macNumber(2)))
			r.expect(r.bootd.Log, `"level":"warn".*the pool `+only+"-"+only+" is exhausted.*widen the `range`.*"+macNumber(2))
			equal(r, "the renewal after kill -9", first.renew(), only)

			first.release()
			address, _ = second.lease()
			equal(r, "the lease after a release", address, only)
		})
	}
}

func TestReservation(t *testing.T) {
	for name, start := range clients {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, network+serverMode)
			r.serve()
			c := start(r, r.machine(r.network, reservedMAC))
			address, got := c.lease()
			equal(r, "the lease", address+" "+got, reservedIP+" "+settings+"w0")
			r.bootd.Kill()
			r.serve()
			equal(r, "the renewal after kill -9", c.renew(), reservedIP)
		})
	}
}

func TestStaticAddressOnTheLinkIsNotOffered(t *testing.T) {
	r := newRig(t, "dhcp: {mode: server, range: 198.18.0.100-198.18.0.101}\n")
	r.watch(r.host(r.network, "198.18.0.100/24"), "ip protocol icmp drop")
	r.serve()
	r.offersOnly(r.network, "198.18.0.101", "198.18.0.100")
}

func TestStaticAddressBehindARouterIsNotOffered(t *testing.T) {
	r := newRig(t, `dhcp:
  mode: server
  range: 198.18.0.100-198.18.0.199
  subnets: [{cidr: 198.51.100.0/24, range: 198.51.100.50-198.51.100.51, gateway: 198.51.100.1}]
`)
	far := r.newNetwork()
	router := r.host(r.network, "198.18.0.254/24")
	r.must(router.Connect(far, netip.MustParsePrefix("198.51.100.1/24")))
	_, err := router.Relay(r.ctx, netip.MustParseAddr(server))
	r.must(err)
	r.must(r.box.Gateway(netip.MustParseAddr("198.18.0.254")))
	r.must(r.host(far, "198.51.100.50/24").Gateway(netip.MustParseAddr("198.51.100.1")))
	r.serve()
	r.offersOnly(far, "198.51.100.51", "198.51.100.50")
}

// offersOnly drains a pool of two addresses, of which one is in use.
func (r *rig) offersOnly(network *lab.Network, free, used string) {
	r.Helper()
	first := r.run(r.machine(network, macNumber(1)), r.udhcpcCommand("-n -q -t 30 -r "+used)...)
	matches(r, "the lease of a client that wishes for "+used, first, "lease bound "+free)
	r.expect(r.bootd.Log, `"ip":"`+used+`".*a device without a lease uses an address in the pool`)
	second := r.start(r.machine(network, macNumber(2)), r.udhcpcCommand("")...)
	r.expect(r.bootd.Log, `is exhausted \(devices without a lease use 1 .*`+macNumber(2))
	equal(r, "offers to a second client", second.Count("select"), 0)
}

func (r *rig) dnsmasq() *lab.Host {
	r.Helper()
	host := r.host(r.network, "198.18.0.254/24")
	_, err := host.Dnsmasq(r.ctx, netip.MustParseAddr("198.18.0.200"), netip.MustParseAddr("198.18.0.220"))
	r.must(err)
	return host
}

func TestWarningOfAnotherServer(t *testing.T) {
	alone := newRig(t, serverMode)
	alone.serve()
	address, _ := startUdhcpc(alone, alone.machine(alone.network, macNumber(1))).lease()
	equal(alone, "the lease", address, "198.18.0.100")

	// This one starts later, so by its warning the first has ended its search too.
	r := *alone
	r.network = r.newNetwork()
	var err error
	r.bootd, err = r.host(r.network, server+"/24").Bootd("")
	r.must(err)
	r.must(r.bootd.Write("bootd.yaml", "interface: eth0\n"+serverMode))
	r.dnsmasq()
	r.serve()
	r.expect(r.bootd.Log, `"level":"warn".*"server":"198.18.0.254".*`+rival)
	equal(alone, "warnings with no other server", alone.bootd.Log.Count("DHCP server"), 0)
}

// asBIOS makes udhcpc ask as PXE firmware does.
const asBIOS = " -V PXEClient:Arch:00000:UNDI:002001 -x 0x5d:0000 -O 67"

func TestProxySpeaksOnlyToFirmware(t *testing.T) {
	r := newRig(t, network)
	r.serve()
	r.dnsmasq()
	r.run(r.box, "nft", "-f", r.file(`table ip lab {
chain out {
type filter hook output priority 0
udp sport {67, 4011} counter comment "answers"
}
}
`))
	for _, mac := range []string{macNumber(1), reservedMAC} {
		c := newDhclient(r, r.machine(r.network, mac))
		address, _ := c.lease()
		matches(r, "the lease from dnsmasq", address, `^198\.18\.0\.2\d\d$`)
		c.expect(c.program.Log, "^lease RENEW")
	}
	equal(r, "answers to dhclient", r.packets(r.box, "answers"), "0")

	r.start(r.machine(r.network, macNumber(2)), r.udhcpcCommand(asBIOS)...)
	r.eventually("an answer to firmware", func() bool { return r.packets(r.box, "answers") != "0" })
}
