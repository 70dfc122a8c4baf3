//go:build real

package clients

import (
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/bootd/bootd/lab"
)

// The clients' own scripts would also set this machine's resolver and hostname.
const (
	dhclientScript = `#!/bin/sh
PATH=/usr/sbin:/usr/bin:/sbin:/bin
case $reason in
BOUND | RENEW | REBIND | REBOOT)
	ip address replace "$new_ip_address/$new_subnet_mask" dev eth0
	echo "lease $reason $new_ip_address mask=$new_subnet_mask router=$new_routers dns=$new_domain_name_servers name=$new_host_name" ;;
RELEASE | EXPIRE) ip -4 address flush dev eth0 ;;
esac
`
	udhcpcScript = `#!/bin/sh
case $1 in
bound | renew)
	ip address replace "$ip/$subnet" dev eth0
	echo "lease $1 $ip mask=$subnet router=$router dns=$dns name=$hostname"
	echo "file=$boot_file$bootfile" ;;
deconfig) ip -4 address flush dev eth0 ;;
esac
`
)

// A client is a DHCP client that runs on a machine of its own.
type client interface {
	// lease waits for the next lease, and gives its address and its settings.
	lease() (address, settings string)
	// renew gives the address that the next renewal gets.
	renew() string
	release()
}

var clients = map[string]func(*rig, *lab.Host) client{"dhclient": startDhclient, "udhcpc": startUdhcpc}

// machine adds a host with no address.
func (r *rig) machine(network *lab.Network, mac string) *lab.Host {
	r.Helper()
	host := r.host(network, "203.0.113.1/32")
	r.ip(host, "-4 address flush dev eth0")
	r.ip(host, "link set eth0 address "+mac)
	return host
}

func macNumber(n int) string { return fmt.Sprintf("52:54:00:00:%02x:%02x", n>>8, n&0xff) }

type dhclient struct {
	*rig
	host    *lab.Host
	command []string
	program *lab.Program
}

func startDhclient(r *rig, host *lab.Host) client { return newDhclient(r, host) }

func newDhclient(r *rig, host *lab.Host) *dhclient {
	// dhclient cannot be told to renew, so it does every few seconds.
	const config = "supersede dhcp-renewal-time 3; initial-interval 1; backoff-cutoff 2;\n"
	c := &dhclient{rig: r, host: host, command: []string{
		dhclientPath, "-4", "-d", "-cf", r.file(config), "-sf", r.file(dhclientScript), "-lf", r.file(""), "-pf", r.file(""), "eth0",
	}}
	c.program = r.start(host, c.command...)
	return c
}

func (c *dhclient) lease() (address, settings string) {
	got := c.expect(c.program.Log, `^lease BOUND (\S+) (.*)`)
	return got[0], got[1]
}

func (c *dhclient) renew() string {
	// Renewals that have already happened do not count.
	for range c.program.Count("^lease RENEW") + 1 {
		c.expect(c.program.Log, "DHCPREQUEST .* to "+server)
	}
	return c.expect(c.program.Log, `^lease RENEW (\S+)`)[0]
}

func (c *dhclient) release() {
	matches(c.rig, "dhclient -r", c.run(c.host, slices.Concat(c.command, []string{"-r"})...), "DHCPRELEASE")
}

type udhcpc struct {
	*rig
	program *lab.Program
}

func (r *rig) udhcpcCommand(options string) []string {
	return append([]string{busyboxPath, "udhcpc", "-f", "-i", "eth0", "-T", "1", "-s", r.file(udhcpcScript)}, strings.Fields(options)...)
}

func startUdhcpc(r *rig, host *lab.Host) client {
	return &udhcpc{r, r.start(host, r.udhcpcCommand("-A 1")...)}
}

func (c *udhcpc) lease() (address, settings string) {
	got := c.expect(c.program.Log, `^lease bound (\S+) (.*)`)
	return got[0], got[1]
}

// renew may end as a broadcast: udhcpc misses an answer that comes before it has
// closed the socket that it sent from. dhclient's is always a unicast.
func (c *udhcpc) renew() string {
	c.must(c.program.Signal(syscall.SIGUSR1))
	return c.expect(c.program.Log, `^lease renew (\S+)`)[0]
}

func (c *udhcpc) release() {
	c.must(c.program.Signal(syscall.SIGUSR2))
	c.expect(c.program.Log, "entering released state")
}
