package host

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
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
	// Reasons is all that the operator should know or do, the most pressing first.
	Reasons  []condition.Condition
	Warnings []string
	// Drift lists where the profile differs from what was installed.
	Drift []string
	// Changes are what the next [Trust] accepts.
	Changes []Change
	// Foreign is true for an install that belongs to another cluster.
	Foreign bool
	// Inspect is true for a pending host that must pass through discovery first.
	Inspect bool
}

// Reason gives the first reason in words, or "".
func (s Status) Reason() string { return condition.First(s.Reasons) }

func (s *Status) add(code condition.Code, cause, cure string) {
	s.Reasons = append(s.Reasons, condition.New(code, cause, cure))
}

// Describe derives a host's status.
func Describe(h Host, w World) Status {
	h, _ = Step(h, Review{}, w)
	status := describe(h, w)
	status.Inspect = status.State == boot.StatePending && h.awaitsInspection(w)
	switch {
	case h.Order == nil:
	case h.Order.Unconfirmed:
		status.Reasons = slices.Insert(status.Reasons, 0, h.unconfirmedOrder())
	case h.Ordered() && status.State != boot.StatePending:
		status.add(condition.Ordered, "an order to reinstall is open", h.cancelCure())
	}
	status.addErase(h)
	status.Changes = h.trustable(w)
	for _, c := range h.Changes(w) {
		if reason := h.reasonFor(c, w); !slices.Contains(status.Reasons, reason) {
			status.Reasons = append(status.Reasons, reason)
		}
	}
	return status
}

func describe(h Host, w World) Status {
	if h.Installed != nil && !h.alwaysRunsScript(w) && (!h.Ordered() || !w.installs() && !w.custom()) {
		return describeInstalled(h, w)
	}
	status := Status{Identity: w.identity()}
	kept := h.Claim().Identity
	switch {
	case w.custom():
		status.State, status.Reasons = h.scriptState(w)
	case !w.installs() && h.Inventory == nil:
		status.State = boot.StateNew
	case !w.installs():
		status.State = boot.StateDiscovered
	case !h.Ordered() && h.failed():
		status.State, status.Reasons = boot.StateFailed, append([]condition.Condition{h.failure()}, w.Holds...)
	case !h.Ordered() && h.writing() && len(w.Holds) == 0:
		status.State, status.Identity = boot.StateInstalling, kept
	default:
		status = describeUninstalled(h, w)
	}
	if !status.IP.IsValid() {
		status.IP = kept.IP
	}
	return status
}

// describeUninstalled is for a host whose next boot could start an install.
func describeUninstalled(h Host, w World) Status {
	v := h.judge(w)
	status := Status{State: boot.StatePending, Identity: w.identity(), Warnings: v.warnings}
	status.Reasons = slices.Concat(v.holds, h.rejectionHolds(w))
	switch {
	case len(status.Reasons) > 0:
		status.State = boot.StateHeld
	case h.Bootstrapping():
		status.State = boot.StateInstalling
	case h.Ordered():
		status.add(condition.Ordered, "a reinstall is ordered, and starts at the next network boot", h.cancelCure())
	case h.Write != nil:
		status.State = boot.StateInstalling
		status.add(condition.AttemptFailed, fmt.Sprintf("attempt %d of %d failed: %s", len(h.Attempts), MaxAttempts, h.Write.Error),
			"the next network boot tries again")
	}
	return status
}

// rejectionHolds gives the guard's last refusal, if the next boot would only repeat it.
func (h Host) rejectionHolds(w World) []condition.Condition {
	switch {
	case h.Rejection == nil || h.Rejection.Hash != w.Hash:
	case h.Rejection.BadConfig:
		return []condition.Condition{condition.New(condition.Ignition, h.Rejection.Reason,
			fmt.Sprintf("mend that, or try again with `bootd reinstall %s`", h.MACs[0]))}
	case h.Rejection.Count >= maxRejections:
		return []condition.Condition{condition.New(condition.InstallerDiffers, "the installer sees other hardware than discovery does ("+h.Rejection.Reason+")",
			fmt.Sprintf("once that is mended, `bootd forget %s` starts over", h.MACs[0]))}
	}
	return nil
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
	return len(possibleInstalls(h.Inventory)) == 0
}

func (h Host) failure() condition.Condition {
	return condition.New(condition.InstallFailed, fmt.Sprintf("%d attempts failed (the last: %s)", len(h.Attempts), h.Write.Error),
		fmt.Sprintf("mend the cause, then run `bootd reinstall %s`", h.MACs[0]))
}

func describeInstalled(h Host, w World) Status {
	status := Status{State: boot.StateInstalled, Identity: h.Installed.Identity}
	if name := h.Installed.RemovedAs; name != "" {
		status.add(condition.Removed, "removed, and its disk still has the system of "+name,
			fmt.Sprintf("switch it off or erase it, or assign it a role and run `bootd reinstall %s`", h.MACs[0]))
		return status
	}
	if h.Installed.Replaced {
		status.add(condition.Replaced, "replaced, and its disk still has the old name and address",
			fmt.Sprintf("keep it off the network, or assign it a role and run `bootd reinstall %s`", h.MACs[0]))
		return status
	}
	status.Foreign = h.Foreign(w)
	if h.installGone() {
		status.add(condition.InstallGone, "its install is gone, as no disk had it when they were last read",
			fmt.Sprintf("`bootd reinstall %[1]s` installs it again; if a disk was only missing, `bootd rediscover %[1]s` looks again", h.MACs[0]))
		return status
	}
	leaves := h.Leaves(w)
	if status.Foreign && leaves == "" {
		status.add(condition.OtherCluster, fmt.Sprintf("installed for another cluster (%q), so it is no member of this one", h.Installed.ClusterID),
			fmt.Sprintf("`bootd reinstall %s` wipes it", h.MACs[0]))
		return status
	}
	status.Reasons = h.missingNIC()
	if h.Installed.Survived != "" {
		status.add(condition.ReinstallFailed, fmt.Sprintf("the reinstall failed (%s), and the old install stays", h.Installed.Survived),
			fmt.Sprintf("`bootd reinstall %s` tries again", h.MACs[0]))
	}
	if w.Profile == nil {
		return status
	}
	differs := func(key, kept, wanted string) {
		if kept != wanted {
			status.Drift = append(status.Drift, fmt.Sprintf("%s is %q, the profile says %q", key, kept, wanted))
		}
	}
	if leaves != "" {
		differs("cluster", leaves, w.Cluster)
	}
	differs("role", string(status.Role), string(w.Profile.Role))
	differs("hostname", status.Hostname, w.Profile.Hostname)
	if w.Profile.IP.IsValid() {
		kept, _ := status.IP.MarshalText()
		differs("ip", string(kept), w.Profile.IP.String())
	}
	if len(status.Drift) > 0 {
		status.add(condition.Drift, "drift: "+strings.Join(status.Drift, "; "), fmt.Sprintf("it stays as installed until `bootd reinstall %s`", h.MACs[0]))
	}
	return status
}
