package restart

import (
	"fmt"

	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/power"
	"github.com/bootd/bootd/internal/site"
)

// MismatchError is for a BMC that controls another machine. It is a [fleet.RefusedError].
type MismatchError struct{ error }

func (e MismatchError) Unwrap() error { return e.error }

// verifier gives the check of a host's BMC, or nil if there is none to make.
func (r *Restarter) verifier(v fleet.View) func(power.Identity) (bool, error) {
	machine := v.Host.Machine()
	if v.Profile.BMC.SkipIdentity || machine == (host.Machine{}) {
		return nil
	}
	return func(shown power.Identity) (bool, error) {
		var others []host.Machine
		r.Fleet.Each(func(h *host.Host, _ *site.Profile) {
			if h.ID != v.Host.ID {
				others = append(others, h.Machine())
			}
		})
		match, err := machine.CompareBMC(host.Controlled(shown), others)
		if err == nil {
			return match, nil
		}
		cure := "correct `bmc.address` in " + v.Profile.File
		if inv := v.Host.Inventory; inv != nil && inv.BMCAddress != "" {
			cure += fmt.Sprintf(" (discovery found its BMC at %q)", inv.BMCAddress)
		}
		return false, MismatchError{fleet.Refuse("%v, so nothing was switched: %s; if the address is right, "+
			"boot the machine into discovery to read it again, or set `bmc.check_identity: false`", err, cure)}
	}
}
