//go:build real

package faults

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/bootd/bootd/lab/hall"
)

const unreachable = ".*no machine reaches bootd until the interface is mended"

// ip runs commands of ip on the box.
func (r *rig) ip(commands ...string) {
	r.Helper()
	for _, command := range commands {
		_, err := r.box.Run(r.ctx, strings.Fields("ip "+command)...)
		r.must(err)
	}
}

// The kernel drops this route with the link or the address, and a network
// manager puts it back.
const routeToHall = "route replace default via 192.0.2.254"

// servesAll takes a new machine through DHCP, TFTP and HTTP, and checks the cluster.
func (r *rig) servesAll() {
	r.Helper()
	r.isUp()
	m := r.stranger()
	_, err := m.TFTP(r.ctx, r.bootFile(m))
	r.must(err)
	url, err := m.Lease(r.ctx, hall.IPXE)
	r.must(err, expect(url == scriptURL(m), "iPXE is sent to %q", url))
	_, script, err := r.installer(m).ask(r.ctx, http.MethodGet, url, nil)
	r.must(err, expect(strings.Contains(string(script), "kernel http://"+hall.Box.Addr().String()), "the script is %s", script))
}

func TestTheInterfaceGoesDownAndComesBack(t *testing.T) {
	r := newCluster(t)
	r.serve()
	r.ip("link set eth0 down")
	r.says("eth0 is down" + unreachable)
	status, err := r.status()
	r.must(err, expect(len(status.Problems) == 1 && strings.Contains(status.Problems[0].Message, "eth0 is down"), "the status has %v", status.Problems))
	r.ip("link set eth0 up", routeToHall)
	r.says("the interface is back")
	r.servesAll()
	r.must(expect(r.bootd.Count(`"serving"`) == 1, "the balancer's connections were ended for nothing"))
}

func TestTheInterfaceIsDeletedAndMadeAgain(t *testing.T) {
	r := newCluster(t)
	r.serve()
	m := r.stranger()
	r.offersToBoot(m)
	r.ip("link delete eth0")
	r.says("eth0 is gone" + unreachable)
	r.must(expect(r.detail(m).IP == m.Address, "commands do not go on"))

	r.must(r.box.Connect(r.network, hall.Box))
	r.ip("link set eth1 down", "link set eth1 name eth0", "link set eth0 up", routeToHall)
	// The new link has another MAC, which the router would take a while to notice.
	_, err := r.hall.Host.Run(r.ctx, "ip", "neigh", "flush", "all")
	r.must(err)
	r.says("the interface was made again")
	r.says(`"serving"`)
	r.servesAll()
	r.must(expect(r.detail(m).IP == m.Address, "the lease of %s is lost", m.Address))
}

func TestTheInterfaceChangesItsAddress(t *testing.T) {
	r := newCluster(t)
	r.must(r.site.Write("bootd.yaml", "interface: eth0\ndiscovery: {image: kickstart}\n"+
		strings.Replace(withCluster, "network: {", "network: {cidr: 192.0.2.0/24, ", 1)))
	r.ip("address flush dev eth0", "address add 192.0.2.7/24 dev eth0")
	r.serve()

	r.ip("address flush dev eth0")
	r.says("eth0 has no IPv4 address" + unreachable)
	r.ip("address add 198.51.100.7/24 dev eth0")
	r.says("eth0 has no address in 192.0.2.0/24" + unreachable)

	r.ip("address flush dev eth0", "link set eth0 down")
	r.ip("address add " + hall.Box.String() + " dev lo")
	squatter, err := r.box.ListenAt(netip.AddrPortFrom(hall.Box.Addr(), 8080))
	r.must(err)
	r.ip("address delete "+hall.Box.String()+" dev lo", "address add "+hall.Box.String()+" dev eth0", "link set eth0 up", routeToHall)
	r.says("address has changed from 192.0.2.7 to 192.0.2.1")
	r.says("HTTP port 8080 is in use.*still trying")
	r.must(squatter.Close())
	r.says(`"address":"192.0.2.1".*"serving"`)
	r.servesAll()
	status, err := r.status()
	r.must(err, expect(status.Address == hall.Box.Addr(), "the status has %s", status.Address))
}
