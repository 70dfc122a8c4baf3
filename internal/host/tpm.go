package host

import (
	"cmp"

	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/profiles"
)

// noTPM stands for the key of a machine that shows none.
const noTPM = "none"

// matchTPM pins the first key that a machine shows. The guard has proven its key.
// Discovery has not, but nobody else gains from a key that they cannot use.
func (s *stepper) matchTPM(e Arrival) {
	expected, shown := s.expectedTPM(s.w), e.Inventory.TPMFingerprint()
	if expected != "" {
		before := s.Host
		s.compareKey(SubjectTPM, expected, cmp.Or(shown, noTPM))
		if s.out.Refusal != "" && e.FromGuard && s.w.installs() {
			if e.Inventory.TPMError != "" {
				s.out.Refusal = tpmFailure(e.Inventory.TPMError, s.w)
			}
			s.countRejection(before, s.out.Refusal)
		}
	}
	if s.out.Refusal == "" && shown != "" && shown != s.Pins.TPM.Known {
		s.Pins.TPM = Pin{Known: shown}
		s.record(timeline.KindIdentity, "%s is %s, and is pinned", keyNames[SubjectTPM], shown)
	}
}

// profileTPMKey gives the profile's `tpm_key`, or "".
func (w World) profileTPMKey() string {
	if w.Profile == nil {
		return ""
	}
	return w.Profile.TPMKey
}

// expectedTPM gives the key that the machine must show, or "" for any or none.
func (h Host) expectedTPM(w World) string {
	if w.Profile != nil && w.waives(profiles.CheckTPM) {
		return w.profileTPMKey()
	}
	return cmp.Or(w.profileTPMKey(), h.Pins.TPM.Known)
}

// tpmHolds gives a condition while the last machine to boot as the host had another TPM.
func (h Host) tpmHolds(w World) []condition.Condition {
	changes := h.Changes(w)
	if len(changes) == 0 || changes[0].Subject != SubjectTPM {
		return nil
	}
	return []condition.Condition{h.reasonFor(changes[0], w)}
}

func (v *verdict) checkTPM(h Host) {
	v.hold(profiles.CheckTPM, h.tpmHolds(v.world)...)
	switch inv := h.Inventory; {
	case inv == nil:
	case inv.TPMError != "":
		v.fail(profiles.CheckTPM, "does not work ("+oneLine(inv.TPMError)+"), so its config cannot be sealed", "clear the TPM in the firmware")
	case inv.TPMKey != nil:
		v.pass(profiles.CheckTPM)
	}
}

// tpmFailure is the guard's refusal of a pinned TPM that gives an error. Discovery
// may still read its key, which would leave the operator nothing to trust.
func tpmFailure(failure string, w World) string {
	waiver := "add " + w.waiver(profiles.CheckTPM) + " to " + w.Profile.File
	if w.profileTPMKey() != "" {
		waiver += " in place of `tpm_key`"
	}
	return "its TPM has failed (" + oneLine(failure) + "): clear the TPM in the firmware, or " + waiver
}
