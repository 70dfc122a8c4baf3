package host

import (
	"fmt"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

// Depth is how much of a disk an erase clears.
type Depth string

// The depths.
const (
	Full  Depth = "full"
	Quick Depth = "quick"
)

var eraseEffects = map[Depth]string{
	Full:  "erased from end to end",
	Quick: "its partition tables and signatures are cleared, and the data between them stays readable",
}

// EraseRequest is what the operator asks to have erased.
type EraseRequest struct {
	Quick bool
	// Disks names each disk by its serial, its WWN or a link. Without any, every
	// fixed local disk is meant.
	Disks []string
}

// MakeErasePlan gives what an erase would do to a host's disks, whether or not anyone has agreed to it.
func MakeErasePlan(h Host, request EraseRequest) Plan {
	depth := Full
	if request.Quick {
		depth = Quick
	}
	inv := h.freshInventory()
	if inv == nil {
		blocker := fmt.Sprintf("bootd does not know what is on its disks: run `bootd rediscover %s` first", h.MACs[0])
		return Plan{Machine: machineOf(h.Inventory), Erase: depth, Disks: []DiskChange{}, Blocker: blocker}
	}
	p := eraseEverything(inv, depth)
	chosen := []DiskChange{}
	for _, change := range p.Disks {
		d := p.diskOf(change)
		named := slices.ContainsFunc(request.Disks, func(name string) bool { return isCalled(d, name) })
		switch why := whyNotLocal(d, inv.Disks); {
		case named || len(request.Disks) == 0 && why == "":
			chosen = append(chosen, change)
		case len(request.Disks) == 0:
			p.Warnings = append(p.Warnings, fmt.Sprintf("%s is left out, as it is %s: name it with --disk to erase it", describeDisk(d), why))
		default:
			p.Warnings = append(p.Warnings, describeDisk(d)+" is left out, as --disk does not name it")
		}
	}
	p.Disks = chosen
	if len(chosen) == 0 {
		p.Blocker = "it has no fixed local disk: name the disks to erase with --disk"
	}
	for _, name := range request.Disks {
		if !slices.ContainsFunc(p.disks, func(d inventory.Disk) bool { return isCalled(d, name) }) {
			p.Blocker = fmt.Sprintf("it has no disk with the serial, WWN or link %q: name one of %s", name, listDisks(p.disks))
		}
	}
	return p.Plan
}

// eraseEverything gives the plan that has each disk of a machine.
func eraseEverything(inv *inventory.Inventory, depth Depth) planned {
	p := planned{Plan: Plan{Machine: machineOf(inv), Erase: depth}, diskAt: map[string]int{}, changeAt: map[string]int{}}
	p.disks = distinctDisks(inv.Disks, func(inventory.Disk) bool { return false })
	p.names = countNames(p.disks)
	for i, d := range p.disks {
		p.diskAt[d.Name] = i
		effect := eraseEffects[depth]
		if why := whyNotLocal(d, inv.Disks); why != "" {
			effect += "; it is " + why
		}
		p.add(d, ActionErase, effect)
	}
	return p
}

func isCalled(d inventory.Disk, name string) bool {
	return name != "" && (name == d.Serial || name == d.WWN || name == d.WWNWithExtension || slices.Contains(d.Links, name))
}

// whyNotLocal says why a disk may not be the machine's alone, or gives "". d is one
// of the distinctDisks of paths.
func whyNotLocal(d inventory.Disk, paths []inventory.Disk) string {
	switch {
	case d.Removable:
		return "removable"
	case slices.Contains([]string{"fc", "iscsi", "nvmeof"}, d.Transport):
		return "shared storage (" + d.Transport + ")"
	case slices.ContainsFunc(paths, func(path inventory.Disk) bool { return slices.Contains(d.Links, path.Path()) }):
		return "shared storage (multipath)"
	}
	return ""
}

// match finds the disks of an agreed erase in a machine as it is now, or says why
// the plan does not cover them. It also gives the disks that the plan leaves alone.
func (p Plan) match(inv *inventory.Inventory) (found []DiskChange, kept []inventory.Disk, refusal string) {
	now := eraseEverything(inv, p.Erase)
	if how := p.Machine.differs(now.Machine); how != "" {
		return nil, nil, "it is for another machine, as " + how
	}
	kept = now.disks
	for _, shown := range p.Disks {
		same := filter(kept, shown.is)
		if len(same) != 1 {
			return nil, nil, fmt.Sprintf("the machine has %d disks that could be %s", len(same), shown.describe())
		}
		d := same[0]
		change := now.Disks[now.changeAt[d.Name]]
		if why := p.uncovered(change, d); why != "" && change.Destroys || change.Effect != shown.Effect {
			return nil, nil, fmt.Sprintf("%s holds %s, and %s", describeDisk(d), change.Holds, why)
		}
		found = append(found, change)
		kept = filter(kept, func(other inventory.Disk) bool { return other.Name != d.Name })
	}
	return found, kept, ""
}

// EraseRefusal says why a host can have no order to erase, or gives "".
func (h Host) EraseRefusal(p Plan, w World) string {
	switch {
	case p.Blocker != "":
		return fmt.Sprintf("%s cannot be erased, as %s", h.MACs[0], p.Blocker)
	case h.Erasing():
		return h.erasingRefusal()
	case w.Profile != nil && w.Profile.Role == boot.RoleIgnore:
		return fmt.Sprintf("%s has the role ignore, so it gets no boot file: change that in %s", h.MACs[0], w.Profile.File)
	}
	return ""
}
