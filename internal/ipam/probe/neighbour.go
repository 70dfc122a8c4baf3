package probe

import (
	"net/netip"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/boot"
)

// arpRequestBlock is struct arpreq of arp(7).
type arpRequestBlock struct {
	address unix.RawSockaddrInet4
	_       uint16
	mac     boot.MAC
	_       [8]byte
	flags   int32
	_       unix.RawSockaddrInet4
	device  [unix.IFNAMSIZ]byte
}

// arpComplete is ATF_COM, which an entry has while its MAC is known.
const arpComplete = 2

// lookups has the one socket for all lookups, as opening it costs more than they do.
var lookups struct {
	sync.Mutex
	socket int
	open   bool
}

func lookupSocket() (socket int, err error) {
	lookups.Lock()
	defer lookups.Unlock()
	if !lookups.open {
		lookups.socket, err = unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
		lookups.open = err == nil
	}
	return lookups.socket, err
}

// Neighbour gives the MAC at which the kernel reaches an address on an interface.
// It finds none for an address behind a router. It uses the ioctl, as asking by
// netlink costs as much as all the rest of a request for a script.
func Neighbour(iface string, address netip.Addr) (mac boot.MAC, found bool, err error) {
	if !address.Is4() {
		return mac, false, nil
	}
	socket, err := lookupSocket()
	if err != nil {
		return mac, false, err
	}
	entry := arpRequestBlock{address: unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: address.As4()}}
	copy(entry.device[:], iface)
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(socket), unix.SIOCGARP, uintptr(unsafe.Pointer(&entry)))
	if errno != 0 && errno != unix.ENXIO {
		return mac, false, errno
	}
	return entry.mac, entry.flags&arpComplete != 0, nil
}
