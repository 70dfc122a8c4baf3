// Package dhcp speaks DHCPv4 to booting machines, as their server or as a
// proxy beside it. It knows the protocol and its firmware quirks, and asks a
// handler what to answer.
package dhcp

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/bootd/bootd/boot"
)

// Request is what a handler needs to know about a client's packet.
type Request struct {
	MAC boot.MAC
	// Relay is the relay's address on the client's subnet, if one forwarded it.
	Relay netip.Addr
	// Address is the one that the client has or asks for, if any.
	Address netip.Addr
	// Renewing is true when the client says that it uses Address now.
	Renewing bool
	// Client is nil unless the sender is booting from the network.
	Client *Client
	// UUIDs has the machine's UUID in both byte orders, as firmware sends either.
	// They are empty if it has sent none.
	UUIDs [2]string
}

// Client is a firmware or a loader that wants a boot file.
type Client struct {
	// Firmware is empty when bootd knows none of the client's architectures.
	Firmware boot.Firmware
	// ArchCode is the value of option 93 that Firmware came from, else its first.
	ArchCode uint16
	// HTTP is true for UEFI HTTP boot, which needs a URL for a file name.
	HTTP bool
	// RunsScripts is true for an iPXE that can fetch and run a host's script.
	RunsScripts bool
}

// Lease is an address and the settings that go with it.
type Lease struct {
	Address  netip.Prefix
	Duration time.Duration
	Gateway  netip.Addr
	DNS      []netip.Addr
	NTP      []netip.Addr
	Hostname string
	Domain   string
}

// ErrWrongAddress from [Leases.Grant] makes the server send a NAK.
var ErrWrongAddress = errors.New("not this client's address")

// Leases hands out addresses. Any error but [ErrWrongAddress] means no reply.
type Leases interface {
	// Offer picks an address without waiting for anything.
	Offer(Request) (Lease, error)
	// Grant returns once the lease would survive a power cut.
	Grant(context.Context, Request) (Lease, error)
	// Settings answers an INFORM. Its Duration is not sent.
	Settings(Request) (Lease, error)
	Release(context.Context, Request)
	Decline(context.Context, Request)
}

// Booter decides what machines boot. It sees only requests with a Client.
type Booter interface {
	// BootFile gives a TFTP name or a URL, or "" for no boot file.
	BootFile(Request) string
	// Located tells that a booting client is taking Request.Address, from
	// whichever server.
	Located(Request)
}
