package host

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

// missingConsent gives a condition for each disk that a plan would destroy
// without consent. Nothing waives these. While an order is open it alone counts:
// `overwrite: true` does not add to what the operator was shown.
func (h Host) missingConsent(p planned, w World) []condition.Condition {
	if h.orderInForce(w) {
		return h.beyondOrder(p)
	}
	var missing []condition.Condition
	overwrite := "to destroy it, add `overwrite: true` to " + w.Profile.File
	if p.everyCandidateHoldsData() && !w.Profile.Overwrite {
		missing = append(missing, condition.New(condition.DiskData, "whichever disk is chosen holds data ("+listContents(p.candidates)+")",
			overwrite+"; or fit an empty disk"))
	}
	for _, change := range p.losses() {
		d := p.diskOf(change)
		found := fmt.Sprintf("%s holds data (%s)", describeDisk(d), change.Holds)
		switch {
		case !holdsData(d):
			missing = append(missing, h.oldInstall(d, w))
		case change.Action == ActionRisk:
			missing = append(missing, condition.New(condition.DiskRisk, found+", and "+change.Effect,
				fmt.Sprintf("correct the config, or run `bootd reinstall %s` to take that risk", h.MACs[0])))
		case w.Profile.Overwrite:
			missing = append(missing, h.beyondOverwrite(p, change, w)...)
		case change.Action == ActionInstall:
			missing = append(missing, condition.New(condition.DiskData, found, overwrite+"; or name another disk"))
		default:
			missing = append(missing, condition.New(condition.DiskData, fmt.Sprintf("%s, and the host's config writes it (%s)", found, change.Effect),
				overwrite+"; or correct the config"))
		}
	}
	return missing
}

// beyondOverwrite gives the reasons to doubt that `overwrite: true` means a disk
// that the plan would destroy.
func (h Host) beyondOverwrite(p planned, change DiskChange, w World) []condition.Condition {
	var doubts []condition.Condition
	d := p.diskOf(change)
	found := fmt.Sprintf("%s holds data (%s)", describeDisk(d), change.Holds)
	kind := probeOrderName.FindString(w.Profile.Disk.Path)
	sameKind := filter(p.disks, func(other inventory.Disk) bool { return strings.HasPrefix(other.Path(), kind) })
	if change.Action == ActionInstall && kind != "" && len(sameKind) > 1 {
		doubts = append(doubts, condition.New(condition.DiskChoice, fmt.Sprintf("%s, and %s can be another disk at any boot", found, w.Profile.Disk.Path),
			fmt.Sprintf("to destroy that, write `%s` in %s; or name the disk that you mean", diskHint(d, p.disks), w.Profile.File)))
	}
	if shown := h.Confirmed; shown != nil && (shown.Machine.differs(p.Machine) != "" || shown.uncovered(change, d) != "") {
		doubts = append(doubts, condition.New(condition.DiskRisk, found+", which is not what was confirmed when the profile was saved",
			fmt.Sprintf("run `bootd reinstall %s` to see the plan as it is now", h.MACs[0])))
	}
	return doubts
}

// Confirm records the plan that the operator has agreed to on saving a profile.
type Confirm struct {
	Plan Plan
}

func (e Confirm) apply(s *stepper) {
	s.Confirmed = &e.Plan
	s.out.Changed = true
	s.noteLosses(e.Plan)
}

func (s *stepper) noteLosses(agreed Plan) {
	for _, change := range agreed.Disks {
		if change.Destroys {
			s.note(timeline.KindOrder, "agreed to lose %s on %s", change.Holds, change.describe())
		}
	}
}

func (p *planned) diskOf(change DiskChange) inventory.Disk {
	return p.disks[p.diskAt[change.Name]]
}

func (h Host) oldInstall(d inventory.Disk, w World) condition.Condition {
	found := "could not be read and may hold an install"
	if holdsCoreOS(d) {
		found = "holds a CoreOS install"
	}
	return condition.New(condition.OldInstall, describeDisk(d)+" "+found,
		fmt.Sprintf("run `bootd reinstall %s` to wipe it, or add `adopt: true` to %s to keep it", h.MACs[0], w.Profile.File))
}

// beyondOrder gives each way in which a plan goes further than the one that was agreed to.
func (h Host) beyondOrder(p planned) []condition.Condition {
	agreed := h.Order.Plan
	cure := fmt.Sprintf("run `bootd reinstall %s` to see the plan as it is now, or add --cancel to withdraw the order", h.MACs[0])
	if how := agreed.Machine.differs(p.Machine); how != "" {
		return []condition.Condition{condition.New(condition.OrderExceeded, "the order is for another machine, as "+how, cure)}
	}
	var beyond []condition.Condition
	if p.everyCandidateHoldsData() && !slices.ContainsFunc(p.candidates, agreed.lists) {
		beyond = append(beyond, condition.New(condition.OrderExceeded,
			"whichever disk is chosen holds data that the order does not list ("+listContents(p.candidates)+")", "once it is chosen, "+cure))
	}
	copies := map[string]int{}
	for _, d := range p.disks {
		copies[contentsID(d)]++
	}
	for _, change := range p.losses() {
		d := p.diskOf(change)
		if agreed.Blind && h.isOwnInstall(d, copies[change.ContentsID]) {
			continue
		}
		if why := agreed.uncovered(change, d); why != "" {
			cause := fmt.Sprintf("%s holds %s, and %s (now: %s)", describeDisk(d), change.Holds, why, change.Effect)
			beyond = append(beyond, condition.New(condition.OrderExceeded, cause, cure))
		}
	}
	return beyond
}

func (p Plan) lists(d inventory.Disk) bool {
	return slices.ContainsFunc(p.Disks, func(shown DiskChange) bool { return shown.is(d) })
}

// uncovered says why an agreed plan does not cover a change to a disk, or gives "" if it does.
func (p Plan) uncovered(change DiskChange, d inventory.Disk) string {
	i := slices.IndexFunc(p.Disks, func(shown DiskChange) bool { return shown.is(d) })
	switch {
	case p.Blind:
		return "the order covers only the host's own install and empty disks"
	case i < 0:
		return "the order does not list it"
	}
	shown := p.Disks[i]
	switch {
	case shown.Contents == inventory.Unknown && d.Stamp == nil:
		// The order agreed to lose it, whatever it held.
	case shown.Holds != change.Holds:
		return "it held " + shown.Holds + " when the order was given"
	case shown.ContentsID != "" && shown.ContentsID != change.ContentsID:
		return "that is not the one that it held when the order was given"
	}
	if !shown.Action.erases() && shown.Effect != change.Effect {
		return "the order was for less (" + shown.Effect + ")"
	}
	return ""
}

// isOwnInstall reports whether a disk has the install that an order given without
// an inventory is for. A copy of that disk beside it is not.
func (h Host) isOwnInstall(d inventory.Disk, copies int) bool {
	if d.Stamp == nil || !h.Order.owns(*d.Stamp) {
		return false
	}
	return copies == 1 || h.Target.is(d) || h.Mirror.is(d)
}

// Endangered reports whether the files alone, with no order, let a host's next
// install destroy data. Saving such files needs the operator's consent, as an order does.
func Endangered(h Host, w World) bool {
	h, _ = Step(h, Review{}, w)
	// An open order may be cancelled, or lapse.
	h.Order = nil
	p := h.plan(w)
	if w.custom() {
		return h.alwaysRunsScript(w) && (p.Blind || p.Destroys())
	}
	// A plan that has problems may choose any disk once they are mended.
	undecided := len(p.problems) > 0 && slices.ContainsFunc(p.disks, holdsData)
	destroysData := slices.ContainsFunc(p.Disks, func(c DiskChange) bool { return holdsData(p.diskOf(c)) })
	return w.installs() && w.Profile.Overwrite && h.Installed == nil && (p.Blind || undecided || destroysData)
}
