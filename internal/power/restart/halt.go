package restart

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/power"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/timeline"
)

// HasBMC reports whether a host's profile names a BMC.
func HasBMC(v fleet.View) bool { return v.Profile != nil && v.Profile.BMC.Address != "" }

// Halt asks a machine to shut down cleanly, by SSH or else by its BMC. It never
// cuts the power, and does not wait: see [Restarter.Presence].
func (r *Restarter) Halt(ctx context.Context, v fleet.View) error {
	login, err := r.login(ctx, v)
	if err == nil {
		err = login.Halt(ctx)
	}
	if err == nil {
		r.Fleet.Note(v.MAC(), timeline.KindOff, "asked by SSH to shut down")
		return nil
	}
	if !HasBMC(v) {
		return err
	}
	return ifBothFailed(err, r.Shutdown(ctx, v.MAC()))
}

// CheckHalt says why neither way of [Restarter.Halt] answers, or gives nil.
func (r *Restarter) CheckHalt(ctx context.Context, v fleet.View) error {
	// Any command that changes nothing shows that the login and sudo work.
	_, err := r.Command(ctx, v.MAC(), "systemctl list-units --no-pager kubelet.service")
	if err == nil || !HasBMC(v) {
		return err
	}
	_, byBMC := r.Powered(ctx, v.MAC())
	return ifBothFailed(err, byBMC)
}

func ifBothFailed(first, second error) error {
	if second == nil {
		return nil
	}
	return fmt.Errorf("%w; %w", first, second)
}

// Presence is what bootd can see of a machine that should be going down.
type Presence int

// What bootd can see.
const (
	// Present is also for a machine of which nothing can be told.
	Present Presence = iota
	// Silent is a machine whose address no longer answers, with no BMC to say more.
	Silent
	// Off is what only a BMC can tell.
	Off
)

// Presence asks a host's BMC, and failing that tries its address.
func (r *Restarter) Presence(ctx context.Context, v fleet.View) Presence {
	on, err := r.Powered(ctx, v.MAC())
	address, known := r.installAddress(v)
	switch {
	case err == nil && !on:
		return Off
	case err != nil && known && power.Silent(ctx, netip.AddrPortFrom(address, r.SSHPort)):
		return Silent
	}
	return Present
}

// Wakeable reports whether a broadcast of bootd's reaches a host's NICs.
func Wakeable(v fleet.View) bool {
	// A host that is installed onto another VLAN still boots on bootd's own.
	if v.Profile != nil && v.Site.OnAnotherVLAN(v.Profile) {
		return true
	}
	return !slices.ContainsFunc(v.Site.Config.DHCP.Subnets, func(s config.Subnet) bool { return s.CIDR.Contains(v.Address) })
}

// Wake sends Wake-on-LAN to each NIC of a host. nil does not mean that it has woken.
func (r *Restarter) Wake(mac boot.MAC) error {
	v, err := r.Fleet.Host(mac)
	if err != nil {
		return err
	}
	if !Wakeable(v) {
		return fleet.Refuse("%s is behind a router, where Wake-on-LAN does not reach: switch it on yourself, or add `bmc:` to its profile", mac)
	}
	if err := sendWake(v); err != nil {
		return err
	}
	r.Fleet.Note(mac, timeline.KindPower, "sent Wake-on-LAN")
	return nil
}

// WakeAgain repeats Wake for a host without a BMC, as a packet may be lost or come too
// early. It adds nothing to the timeline.
func WakeAgain(v fleet.View) {
	if !HasBMC(v) && Wakeable(v) {
		_ = sendWake(v) // Wake has told of any fault.
	}
}

func sendWake(v fleet.View) error { return power.Wake(v.Site.Config.Address, power.WakePort, v.MACs) }
