package hardware

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/bootd/bootd/internal/agent/ipmi"
)

const (
	ipmiDevice = "/dev/ipmi0"
	// bmcPatience is under devicePatience, so that a silence gets cached too.
	bmcPatience = 5 * time.Second
	// bmcMemory spares a slow BMC most scrapes, and still follows its DHCP.
	bmcMemory = 2 * time.Minute
)

// HasBMC is true if the firmware or a driver knows of one.
func (m *Machine) HasBMC() bool {
	return exists(m.Path(ipmiDevice)) || m.hasACPIDevice("IPI0001") || len(m.glob("/sys/bus/platform/devices/dmi-ipmi-*")) > 0
}

// bmcAddress must not run twice at once, which [Machine.reads] sees to.
func (m *Machine) bmcAddress() (string, error) {
	switch {
	case !m.HasBMC():
		return "", nil
	case !exists(m.Path(ipmiDevice)):
		return "", errors.New("the firmware lists one, but no driver has made " + ipmiDevice)
	}
	ctx, cancel := context.WithTimeout(context.Background(), bmcPatience)
	defer cancel()
	ask := func() (netip.Addr, error) { return ipmi.Address(m.Path(ipmiDevice)) }
	return m.bmc.get(time.Now(), func() (netip.Addr, error) { return await(ctx, &m.reads, "ipmi", ask) })
}

type bmcCache struct {
	address string
	err     error
	expires time.Time
}

// get keeps a known address through a BMC's busy spells.
func (c *bmcCache) get(now time.Time, ask func() (netip.Addr, error)) (string, error) {
	if !now.Before(c.expires) {
		c.expires = now.Add(bmcMemory)
		if address, err := ask(); err == nil || c.address == "" {
			// The zero address gives no text, and none fails.
			text, _ := address.MarshalText()
			c.address, c.err = string(text), err
		}
	}
	return c.address, c.err
}
