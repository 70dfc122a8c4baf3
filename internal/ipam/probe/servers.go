package probe

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"
	"github.com/insomniacslk/dhcp/iana"
	"github.com/mdlayher/packet"
	"golang.org/x/net/bpf"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/boot"
)

// offerWait covers servers that ping before they offer; dnsmasq takes 3 s.
const offerWait = 5 * time.Second

// Offer is what one server answered to a probe.
type Offer struct {
	Server netip.Addr
	// Address is zero from a PXE proxy, which hands out none.
	Address, Gateway netip.Addr
	DNS              []netip.Addr
	// BootServer is where firmware would turn next, or zero if it is not told to boot.
	BootServer netip.Addr
	// BootFile is the server's own text. A boot menu has none.
	BootFile string
}

// DHCPServers gives the offer of each server that hands out addresses on an
// interface. It takes no lease, and a server on this box does not hear it.
func DHCPServers(ctx context.Context, iface *net.Interface) ([]Offer, error) {
	offers, err := discover(ctx, iface, nil)
	return slices.DeleteFunc(offers, func(offer Offer) bool { return !offer.Address.IsValid() }), err
}

// Offers is like [DHCPServers], and also asks as BIOS and UEFI firmware do, so
// that PXE servers answer. It gives one offer for each server, but for a bootd on own,
// which may be zero.
func Offers(ctx context.Context, iface *net.Interface, own netip.Addr) ([]Offer, error) {
	mark := func(request *dhcpv4.DHCPv4) {
		if own.IsValid() {
			request.UpdateOption(dhcpv4.OptMessage(boot.ProbeMessage(own)))
		}
	}
	return discover(ctx, iface, []dhcpv4.Modifier{mark},
		append(asFirmware(iana.INTEL_X86PC, "PXEClient:Arch:00000:UNDI:002001"), mark),
		append(asFirmware(iana.EFI_X86_64, "PXEClient:Arch:00007:UNDI:003016"), mark))
}

// asFirmware adds the options that RFC 4578 requires of a PXE client.
func asFirmware(arch iana.Arch, class string) []dhcpv4.Modifier {
	return []dhcpv4.Modifier{
		dhcpv4.WithOption(dhcpv4.OptClassIdentifier(class)),
		dhcpv4.WithOption(dhcpv4.OptClientArch(arch)),
		dhcpv4.WithGeneric(dhcpv4.OptionClientNetworkInterfaceIdentifier, []byte{1, 2, 1}),
		dhcpv4.WithGeneric(dhcpv4.OptionClientMachineIdentifier, make([]byte, 17)),
		dhcpv4.WithRequestedOptions(dhcpv4.OptionVendorSpecificInformation, dhcpv4.OptionClassIdentifier, dhcpv4.OptionBootfileName),
	}
}

// discover sends one DISCOVER for each set of modifiers.
func discover(ctx context.Context, iface *net.Interface, guises ...[]dhcpv4.Modifier) ([]Offer, error) {
	// The library polls two minutes for randomness, which a new VM may not have.
	// A read that blocks makes the kernel gather it.
	rand.Read(make([]byte, 1))
	conn, err := listenAsClient(iface)
	if err != nil {
		return nil, err
	}
	client, err := nclient4.NewWithConn(conn, iface.HardwareAddr, nclient4.WithTimeout(offerWait), nclient4.WithRetry(1))
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	defer client.Close()
	var (
		g      errgroup.Group
		mu     sync.Mutex
		offers []Offer
	)
	// Matching nothing keeps it listening for the whole wait.
	collect := func(reply *dhcpv4.DHCPv4) bool {
		mu.Lock()
		defer mu.Unlock()
		if offer := parseOffer(reply); offer.Server.IsValid() && reply.MessageType() == dhcpv4.MessageTypeOffer {
			offers = merge(offers, offer)
		}
		return false
	}
	for _, modifiers := range guises {
		g.Go(func() error {
			request, err := dhcpv4.NewDiscovery(iface.HardwareAddr, append(modifiers, dhcpv4.WithBroadcast(true))...)
			if err != nil {
				return err
			}
			if _, err = client.SendAndRead(ctx, nclient4.DefaultServers, request, collect); errors.Is(err, nclient4.ErrNoResponse) {
				return nil
			}
			return err
		})
	}
	if err := g.Wait(); err != nil {
		return nil, err
	}
	slices.SortFunc(offers, func(a, b Offer) int { return a.Server.Compare(b.Server) })
	return offers, nil
}

// listenAsClient has the kernel pass on only UDP to the client's port. The
// library's own socket would copy every packet of every download.
func listenAsClient(iface *net.Interface) (net.PacketConn, error) {
	const protocolOffset, portOffset, whole = 9, 2, 1 << 16
	filter, err := bpf.Assemble([]bpf.Instruction{
		bpf.LoadAbsolute{Off: protocolOffset, Size: 1},
		bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: unix.IPPROTO_UDP, SkipTrue: 4},
		bpf.LoadMemShift{},
		bpf.LoadIndirect{Off: portOffset, Size: 2},
		bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: dhcpv4.ClientPort, SkipTrue: 1},
		bpf.RetConstant{Val: whole},
		bpf.RetConstant{},
	})
	if err != nil {
		return nil, err
	}
	conn, err := packet.Listen(iface, packet.Datagram, unix.ETH_P_IP, &packet.Config{Filter: filter})
	if err != nil {
		return nil, err
	}
	return nclient4.NewBroadcastUDPConn(conn, &net.UDPAddr{Port: dhcpv4.ClientPort}), nil
}

func parseOffer(reply *dhcpv4.DHCPv4) Offer {
	offer := Offer{
		Server: address(reply.ServerIdentifier()), Address: address(reply.YourIPAddr),
		BootFile: cmp.Or(reply.BootFileNameOption(), reply.BootFileName),
	}
	if routers := reply.Router(); len(routers) > 0 {
		offer.Gateway = address(routers[0])
	}
	for _, ip := range reply.DNS() {
		if server := address(ip); server.IsGlobalUnicast() {
			offer.DNS = append(offer.DNS, server)
		}
	}
	if offer.BootFile != "" || strings.HasPrefix(reply.ClassIdentifier(), "PXEClient") {
		offer.BootServer = cmp.Or(address(reply.ServerIPAddr), offer.Server)
	}
	return offer
}

// merge joins a server's answers to the several probes.
func merge(offers []Offer, next Offer) []Offer {
	i := slices.IndexFunc(offers, func(o Offer) bool { return o.Server == next.Server })
	if i < 0 {
		return append(offers, next)
	}
	known := &offers[i]
	if !known.Address.IsValid() {
		known.Address, known.Gateway, known.DNS = next.Address, next.Gateway, next.DNS
	}
	if !known.BootServer.IsValid() {
		known.BootServer, known.BootFile = next.BootServer, next.BootFile
	}
	return offers
}

// address gives zero for all but a specified IPv4 address.
func address(ip net.IP) netip.Addr {
	if addr, ok := netip.AddrFromSlice(ip.To4()); ok && !addr.IsUnspecified() {
		return addr
	}
	return netip.Addr{}
}
