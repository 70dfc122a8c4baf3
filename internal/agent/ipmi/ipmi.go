// Package ipmi asks the machine's own BMC for its address, through the
// kernel's driver. It sends only commands that read.
package ipmi

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/u-root/u-root/pkg/ipmi"
)

// Address gives the IPv4 address of the BMC's first LAN channel that has one,
// or the zero address. device is such as /dev/ipmi0. Each command waits up to
// ten seconds for its answer.
func Address(device string) (netip.Addr, error) {
	bmc, err := ipmi.OpenPath(device)
	if err != nil {
		return netip.Addr{}, err
	}
	defer bmc.Close()
	return address(func(c command, data ...byte) ([]byte, error) {
		answer, err := bmc.SendRecv(c.function, c.number, data)
		if code, refused := errors.AsType[ipmi.CompletionError](err); refused {
			return []byte{byte(code)}, nil
		}
		return answer, err
	})
}

// command is a network function and a command's number in it.
type command struct {
	function ipmi.NetFn
	number   ipmi.Command
}

// IPMI 2.0, 22.24 and 23.2.
var (
	getChannelInfo = command{0x06, 0x42}
	getLANConfig   = command{0x0c, 0x02}
)

// exchange gives the answer to a command, which starts with its completion code.
type exchange func(c command, data ...byte) ([]byte, error)

func address(send exchange) (netip.Addr, error) {
	const lastChannel, ethernet, ipAddress = 11, 4, 3
	var failure error
	for channel := byte(1); channel <= lastChannel; channel++ {
		answer, err := send(getChannelInfo, channel)
		if err != nil {
			return netip.Addr{}, err
		}
		// BMCs refuse a channel that they lack with codes of every kind.
		if len(answer) < 3 || answer[0] != 0 || answer[2]&0x7f != ethernet {
			if len(answer) > 0 && unready(answer[0]) {
				failure = fmt.Errorf("it is not ready (completion code %#x)", answer[0])
			}
			continue
		}
		answer, err = send(getLANConfig, channel, ipAddress, 0, 0)
		if err != nil {
			return netip.Addr{}, err
		}
		if len(answer) < 6 || answer[0] != 0 {
			failure = fmt.Errorf("it does not give the address of channel %d (answer %x)", channel, answer)
		} else if ip := netip.AddrFrom4([4]byte(answer[2:6])); !ip.IsUnspecified() {
			return ip, nil
		}
	}
	return netip.Addr{}, failure
}

// unready is true for busy, timeout, in an update, and starting (table 5-2).
func unready(code byte) bool { return code == 0xc0 || code == 0xc3 || code == 0xd1 || code == 0xd2 }
