package lab

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/bootd/bootd/lab/bmc"
)

// A BMC switches a machine from a goroutine of its own. Nothing else may then
// switch it, and its console is for reading only between an AwaitSwitches and the
// next order to the BMC.
type BMC struct {
	machine  *Machine
	switches bmc.Recorder
}

// IPMI puts a machine that is off behind ipmi_sim, on the host's UDP port 623.
// The machine reaches the same simulator through a KCS interface.
func (h *Host) IPMI(ctx context.Context, m *Machine, login bmc.Login) (*BMC, error) {
	b := &BMC{machine: m}
	address := netip.AddrPortFrom(h.address, 623)
	stop, err := bmc.IPMI{Login: login, Machine: b, Address: address, InBand: true, Launch: h.ns.launch}.Start(ctx)
	if err != nil {
		return nil, err
	}
	h.lab.cleanups = append(h.lab.cleanups, stop)
	// QEMU dials the simulator, so it has to run in the host's namespace.
	m.ns, m.bmc = h.ns, address
	return b, nil
}

// On starts the machine. On a BIOS, network puts the NICs before a First disk
// until the power is cut.
func (b *BMC) On(network bool) error {
	b.machine.networkFirst = network
	if err := b.machine.PowerOn(); err != nil {
		return err
	}
	return b.switches.On(network)
}

// Off cuts the power.
func (b *BMC) Off() error {
	b.machine.PowerOff()
	return b.switches.Off()
}

// IsOn goes by the last switch.
func (b *BMC) IsOn() bool { return b.switches.IsOn() }

// AwaitSwitches waits until all that the BMC has done is this: each is "network", "disk" or "off".
func (b *BMC) AwaitSwitches(ctx context.Context, want ...string) error {
	return await(ctx, 20*time.Millisecond, func() error {
		got := b.switches.Events()
		if slices.Equal(got, want) {
			return nil
		}
		err := fmt.Errorf("the BMC switched the machine to %q, not %q", got, want)
		if len(got) >= len(want) {
			return hopeless{err}
		}
		return err
	})
}
