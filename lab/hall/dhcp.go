package hall

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"
	"golang.org/x/sys/unix"
)

// ErrRefused is a NAK.
var ErrRefused = errors.New("DHCP: NAK")

// A Stage is the program on a machine that asks for a lease.
type Stage []dhcpv4.Modifier

// The stages of a boot.
var (
	Firmware = Stage{
		dhcpv4.WithOption(dhcpv4.OptClassIdentifier("PXEClient:Arch:00007:UNDI:003016")),
		dhcpv4.WithOption(dhcpv4.OptClientArch(iana.EFI_X86_64)),
	}
	IPXE  = append(slices.Clip(Firmware), dhcpv4.WithOption(dhcpv4.OptUserClass("Tinkerbell")))
	Linux = Stage{}
)

// relay sends every machine's packets from one socket, and sorts the replies.
type relay struct {
	conn    *net.UDPConn
	reading sync.WaitGroup

	mu      sync.Mutex
	waiting map[dhcpv4.TransactionID]chan arrival
	slowest time.Duration
}

// An arrival has the kernel's time, as a busy hall is slow to read its socket.
type arrival struct {
	*dhcpv4.DHCPv4
	at time.Time
}

func newRelay(conn *net.UDPConn) (*relay, error) {
	r := &relay{conn: conn, waiting: map[dhcpv4.TransactionID]chan arrival{}}
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	controlErr := raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1) })
	r.reading.Go(r.read)
	return r, errors.Join(controlErr, err, conn.SetReadBuffer(16<<20))
}

func (r *relay) close() {
	r.conn.Close()
	r.reading.Wait()
}

func (r *relay) read() {
	var at unix.Timespec
	buffer, control := make([]byte, 1500), make([]byte, unix.CmsgSpace(binary.Size(at)))
	for {
		n, _, _, _, err := r.conn.ReadMsgUDPAddrPort(buffer, control)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if reply, err := dhcpv4.FromBytes(buffer[:n]); err == nil {
			_, _ = binary.Decode(control[unix.CmsgLen(0):], binary.NativeEndian, &at)
			r.mu.Lock()
			select {
			case r.waiting[reply.TransactionID] <- arrival{reply, time.Unix(at.Unix())}:
			default:
			}
			r.mu.Unlock()
		}
	}
}

func (r *relay) takeSlowest() (slowest time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	slowest, r.slowest = r.slowest, 0
	return slowest
}

// exchange gives the first reply that is not a late one to an earlier message.
func (h *Hall) exchange(ctx context.Context, request *dhcpv4.DHCPv4) (*dhcpv4.DHCPv4, error) {
	var (
		start time.Time
		reply arrival
	)
	r, replies := h.relay, make(chan arrival, 4)
	r.mu.Lock()
	r.waiting[request.TransactionID] = replies
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.waiting, request.TransactionID)
		r.slowest = max(r.slowest, reply.at.Sub(start))
	}()
	request.GatewayIPAddr, request.HopCount = giaddr.AsSlice(), 1
	packet := request.ToBytes()
	err := h.persist(ctx, func(wait time.Duration) (bool, error) {
		start = cmp.Or(start, time.Now())
		// A link that is down loses the packet, as any network may.
		_, _ = r.conn.WriteToUDPAddrPort(packet, netip.AddrPortFrom(Box.Addr(), dhcpv4.ServerPort))
		for timeout := time.After(wait); ; {
			select {
			case reply = <-replies:
				if (reply.MessageType() == dhcpv4.MessageTypeOffer) == (request.MessageType() == dhcpv4.MessageTypeDiscover) {
					return false, nil
				}
			case <-timeout:
				return true, fmt.Errorf("DHCP: no reply to a %s", request.MessageType())
			case <-ctx.Done():
				return false, nil
			}
		}
	})
	return reply.DHCPv4, err
}

// Lease goes from DISCOVER to ACK, sets Address, and gives the boot file, if any.
func (m *Machine) Lease(ctx context.Context, stage Stage) (bootFile string, err error) {
	discover, err := dhcpv4.NewDiscovery(m.MAC[:], stage...)
	if err != nil {
		return "", err
	}
	offer, err := m.hall.exchange(ctx, discover)
	if err != nil {
		return "", err
	}
	request, err := dhcpv4.NewRequestFromOffer(offer, stage...)
	if err != nil {
		return "", err
	}
	ack, err := m.hall.exchange(ctx, request)
	if err != nil {
		return "", err
	}
	if ack.MessageType() != dhcpv4.MessageTypeAck {
		return "", ErrRefused
	}
	m.Address, _ = netip.AddrFromSlice(ack.YourIPAddr.To4())
	return ack.BootFileName, nil
}
