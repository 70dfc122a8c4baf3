package probe

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"
)

// offerWait covers servers that ping before they offer; dnsmasq takes 3 s.
const offerWait = 5 * time.Second

// DHCPServers gives the servers that offer an address on an interface. It
// takes no lease, and a server on this box does not hear it.
func DHCPServers(ctx context.Context, iface *net.Interface) ([]netip.Addr, error) {
	client, err := nclient4.New(iface.Name, nclient4.WithTimeout(offerWait), nclient4.WithRetry(1))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	discover, err := dhcpv4.NewDiscovery(iface.HardwareAddr, dhcpv4.WithBroadcast(true))
	if err != nil {
		return nil, err
	}
	var servers []netip.Addr
	// Matching nothing keeps it listening for the whole wait.
	_, err = client.SendAndRead(ctx, nclient4.DefaultServers, discover, func(reply *dhcpv4.DHCPv4) bool {
		server, ok := netip.AddrFromSlice(reply.ServerIdentifier().To4())
		if ok && reply.MessageType() == dhcpv4.MessageTypeOffer && !reply.YourIPAddr.IsUnspecified() && !slices.Contains(servers, server) {
			servers = append(servers, server)
		}
		return false
	})
	if !errors.Is(err, nclient4.ErrNoResponse) {
		return nil, err
	}
	return servers, nil
}
