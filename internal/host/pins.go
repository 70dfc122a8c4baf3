package host

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/timeline"
)

// Subject is a part of a host that bootd knows again by what it saw first.
type Subject string

// The subjects. Each but the last has a key.
const (
	SubjectTPM     Subject = "tpm"
	SubjectSSH     Subject = "ssh"
	SubjectBMC     Subject = "bmc"
	SubjectMachine Subject = "machine"
)

// Pin is the fingerprint of the first key that a subject showed.
type Pin struct {
	Known string `json:"known,omitempty"`
	// Shown is the other key that it showed last. It is empty while it shows Known.
	Shown string `json:"shown,omitempty"`
	// Scope is what Known holds for: a BMC's host and port, or for SSH an install's
	// ID. In another, the next key is a first one again.
	Scope string `json:"scope,omitempty"`
}

// Pins are a host's pins.
type Pins struct {
	TPM Pin `json:"tpm,omitzero"`
	SSH Pin `json:"ssh,omitzero"`
	BMC Pin `json:"bmc,omitzero"`
}

// of gives nil for a subject without a key.
func (p *Pins) of(subject Subject) *Pin {
	switch subject {
	case SubjectTPM:
		return &p.TPM
	case SubjectSSH:
		return &p.SSH
	case SubjectBMC:
		return &p.BMC
	default:
		return nil
	}
}

// Presented tells of the key that a host's SSH server or BMC has shown. It is
// refused unless that is the first key, or the same again.
type Presented struct {
	Subject            Subject
	Fingerprint, Scope string
	// Expected is the fingerprint that takes the place of a first one, or "".
	Expected string
}

func (e Presented) apply(s *stepper) {
	if !s.inScope(e.Subject, e.Scope, s.w) {
		s.out.Refusal = "the host's install or profile has just changed: try again"
		return
	}
	pin := s.Pins.of(e.Subject)
	if pin.Scope != e.Scope || pin.Known == "" {
		*pin = Pin{Known: cmp.Or(e.Expected, e.Fingerprint), Scope: e.Scope}
		s.record(timeline.KindIdentity, "%s is %s, and is pinned", keyNames[e.Subject], pin.Known)
	}
	s.compareKey(e.Subject, pin.Known, e.Fingerprint)
}

// inScope reports whether a scope is the host's present install, or its present BMC.
func (h Host) inScope(subject Subject, scope string, w World) bool {
	if subject == SubjectSSH {
		return h.Installed != nil && h.Installed.ID == scope
	}
	return w.Profile != nil && scope != "" && w.Profile.BMC.PinScope() == scope
}

// SSHKey gives the fingerprint of the host key of the system that is on the host's
// disk or on its way there, or "".
func (h Host) SSHKey() string {
	switch {
	case h.Installed != nil:
		return h.Pins.SSH.Known
	case h.Write != nil:
		return h.Write.SSHKey
	}
	return ""
}

// sshPinFor gives the pin of an install that is about to be recorded. The old pin
// is kept through a write, as the old install may survive it.
func (h Host) sshPinFor(install Install) Pin {
	switch {
	case install.ID == "":
	case h.Write != nil && install.ID == h.Write.GoAhead.Stamp.InstallID:
		return Pin{Known: h.Write.SSHKey, Scope: install.ID}
	case install.ID == h.Pins.SSH.Scope:
		return h.Pins.SSH
	}
	return Pin{}
}

var keyNames = map[Subject]string{SubjectTPM: "its TPM's key", SubjectSSH: "its SSH host key", SubjectBMC: "its BMC's certificate"}

// compareKey refuses the event unless a subject has shown the expected key.
func (s *stepper) compareKey(subject Subject, expected, shown string) {
	pin := s.Pins.of(subject)
	if shown == expected {
		shown = ""
	}
	changed := pin.Shown != shown
	pin.Shown = shown
	if shown != "" {
		s.out.Refusal = s.reasonFor(Change{subject, expected, shown}, s.w).String()
	}
	switch {
	case changed && shown != "":
		s.record(timeline.KindDenied, "%s is %s, not %s", keyNames[subject], shown, expected)
	case changed:
		s.record(timeline.KindIdentity, "%s is the known one again", keyNames[subject])
	}
}

// Change is a subject that is not as bootd knows it.
type Change struct {
	Subject Subject `json:"subject"`
	Known   string  `json:"known"`
	Shown   string  `json:"shown"`
}

// Changes gives each subject that is not as bootd knows it.
func (h Host) Changes(w World) (all []Change) {
	expected := h.expectedTPM(w)
	if shown := h.Pins.TPM.Shown; expected != "" && shown != "" && shown != expected {
		all = append(all, Change{SubjectTPM, expected, shown})
	}
	for _, subject := range []Subject{SubjectSSH, SubjectBMC} {
		if pin := h.Pins.of(subject); pin.Shown != "" && h.inScope(subject, pin.Scope, w) {
			all = append(all, Change{subject, pin.Known, pin.Shown})
		}
	}
	if h.Claimant != "" {
		all = append(all, Change{SubjectMachine, h.Recipient.String(), h.Claimant})
	}
	return all
}

// trustable gives the changes that the next [Trust] accepts. A second claimant is dealt
// with alone, or the end of that problem would also pin the keys that it has shown.
func (h Host) trustable(w World) []Change {
	all := h.Changes(w)
	if h.Claimant != "" {
		return all[len(all)-1:]
	}
	return all
}

func (h Host) reasonFor(c Change, w World) condition.Condition {
	cause := fmt.Sprintf("%s is %s, not %s", keyNames[c.Subject], c.Shown, c.Known)
	trust := fmt.Sprintf("run `bootd trust %s`", h.MACs[0])
	switch c.Subject {
	case SubjectSSH:
		return condition.New(condition.SSHKeyChanged, cause+", so bootd does not log in there", "if you have changed the key, "+trust)
	case SubjectBMC:
		return condition.New(condition.BMCChanged, cause+", so bootd does not send it the password", "if you have renewed the certificate or the BMC, "+trust)
	case SubjectMachine:
		return h.SecondClaimant()
	}
	gone := trust
	if w.profileTPMKey() != "" {
		trust, gone = "change `tpm_key` in "+w.Profile.File, "remove `tpm_key` from "+w.Profile.File
	}
	if c.Shown == noTPM {
		return condition.New(condition.TPMChanged, "its TPM is missing or has failed, so bootd cannot tell that it is the same machine",
			"switch the TPM on in the firmware; or, if it is gone for good, "+gone)
	}
	return condition.New(condition.TPMChanged, cause+", so it is taken for another machine", "if you have replaced its board or TPM, "+trust)
}

// Trust accepts the changes that the operator was shown.
type Trust struct {
	Changes []Change
}

func (e Trust) apply(s *stepper) {
	trustable := s.trustable(s.w)
	switch {
	case len(trustable) == 0:
		s.out.Refusal = fmt.Sprintf("%s is as bootd knows it, so there is nothing to trust", s.MACs[0])
		return
	case !slices.Equal(e.Changes, trustable):
		s.out.Refusal = fmt.Sprintf("%[1]s has changed again since that was shown: run `bootd trust %[1]s` once more", s.MACs[0])
		return
	case e.Changes[0].Subject == SubjectTPM && s.w.profileTPMKey() != "":
		s.out.Refusal = s.reasonFor(e.Changes[0], s.w).String()
		return
	}
	for _, c := range e.Changes {
		switch {
		case c.Subject == SubjectMachine:
			s.Recipient, s.NextRecipient, s.Claimant = s.NextRecipient, nil, ""
			s.record(timeline.KindIdentity, "the operator has dealt with the second claimant, %s", c.Shown)
		case c.Shown == noTPM:
			s.Pins.TPM = Pin{}
			s.record(timeline.KindIdentity, "the operator accepts that it shows no TPM")
		default:
			pin := s.Pins.of(c.Subject)
			pin.Known, pin.Shown = c.Shown, ""
			s.record(timeline.KindIdentity, "%s is %s, which the operator trusts", keyNames[c.Subject], c.Shown)
		}
	}
}
