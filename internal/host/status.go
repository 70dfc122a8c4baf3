package host

import (
	"fmt"
	"strings"

	"github.com/bootd/bootd/boot"
)

// States has every state, in the order of a machine's path.
var States = []boot.State{
	boot.StateNew, boot.StateDiscovered, boot.StateHeld, boot.StatePending,
	boot.StateInstalling, boot.StateInstalled, boot.StateJoined, boot.StateFailed,
}

// Status is what a host is now. None of it is stored.
type Status struct {
	State boot.State
	Identity
	// Reason is what the operator should know or do, if anything.
	Reason   string
	Warnings []string
	// Drift lists where the profile differs from what was installed.
	Drift []string
	// Foreign is true for an install that belongs to another cluster.
	Foreign bool
	// Inspect is true for a pending host that must pass through discovery first.
	Inspect bool
}

// Describe derives a host's status.
func Describe(h Host, w World) Status {
	h, _ = Step(h, Review{}, w)
	status := describe(h, w)
	status.Inspect = status.State == boot.StatePending && h.awaitsInspection(w)
	switch {
	case h.Order == nil:
	case h.Order.Unconfirmed:
		status.Reason = strings.TrimSuffix(h.describeUnconfirmed()+"; "+status.Reason, "; ")
	case status.State != boot.StatePending:
		status.Reason = strings.TrimPrefix(status.Reason+"; an order to reinstall is open", "; ")
	}
	return status
}

func describe(h Host, w World) Status {
	if h.Installed != nil && !h.always(w) && (!h.Ordered() || !w.installs() && !w.custom()) {
		return describeInstalled(h, w)
	}
	status := Status{Identity: w.identity()}
	kept, keeps := h.Kept()
	switch {
	case w.custom():
		status.State, status.Reason = h.customProspects(w)
	case !w.installs() && h.Inventory == nil:
		status.State = boot.StateNew
	case !w.installs():
		status.State = boot.StateDiscovered
	case !h.Ordered() && h.failed():
		status.State, status.Reason = boot.StateFailed, h.failure()
	case !h.Ordered() && h.writing() && w.Blocked == "":
		status.State, status.Identity = boot.StateInstalling, kept
	default:
		status.State, status.Reason, status.Warnings = h.prospects(w)
	}
	if keeps && !status.IP.IsValid() {
		status.IP = kept.IP
	}
	return status
}

func (h Host) prospects(w World) (state boot.State, reason string, warnings []string) {
	v := h.assess(w)
	switch {
	case v.hold != "":
		return boot.StateHeld, v.hold, v.warnings
	case h.unmerged(w):
		return boot.StateHeld, h.Dispute.Reason, v.warnings
	case h.Dispute != nil && h.Dispute.Count >= maxDisputes && h.Dispute.Hash == w.Hash:
		return boot.StateHeld, fmt.Sprintf("the installer sees other hardware than discovery does (once that is mended, `bootd forget %s` starts over): %s",
			h.MACs[0], h.Dispute.Reason), v.warnings
	case h.Ordered():
		return boot.StatePending, "a reinstall is ordered, and starts at the next network boot", v.warnings
	case h.Write != nil:
		return boot.StateInstalling, fmt.Sprintf("attempt %d of %d failed: %s", len(h.Attempts), MaxAttempts, h.Write.Error), v.warnings
	}
	return boot.StatePending, "", v.warnings
}

func (h Host) unmerged(w World) bool {
	return h.Dispute != nil && h.Dispute.Unmerged && h.Dispute.Hash == w.Hash
}

// installGone reports whether the disks, when they were last read, no longer had
// the host's install.
func (h Host) installGone() bool {
	if h.Inventory == nil {
		return false
	}
	if h.Installed.Custom {
		return len(filter(h.Inventory.Disks, isEmpty)) == len(h.Inventory.Disks)
	}
	return len(unexplained(h.Inventory)) == 0
}

func (h Host) failure() string {
	return fmt.Sprintf("%d attempts failed (the last: %s): mend the cause, then run `bootd reinstall %s`",
		len(h.Attempts), h.Write.Error, h.MACs[0])
}

func describeInstalled(h Host, w World) Status {
	status := Status{State: boot.StateInstalled, Identity: h.Installed.Identity}
	if h.Installed.Replaced {
		status.Reason = fmt.Sprintf("replaced, and its disk still has the old name and address: keep it off the network, or assign it a role and run `bootd reinstall %s`", h.MACs[0])
		return status
	}
	status.Foreign = h.Foreign(w)
	if h.installGone() {
		status.Reason = fmt.Sprintf("its install is gone, as no disk held it when they were last read: `bootd reinstall %[1]s` installs it again; if a disk was only missing, `bootd rediscover %[1]s` looks again", h.MACs[0])
		return status
	}
	if status.Foreign {
		status.Reason = fmt.Sprintf("installed for another cluster (%q), so it is no member of this one: `bootd reinstall %s` wipes it",
			h.Installed.ClusterID, h.MACs[0])
		return status
	}
	if h.Installed.Survived != "" {
		status.Reason = fmt.Sprintf("the reinstall failed (%s), and the old install stays: `bootd reinstall %s` tries again", h.Installed.Survived, h.MACs[0])
	}
	if w.Profile == nil {
		return status
	}
	differs := func(key, kept, wanted string) {
		if kept != wanted {
			status.Drift = append(status.Drift, fmt.Sprintf("%s is %q, the profile says %q", key, kept, wanted))
		}
	}
	differs("role", string(status.Role), string(w.Profile.Role))
	differs("hostname", status.Hostname, w.Profile.Hostname)
	if w.Profile.IP.IsValid() {
		kept, _ := status.IP.MarshalText()
		differs("ip", string(kept), w.Profile.IP.String())
	}
	if len(status.Drift) > 0 && status.Reason == "" {
		status.Reason = fmt.Sprintf("drift: %s: it stays as installed until `bootd reinstall %s`", strings.Join(status.Drift, "; "), h.MACs[0])
	}
	return status
}
