package host

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/timeline"
)

// Recipient is the machine that got the host's last go-ahead, and with it a config.
type Recipient struct {
	Hardware
	// TPM is the fingerprint of the key that the config was sealed to, if any.
	TPM     string     `json:"tpm,omitempty"`
	Address netip.Addr `json:"address"`
	Role    boot.Role  `json:"role"`
	Time    time.Time  `json:"time"`
	// Netbooted and FirmwareUUID are the host's at that time.
	Netbooted    bool   `json:"netbooted,omitempty"`
	FirmwareUUID string `json:"firmware_uuid,omitempty"`
}

func (r *Recipient) String() string {
	return fmt.Sprintf("the machine at %s on %s", r.Address, r.Time.UTC().Format(time.DateTime+" MST"))
}

// noticeClaimant records the first other machine that sends an inventory as the
// host. bootd cannot know which of the two is the real one.
func (s *stepper) noticeClaimant(e Arrival) {
	if s.Recipient == nil || s.Claimant != "" {
		return
	}
	how := s.Recipient.differs(hardwareOf(e.Inventory))
	if key := e.Inventory.TPMFingerprint(); key != "" && s.Recipient.TPM != "" && key != s.Recipient.TPM {
		how = "it has another TPM"
	}
	if how != "" {
		s.Claimant = fmt.Sprintf("another machine at %s (%s)", e.From.Address, how)
		s.record(timeline.KindIdentity, "%s", s.SecondClaimant().Cause)
	}
}

// Netboot is a DHCP request for a boot file. It is all that an installed host's
// machine sends, as it gets no such file.
type Netboot struct {
	// UUIDs has the machine's, in each byte order that firmware uses, if it has sent one.
	UUIDs [2]string
	// FromROM is false for iPXE, which reads the UUID from SMBIOS. A ROM may make one up.
	FromROM bool
}

// AfterNetboot gives the host as it is after such a request, and whether it has changed.
func (h Host) AfterNetboot(e Netboot) (Host, bool) {
	next := h
	next.Netbooted = true
	if meaningful(e.UUIDs[0]) == "" || meaningful(e.UUIDs[1]) == "" {
		return next, !h.Netbooted
	}
	if e.FromROM {
		next.FirmwareUUID = e.UUIDs[0]
	}
	if r := h.Recipient; r != nil && (r.UUID != "" || !r.Netbooted) && !slices.Contains(e.UUIDs[:], r.UUID) && e.UUIDs[0] != r.FirmwareUUID {
		next.Claimant = cmp.Or(h.Claimant, "another machine with the UUID "+e.UUIDs[0])
	}
	return next, !h.Netbooted || next.FirmwareUUID != h.FirmwareUUID || next.Claimant != h.Claimant
}

// SecondClaimant gives the condition of a host that has a Claimant.
func (h Host) SecondClaimant() condition.Condition {
	rotate := "the pull secret, and each secret in the host's Butane and Ignition files; check the cluster's nodes and CSRs, and reinstall the host"
	if h.Recipient.Role == boot.RoleBootstrap {
		rotate = "the pull secret, and each secret in the host's Butane and Ignition files; that config also had an admin's kubeconfig " +
			"and the cluster's CA keys, so run `bootd cluster reset` and install the cluster again"
	}
	return condition.New(condition.SecondClaimant,
		fmt.Sprintf("its config went to %s, and then %s booted with its MAC", h.Recipient, h.Claimant),
		fmt.Sprintf("if a machine that is not yours got the config, rotate %s. Then, or if none did, run `bootd trust %s`", rotate, h.MACs[0]))
}
