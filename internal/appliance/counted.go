package appliance

import (
	"context"
	"io"
	"net/netip"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/dhcp"
	"github.com/bootd/bootd/internal/answer"
	"github.com/bootd/bootd/inventory"
)

// The types here count what the wire asks, and pass it on.

type countedDHCP struct {
	answer.DHCP
	requests *prometheus.CounterVec
}

func (c countedDHCP) BootFile(r dhcp.Request) string {
	c.requests.WithLabelValues("dhcp", "boot-file").Inc()
	return c.DHCP.BootFile(r)
}

func (c countedDHCP) Offer(r dhcp.Request) (dhcp.Lease, error) {
	c.requests.WithLabelValues("dhcp", "discover").Inc()
	return c.DHCP.Offer(r)
}

func (c countedDHCP) Grant(ctx context.Context, r dhcp.Request) (dhcp.Lease, error) {
	c.requests.WithLabelValues("dhcp", "request").Inc()
	return c.DHCP.Grant(ctx, r)
}

type countedTFTP struct {
	answer.TFTP
	requests *prometheus.CounterVec
}

func (c countedTFTP) Open(name string, client netip.Addr) (io.ReadSeekCloser, error) {
	c.requests.WithLabelValues("tftp", "file").Inc()
	return c.TFTP.Open(name, client)
}

type countedHTTP struct {
	answer.HTTP
	requests *prometheus.CounterVec
}

func (c countedHTTP) Open(path string, client netip.Addr) (io.ReadSeekCloser, error) {
	c.requests.WithLabelValues("http", "file").Inc()
	return c.HTTP.Open(path, client)
}

func (c countedHTTP) Script(mac boot.MAC, arch boot.Arch, client netip.Addr) (string, error) {
	c.requests.WithLabelValues("http", "script").Inc()
	return c.HTTP.Script(mac, arch, client)
}

func (c countedHTTP) Preview(mac boot.MAC, arch boot.Arch, client netip.Addr) (string, error) {
	c.requests.WithLabelValues("http", "script").Inc()
	return c.HTTP.Preview(mac, arch, client)
}

func (c countedHTTP) Announce(mac boot.MAC, client netip.Addr, a inventory.Announcement) (inventory.Standing, error) {
	c.requests.WithLabelValues("http", "announce").Inc()
	return c.HTTP.Announce(mac, client, a)
}

func (c countedHTTP) Guard(ctx context.Context, secret string, inv *inventory.Inventory) (inventory.GoAhead, error) {
	c.requests.WithLabelValues("http", "guard").Inc()
	return c.HTTP.Guard(ctx, secret, inv)
}

type countedNames struct {
	answer.Names
	requests *prometheus.CounterVec
}

func (c countedNames) Lookup(name string) ([]netip.Addr, bool) {
	c.requests.WithLabelValues("dns", "name").Inc()
	return c.Names.Lookup(name)
}

func (c countedNames) Reverse(address netip.Addr) []string {
	c.requests.WithLabelValues("dns", "reverse").Inc()
	return c.Names.Reverse(address)
}
