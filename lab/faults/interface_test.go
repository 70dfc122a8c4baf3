//go:build real

package faults

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/lab/hall"
)

const unreachable = `"level":"error".*no machine reaches bootd: .*`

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
const routeToHall = "route replace default via 198.18.0.254"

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
	fetch := r.connect(hall.Box.Addr(), config.IngressHTTPPort)
	r.ip("link set eth0 down")
	r.says(unreachable + "eth0 is down")
	status, err := r.status()
	r.must(err, expect(len(status.Problems) == 1 && strings.Contains(status.Problems[0].Message, "eth0 is down"), "the status has %v", status.Problems))
	r.ip("link set eth0 up", routeToHall)
	r.says("in order again")
	r.servesAll()
	r.must(fetch())
}

func TestTheInterfaceIsDeletedAndMadeAgain(t *testing.T) {
	r := newCluster(t)
	r.serve()
	m := r.stranger()
	r.offersToBoot(m)
	r.ip("link delete eth0")
	r.says(unreachable + "eth0 is gone")
	r.must(expect(r.detail(m).IP == m.Address, "commands do not go on"))

	r.must(r.box.Connect(r.network, hall.Box))
	r.ip("link set eth1 down", "link set eth1 name eth0", "link set eth0 up", routeToHall)
	// The new link has another MAC, which the router would take a while to notice.
	_, err := r.hall.Host.Run(r.ctx, "ip", "neigh", "flush", "all")
	r.must(err)
	r.says("the interface was made again")
	r.servesAll()
	r.must(expect(r.detail(m).IP == m.Address, "the lease of %s is lost", m.Address))
}

func TestTheInterfaceChangesItsAddress(t *testing.T) {
	r := newCluster(t)
	r.must(r.site.Write("bootd.yaml", "interface: eth0\ndiscovery: {image: kickstart}\n"+
		strings.Replace(withCluster, "network: {", "network: {cidr: 198.18.0.0/24, ", 1)))
	r.ip("address flush dev eth0", "address add 198.18.0.7/24 dev eth0")
	r.serve()

	r.ip("address flush dev eth0")
	r.says(unreachable + "eth0 has no IPv4 address")
	r.ip("address add 198.51.100.7/24 dev eth0")
	r.says(unreachable + "eth0 has no address in 198.18.0.0/24")

	r.ip("address flush dev eth0", "link set eth0 down")
	r.ip("address add " + hall.Box.String() + " dev lo")
	squatter, err := r.box.ListenAt(netip.AddrPortFrom(hall.Box.Addr(), 8080))
	r.must(err)
	r.ip("address delete "+hall.Box.String()+" dev lo", "address add "+hall.Box.String()+" dev eth0", "link set eth0 up", routeToHall)
	r.says("address has changed from 198.18.0.7 to 198.18.0.1")
	r.says("HTTP port 8080 is in use.*needs attention")
	status, err := r.status()
	r.must(err, expect(len(status.Problems) == 1 && strings.Contains(status.Problems[0].Message, "HTTP port 8080"), "the status has %v", status.Problems))
	r.servesTheCluster()
	r.must(squatter.Close())
	r.says("in order again")
	r.servesAll()
	status, err = r.status()
	r.must(err, expect(status.Address == hall.Box.Addr(), "the status has %s", status.Address))
}

// connect opens a connection through the balancer, and gives a check that asks
// for the node's page on that very connection.
func (r *rig) connect(address netip.Addr, port uint16) (fetch func() error) {
	r.Helper()
	var conn net.Conn
	fetch = func() error {
		_ = conn.SetDeadline(time.Now().Add(patience))
		if _, err := io.WriteString(conn, "GET / HTTP/1.1\r\nHost: node\r\n\r\n"); err != nil {
			return err
		}
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		return errors.Join(err, expect(string(body) == page, "the balancer gave %q", body))
	}
	r.eventually(func() error {
		opened, err := r.hall.Host.Dial(r.ctx, "tcp", netip.AddrPortFrom(address, port).String())
		if err != nil {
			return err
		}
		r.Cleanup(func() { _ = opened.Close() })
		conn = opened
		if port == config.APIPort {
			conn = tls.Client(opened, &tls.Config{InsecureSkipVerify: true})
		}
		return fetch()
	})
	return fetch
}

func (r *rig) resolves(server netip.Addr, name string, want netip.Addr) {
	r.Helper()
	r.eventually(func() error {
		conn, err := r.hall.Host.Dial(r.ctx, "udp", server.String()+":53")
		if err != nil {
			return err
		}
		defer conn.Close()
		reply, _, err := new(dns.Client).ExchangeWithConn(new(dns.Msg).SetQuestion(name, dns.TypeA), &dns.Conn{Conn: conn})
		if err != nil {
			return err
		}
		return expect(len(reply.Answer) == 1 && dns.Field(reply.Answer[0], 1) == want.String(), "%s is %v", name, reply.Answer)
	})
}

func TestABalancedConnectionOutlastsOtherChanges(t *testing.T) {
	const settings = "interface: eth0\ndiscovery: {image: kickstart}\n" + hall.Settings +
		"cluster: {name: okd, base_domain: example.com, api_address: 198.18.0.5%s}\nnetwork: {forwarders: %s}\n"
	api, moved := netip.MustParseAddr("198.18.0.5"), netip.MustParseAddr("198.18.0.7")
	r := newRig(t, "", 1)
	r.must(r.site.Write("bootd.yaml", fmt.Sprintf(settings, "", "198.18.0.53")),
		r.site.Write(r.machines[0].ProfileFile(), "role: control-plane\nhostname: cp0\nip: "+nodeAddress.String()+"\n"))
	l, err := r.hall.Host.ListenAt(netip.AddrPortFrom(nodeAddress, config.APIPort))
	r.must(err)
	node := &httptest.Server{Listener: l, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, page) })}}
	node.StartTLS()
	t.Cleanup(node.Close)
	// Without this, the kernel drops a network's other addresses with its first.
	r.run("sh", "-c", "echo 1 >/proc/sys/net/ipv4/conf/eth0/promote_secondaries")
	r.ip("address add 198.18.0.5/32 dev eth0")
	r.serve()
	fetch := r.connect(api, config.APIPort)

	// The edit shows that bootd has polled since the address came.
	r.ip("address add 198.51.100.7/24 dev eth0")
	r.must(r.site.Write("bootd.yaml", fmt.Sprintf(settings, ", apps_domain: example.org", "198.18.0.54")))
	r.says("the edit to bootd.yaml is in force")
	r.resolves(hall.Box.Addr(), "shop.example.org.", hall.Box.Addr())
	r.must(fetch())

	r.ip("address delete 198.51.100.7/24 dev eth0", "address add 198.18.0.7/24 dev eth0", "address delete "+hall.Box.String()+" dev eth0", routeToHall)
	r.says("address has changed from 198.18.0.1 to 198.18.0.7")
	r.resolves(moved, "shop.example.org.", moved)
	r.must(fetch())
}
