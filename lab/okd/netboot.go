package okd

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"
	"github.com/insomniacslk/dhcp/iana"
	"github.com/pin/tftp/v3"
	"github.com/vishvananda/netlink"
)

// A lease is all that a machine knows of its network.
type lease struct {
	address netip.Addr
	network netip.Prefix
	// routed is true if it gives a default route. domain is the search domain.
	routed bool
	domain string
	dns    []net.IP
	server net.IP
	file   string
}

// dhcp takes a lease and gives the NIC its address.
func (b *boot) dhcp(options ...dhcpv4.Modifier) error {
	var client *nclient4.Client
	err := b.onNIC(func(link netlink.Link) error {
		err := flush(link)
		if err == nil {
			// This adds up to about the half minute that a PXE ROM asks for.
			client, err = nclient4.New("eth0", nclient4.WithTimeout(time.Second), nclient4.WithRetry(5))
		}
		return err
	})
	if err != nil {
		return fault{err}
	}
	defer client.Close()
	got, err := client.Request(b.ctx, append(slices.Clip(options), dhcpv4.WithBroadcast(true))...)
	if err != nil {
		return fmt.Errorf("DHCP: %w", err)
	}
	ack := got.ACK
	address, _ := netip.AddrFromSlice(ack.YourIPAddr.To4())
	b.lease = lease{address: address, dns: ack.DNS(), server: ack.ServerIPAddr, file: ack.BootFileName}
	bits, _ := ack.SubnetMask().Size()
	b.lease.network, b.lease.routed, b.lease.domain = netip.PrefixFrom(address, bits).Masked(), len(ack.Router()) > 0, ack.DomainName()
	if b.lease.file == "" {
		b.lease.file = ack.BootFileNameOption()
	}
	return b.onNIC(func(link netlink.Link) error {
		return netlink.AddrAdd(link, &netlink.Addr{IPNet: &net.IPNet{IP: ack.YourIPAddr, Mask: ack.SubnetMask()}})
	})
}

var (
	pxe = []dhcpv4.Modifier{
		dhcpv4.WithOption(dhcpv4.OptClassIdentifier("PXEClient:Arch:00000:UNDI:002001")),
		dhcpv4.WithOption(dhcpv4.OptClientArch(iana.INTEL_X86PC)),
		dhcpv4.WithRequestedOptions(dhcpv4.OptionTFTPServerName, dhcpv4.OptionBootfileName),
	}
	// ipxe has the user class that the loaders' own script sets.
	ipxe = append(slices.Clip(pxe), dhcpv4.WithOption(dhcpv4.OptUserClass("Tinkerbell")))

	kernelLine = regexp.MustCompile(`(?m)^kernel (\S+) (.*?)( \|\|.*)?$`)
	initrdLine = regexp.MustCompile(`(?m)^initrd (?:--name \S+ )?(\S+)`)
)

// netboot does what a BIOS and then iPXE do, and gives the kernel's arguments.
// It gives none when the machine is to go on to its disk.
func (b *boot) netboot() (kargs, error) {
	if err := b.dhcp(pxe...); err != nil || b.lease.file == "" {
		return nil, err
	}
	if err := b.host.Within(b.fetchLoader); err != nil {
		return nil, fmt.Errorf("TFTP of %s: %w", b.lease.file, err)
	}
	if err := b.dhcp(ipxe...); err != nil || b.lease.file == "" {
		return nil, err
	}
	var script bytes.Buffer
	if err := b.download(b.lease.file, &script); err != nil {
		return nil, err
	}
	if !strings.HasPrefix(script.String(), "#!ipxe\n") {
		return nil, faultf("not an iPXE script: %q", &script)
	}
	kernel, initrd := kernelLine.FindStringSubmatch(script.String()), initrdLine.FindStringSubmatch(script.String())
	if kernel == nil || initrd == nil {
		return nil, nil
	}
	if err := errors.Join(b.download(kernel[1], io.Discard), b.download(initrd[1], io.Discard)); err != nil {
		return nil, err
	}
	return strings.Fields(kernel[2]), nil
}

func (b *boot) fetchLoader() error {
	client, err := tftp.NewClient(net.JoinHostPort(b.lease.server.String(), "69"))
	if err != nil {
		return err
	}
	client.SetTimeout(time.Second)
	client.SetBlockSize(1456)
	file, err := client.Receive(b.lease.file, "octet")
	if err != nil {
		return err
	}
	size, err := file.WriteTo(io.Discard)
	if err == nil && size == 0 {
		return faultf("the loader is empty")
	}
	return err
}

// kargs is a kernel command line.
type kargs []string

// get gives the last value, which is the one that counts.
func (k kargs) get(name string) (value string) {
	for _, arg := range k {
		if v, ok := strings.CutPrefix(arg, name+"="); ok {
			value = v
		}
	}
	return value
}
