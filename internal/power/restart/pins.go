package restart

import (
	"context"
	"net/netip"

	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/power"
	"github.com/bootd/bootd/internal/site"
)

// ReportHostKey takes the SSH host key that was shown at an address, as a
// [power.Report] does. Unless the host's install should be running there, the key
// is neither learned nor offered to the operator to trust.
func (r *Restarter) ReportHostKey(ctx context.Context, v fleet.View, address netip.Addr, shown string) (pinned string, err error) {
	if r.runsInstallAt(v, address) {
		_, err := r.Fleet.Send(ctx, v.MAC(), host.Presented{Subject: host.SubjectSSH, Fingerprint: shown, Scope: v.Host.Installed.ID})
		return shown, err
	}
	known := v.Host.SSHKey()
	if known != "" && shown != known {
		return known, fleet.Refuse("the key is %s, not %s, and that may be discovery, the installer or another machine: "+
			"try again once the host runs from its disk, at a fixed address and with no order open", shown, known)
	}
	return known, nil
}

// runsInstallAt is false if the machine has been sent to discovery or the
// installer, which have keys of their own, or if it was only once seen at the address.
func (r *Restarter) runsInstallAt(v fleet.View, address netip.Addr) bool {
	h := v.Host
	own, found := r.installAddress(v)
	inDiscovery := h.Rediscover || r.Agents.Running(v) && !h.FromGuard
	if !found || address != own || inDiscovery || h.Ordered() && h.Order.Restarted {
		return false
	}
	if h.Installed.IP.IsValid() {
		return true
	}
	client, err := r.Fleet.Identify(v, address)
	return err == nil && client.Tied()
}

func (r *Restarter) hostKey(ctx context.Context, v fleet.View, address netip.Addr) *power.Pin {
	return power.NewPin(v.Host.SSHKey(), func(shown string) (string, error) { return r.ReportHostKey(ctx, v, address, shown) })
}

// certificate gives nil for a BMC whose certificate is not pinned.
func (r *Restarter) certificate(ctx context.Context, v fleet.View) *power.Pin {
	scope := v.Profile.BMC.PinScope()
	if scope == "" {
		return nil
	}
	known := v.Host.Pins.BMC.Known
	if v.Host.Pins.BMC.Scope != scope {
		known = r.pinnedByAnyHost(scope)
	}
	return power.NewPin(known, func(shown string) (string, error) {
		_, err := r.Fleet.Send(ctx, v.MAC(), host.Presented{Subject: host.SubjectBMC, Fingerprint: shown, Scope: scope, Expected: known})
		return shown, err
	})
}

// pinnedByAnyHost keeps an address from having a second first use, as when one BMC
// manages several machines or a profile gets another MAC.
func (r *Restarter) pinnedByAnyHost(scope string) (known string) {
	r.Fleet.Each(func(h *host.Host, _ *site.Profile) {
		if h.Pins.BMC.Scope == scope {
			known = h.Pins.BMC.Known
		}
	})
	return known
}
