package host

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_6/types"

	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
	"github.com/bootd/bootd/rootfs"
)

// Plan is every disk that an install or an erase would change. The operator is shown it, an
// order stores it, and the guard makes it again from what the disks hold then.
type Plan struct {
	Machine Machine `json:"machine"`
	// Erase is set in the plan of an erase, which installs nothing.
	Erase Depth `json:"erase,omitempty"`
	// Blind is true when bootd has no inventory, and so Disks is empty.
	Blind bool `json:"blind,omitempty"`
	// Script is true for a profile's own script, which may write any disk.
	Script bool         `json:"script,omitempty"`
	Disks  []DiskChange `json:"disks"`
	// Blocker says why the plan cannot be carried out, and what to do. Disks
	// may then lack some that a mended plan will have.
	Blocker  string   `json:"blocker,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Action is what happens to a disk.
type Action string

// The actions. The guard erases the whole disk for the first three.
const (
	ActionInstall Action = "install"
	ActionMirror  Action = "mirror"
	// ActionWipe removes an old CoreOS, which would stop the new one's first boot.
	ActionWipe Action = "wipe"
	// ActionWrite is what Ignition does to a disk at the first boot.
	ActionWrite Action = "write"
	// ActionRisk is for a disk that may be written, and bootd cannot tell whether.
	ActionRisk Action = "risk"
	// ActionErase is the only action in the plan of an erase.
	ActionErase Action = "erase"
)

func (a Action) erases() bool { return a == ActionInstall || a == ActionMirror || a == ActionWipe }

// DiskChange is one disk of a plan.
type DiskChange struct {
	DiskID
	// Name is the kernel's, in the boot that the inventory is from.
	Name  string `json:"name"`
	Model string `json:"model,omitempty"`
	// Holds says in words what is on the disk, and ContentsID which one of that kind.
	Holds      string             `json:"holds"`
	Contents   inventory.Contents `json:"contents"`
	ContentsID string             `json:"contents_id,omitempty"`
	// Effect is the Action in words, with its details.
	Action Action `json:"action"`
	Effect string `json:"effect"`
	// Destroys is false only for a disk that is empty.
	Destroys bool `json:"destroys"`
}

// ID is the same for two plans only if they say the same.
func (p Plan) ID() string {
	data, _ := json.Marshal(p) // a plan holds only text and numbers
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:12])
}

// Destroys reports whether the plan changes a disk that is not empty.
func (p Plan) Destroys() bool {
	return slices.ContainsFunc(p.Disks, func(c DiskChange) bool { return c.Destroys })
}

// planned is a plan with what only the guard's answer needs.
type planned struct {
	Plan
	// problems say why the plan cannot be carried out.
	problems []condition.Condition
	// disks are the machine's, with one for each multipath LUN.
	disks []inventory.Disk
	names diskNames
	// diskAt and changeAt have the index of each kernel name in disks and in Disks.
	diskAt, changeAt map[string]int
	// chosen has the install disk, and then the other one of `mirror: true`. It
	// is empty when the profile does not say which they are.
	chosen []inventory.Disk
	// candidates are the disks that the operator can choose from, while chosen is empty.
	candidates []inventory.Disk
	// starts are the byte offsets of the partitions that Ignition adds to the install disk.
	starts []uint64
	// written has the other disks that are written, as the first boot will leave them.
	written []inventory.Disk
}

// MakePlan gives what the next install of a host would do to its disks, whether
// or not anyone has agreed to it. It is empty for a host with no role to install.
func MakePlan(h Host, w World) Plan {
	h, _ = Step(h, Review{}, w)
	p := h.plan(w)
	p.Blocker = condition.Join(slices.Concat(p.problems, w.Holds))
	return p.Plan
}

func (h Host) plan(w World) planned {
	p := planned{Plan: Plan{Machine: machineOf(h.Inventory), Script: w.custom(), Disks: []DiskChange{}}}
	if !w.installs() && !w.custom() {
		return p
	}
	inv := h.freshInventory()
	if inv == nil {
		p.Blind = true
		return p
	}
	p.disks = distinctDisks(inv.Disks, func(d inventory.Disk) bool { return matches(w.Profile.Disk, d) })
	p.names, p.diskAt, p.changeAt = countNames(p.disks), map[string]int{}, map[string]int{}
	for i, d := range p.disks {
		p.diskAt[d.Name] = i
	}
	if p.Script {
		for _, d := range p.disks {
			p.add(d, ActionRisk, "may be written by the profile's own script, which has no guard")
		}
		return p
	}

	p.chooseDisks(h, w)
	if len(p.chosen) > 0 {
		p.add(p.chosen[0], ActionInstall, "erased, and CoreOS is installed on it")
	}
	if !w.waives(profiles.CheckOldInstall) {
		p.wipeOldInstalls()
	}
	p.checkTPM(w.Storage, inv.TPM)
	if len(p.chosen) > 0 {
		p.addFirstBoot(w.Storage)
	}
	return p
}

func (p *planned) add(d inventory.Disk, action Action, effect string) {
	change := DiskChange{
		DiskID: p.names.identify(d), Name: d.Name, Model: d.Model,
		Holds: describeContents(d), Contents: d.Contents, ContentsID: contentsID(d),
		Action: action, Effect: effect, Destroys: !isEmpty(d),
	}
	if i, listed := p.changeAt[d.Name]; listed {
		p.Disks[i] = change
		return
	}
	p.changeAt[d.Name] = len(p.Disks)
	p.Disks = append(p.Disks, change)
}

func (p *planned) fail(code condition.Code, cause, cure string) {
	p.problems = append(p.problems, condition.New(code, cause, cure))
}

func (p *planned) hasProblem(code condition.Code) bool {
	return slices.ContainsFunc(p.problems, func(c condition.Condition) bool { return c.Code == code })
}

// losses gives the changes that need consent. While the config's layout is
// wrong, they leave out what Ignition would write, which its correction will change.
func (p *planned) losses() []DiskChange {
	wrongLayout := p.hasProblem(condition.DiskLayout)
	return slices.DeleteFunc(slices.Clone(p.Disks), func(c DiskChange) bool {
		return !c.Destroys || !c.Action.erases() && wrongLayout
	})
}

// everyCandidateHoldsData is false once the install disk is chosen.
func (p *planned) everyCandidateHoldsData() bool {
	return len(p.candidates) > 0 && len(filter(p.candidates, holdsData)) == len(p.candidates)
}

// actionOn gives "" for a disk that the plan leaves alone.
func (p *planned) actionOn(d inventory.Disk) Action {
	if i, listed := p.changeAt[d.Name]; listed {
		return p.Disks[i].Action
	}
	return ""
}

func (p *planned) disksFor(action Action) []inventory.Disk {
	return filter(p.disks, func(d inventory.Disk) bool { return p.actionOn(d) == action })
}

// wipeOldInstalls plans for CoreOS on other disks: a second filesystem labelled
// boot stops the new system's first boot.
func (p *planned) wipeOldInstalls() {
	for _, d := range filter(p.disksFor(""), holdsCoreOS) {
		if d.Removable {
			p.fail(condition.RemovableInstall, fmt.Sprintf("the removable disk %s holds CoreOS, which would stop the first boot", describeDisk(d)), "unplug it")
			continue
		}
		p.add(d, ActionWipe, "erased, as a second CoreOS would stop the first boot")
	}
}

func (p *planned) checkTPM(storage rootfs.Storage, version string) {
	i := slices.IndexFunc(storage.Luks, func(luks types.Luks) bool { return util.IsTrue(luks.Clevis.Tpm2) })
	if i >= 0 && version != "2.0" {
		p.fail(condition.NoTPM, fmt.Sprintf("the volume %q is to be encrypted with a TPM 2.0, and the machine has none", storage.Luks[i].Name),
			"turn the TPM on in the firmware, fit one, or encrypt with Tang alone")
	}
}

// mirrorPaths gives the devices that the config of `mirror: true` must name.
func (p *planned) mirrorPaths() []string {
	if len(p.chosen) < 2 {
		return nil
	}
	return []string{stablePath(p.chosen[0], p.disks), stablePath(p.chosen[1], p.disks)}
}
