package host

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

// checkSite is the check that fails for each of [World.Holds]. No profile can waive it.
const checkSite profiles.Check = "site"

// CheckStatus is how a check came out.
type CheckStatus string

// The ways that a check comes out.
const (
	Passed CheckStatus = "passed"
	Failed CheckStatus = "failed"
	Warned CheckStatus = "warned"
	Waived CheckStatus = "waived"
)

// Result is one host check, as it came out.
type Result struct {
	Name   profiles.Check `json:"name"`
	Status CheckStatus    `json:"status"`
	Cause  string         `json:"cause"`
	Cure   string         `json:"cure"`
}

// Examination is a host's checks, and the name of its install disk if known.
type Examination struct {
	Checks []Result
	Disk   string
}

// Examine gives the results of the checks that decide whether a host is held.
func Examine(h Host, w World) Examination {
	if !w.installs() {
		return Examination{}
	}
	h, _ = Step(h, Review{}, w)
	return h.judge(w).Examination
}

// verdict is the result of all checks on a host that has a role to install.
type verdict struct {
	Examination
	world World
	// holds is empty if the host may be installed, by plan.
	holds []condition.Condition
	// held has those of holds that came through hold.
	held map[condition.Condition]bool
	// waivable has the index in holds of each failed check that a waiver lifts.
	waivable []int
	warnings []string
	plan     planned
}

// judge runs every check. The state `held`, the guard's answer and the checks
// that the operator sees all come from it, so they cannot disagree.
func (h Host) judge(w World) *verdict {
	v := &verdict{world: w, held: map[condition.Condition]bool{}}
	uninstalled := h.Ordered() || h.Installed == nil
	// Once a write has begun, what the disks held before no longer matters.
	beforeWrite := h.Ordered() || uninstalled && !h.writing()
	if beforeWrite {
		v.plan = h.plan(w)
		v.checkOldInstalls(h)
	}
	if uninstalled {
		v.hold(checkSite, w.Holds...)
	}
	v.checkBond(h.Inventory, h.FromGuard)
	v.checkSettings()
	v.checkTPM(h)
	v.checkImage(h.Inventory)
	if h.Inventory != nil {
		v.checkHardware(h.Inventory, h.ClockSkew)
	}
	if beforeWrite {
		v.checkPlan(h)
	} else if disk, known := h.writtenDisk(); known {
		v.Disk = disk.Name
		v.checkSize(disk)
	}
	v.suggestWaiver()
	v.holds = slices.Concat(h.eraseHolds(), v.holds, w.Waiting)
	return v
}

// writtenDisk gives the disk that is being written, or has the host's install.
func (h Host) writtenDisk() (inventory.Disk, bool) {
	for _, d := range disksOf(h.Inventory) {
		if h.writing() && d.Name == path.Base(h.Write.GoAhead.Disk) || h.hasInstall(d) {
			return d, true
		}
	}
	return inventory.Disk{}, false
}

// hold records conditions that no waiver lifts as failures of a check, each once.
func (v *verdict) hold(check profiles.Check, conditions ...condition.Condition) {
	for _, c := range conditions {
		result := Result{check, Failed, c.Cause, c.Cure}
		// An old install is reported under its own check, whichever check finds it.
		if c.Code == condition.OldInstall {
			result.Name = profiles.CheckOldInstall
			c = failedCheck(result.Name, c.Cause, c.Cure)
		}
		if !v.held[c] {
			v.held[c] = true
			v.holds = append(v.holds, c)
			v.record(result)
		}
	}
}

// failedCheck starts the cause with the check's name, which is its subject: "memory: has 4 GiB".
func failedCheck(check profiles.Check, cause, cure string) condition.Condition {
	return condition.New(condition.Code(check), string(check)+": "+cause, cure)
}

// fail holds the host for a check, or only warns if the check is waived.
func (v *verdict) fail(check profiles.Check, cause, cure string) {
	size := check == profiles.CheckCPU || check == profiles.CheckMemory || check == profiles.CheckDisk
	if v.world.waives(check) || size && v.world.WarnOnly {
		v.record(Result{check, Waived, cause, cure})
		v.warnings = append(v.warnings, fmt.Sprintf("%s: %s (waived)", check, cause))
		return
	}
	v.record(Result{check, Failed, cause, cure})
	v.waivable = append(v.waivable, len(v.holds))
	v.holds = append(v.holds, failedCheck(check, cause, cure))
}

// suggestWaiver adds one line for all failed checks to the cure of the first, as a
// profile has room for only one `waive`.
func (v *verdict) suggestWaiver() {
	var checks []profiles.Check
	for _, i := range v.waivable {
		checks = append(checks, profiles.Check(v.holds[i].Code))
	}
	if checks == nil {
		return
	}
	which := "this check"
	if slices.ContainsFunc(checks, func(c profiles.Check) bool { return c != checks[0] }) {
		which = "this and the other failed checks"
	}
	v.holds[v.waivable[0]].Cure += fmt.Sprintf(" (%s in %s skips %s)", v.world.waiver(checks...), v.world.Profile.File, which)
}

// waiver gives the line that waives some checks, and those that are waived already.
func (w World) waiver(checks ...profiles.Check) string {
	var names []string
	for _, check := range slices.Concat(w.Profile.Waived, checks) {
		if !slices.Contains(names, string(check)) {
			names = append(names, string(check))
		}
	}
	return "`waive: [" + strings.Join(names, ", ") + "]`"
}

func (v *verdict) pass(check profiles.Check) { v.record(Result{Name: check, Status: Passed}) }

func (v *verdict) warn(check profiles.Check, text string) {
	v.record(Result{Name: check, Status: Warned, Cause: text})
	v.warnings = append(v.warnings, fmt.Sprintf("%s: %s", check, text))
}

// require passes or fails a check. It only warns if the check's input is not known.
func (v *verdict) require(check profiles.Check, known, passes bool, cause, cure string) {
	switch {
	case !known:
		v.warn(check, "not reported, so not checked")
	case passes:
		v.pass(check)
	default:
		v.fail(check, cause, cure)
	}
}

// record lists a check as passed only if no part of it came out otherwise.
func (v *verdict) record(r Result) {
	i := slices.IndexFunc(v.Checks, func(other Result) bool { return other.Name == r.Name })
	switch {
	case i >= 0 && v.Checks[i].Status == Passed:
		v.Checks[i] = r
	case i < 0 || r.Status != Passed:
		v.Checks = append(v.Checks, r)
	}
}
