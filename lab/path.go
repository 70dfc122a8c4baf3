package lab

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/bootd/bootd/lab/image"
)

// Relay makes the host a router, with ISC's relay taking DHCP from eth1 to a
// server on eth0. It adds option 82.
func (h *Host) Relay(ctx context.Context, server netip.Addr) (*Log, error) {
	program, err := image.Relay(ctx)
	if err != nil {
		return nil, err
	}
	if err := h.ns.do(func() error { return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0) }); err != nil {
		return nil, err
	}
	log := h.lab.newLog("dhcrelay")
	cmd := exec.Command(program, "-4", "-d", "--no-pid", "-a", "-D", "-iu", "eth0", "-id", "eth1", server.String())
	if _, err := h.lab.start(h.ns, log, cmd); err != nil {
		return nil, err
	}
	_, err = log.Expect(ctx, "Socket/fallback")
	return log, err
}

// Gateway sets the host's default route.
func (h *Host) Gateway(router netip.Addr) error {
	return h.ns.do(func() error { return netlink.RouteAdd(&netlink.Route{Gw: router.AsSlice()}) })
}

// SetMTU sets the MTU of eth0.
func (h *Host) SetMTU(mtu int) error {
	return h.onEth0(func(link netlink.Link) error { return netlink.LinkSetMTU(link, mtu) })
}

// Throttle limits what the host sends on eth0.
func (h *Host) Throttle(bitsPerSecond uint64) error {
	const burst, queue = 16 << 10, 64 << 10
	rate := bitsPerSecond / 8
	return h.onEth0(func(link netlink.Link) error {
		return netlink.QdiscAdd(&netlink.Tbf{
			QdiscAttrs: netlink.QdiscAttrs{LinkIndex: link.Attrs().Index, Parent: netlink.HANDLE_ROOT},
			Rate:       rate, Buffer: netlink.Xmittime(rate, burst), Limit: queue,
		})
	})
}

func (h *Host) onEth0(change func(netlink.Link) error) error {
	return h.ns.do(func() error {
		link, err := netlink.LinkByName("eth0")
		if err != nil {
			return err
		}
		return change(link)
	})
}

// Firewall replaces the host's nftables rules, which judge what arrives on eth0.
func (h *Host) Firewall(rules ...string) error {
	cmd := exec.Command("nft", "-f", "-")
	cmd.Stdin = strings.NewReader("flush ruleset\ntable ip lab {\nchain input {\n" +
		"type filter hook input priority 0\niifname != eth0 accept\n" + strings.Join(rules, "\n") + "\n}\n}\n")
	return h.ns.do(func() error {
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("nft: %w (has lab/setup.sh run?): %s", err, out)
		}
		return nil
	})
}
