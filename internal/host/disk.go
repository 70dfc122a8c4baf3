package host

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_6/types"
	"k8s.io/utils/ptr"

	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
	"github.com/bootd/bootd/rootfs"
)

// chooseDisks sets chosen to the disk that the profile means, or to both disks of
// a mirror, or else adds a problem. It picks among several only for `disk: auto`.
func (p *planned) chooseDisks(h Host, w World) {
	profile, hints := w.Profile, w.Profile.Disk
	wanted := 1
	if hints.Mirror {
		wanted = 2
	}
	fixed := filter(p.disks, func(d inventory.Disk) bool { return !d.Removable })
	matching := filter(fixed, func(d inventory.Disk) bool { return matches(hints, d) })
	chosen := h.ownDisks(matching, wanted)
	others := filter(matching, func(d inventory.Disk) bool {
		return !slices.ContainsFunc(chosen, func(own inventory.Disk) bool { return own.Name == d.Name })
	})
	missing := wanted - len(chosen)
	if large := filter(others, w.largeEnough); !hinted(hints) && len(large) >= missing {
		others = large
	}
	if empty := bestEmpty(others, w.Storage); hints.Auto && len(empty) >= missing {
		others = empty[:missing]
	}
	switch {
	case missing == 0:
		p.chosen = chosen
		return
	case len(others) != missing:
		p.failToChoose(append(chosen, others...), fixed, w)
		return
	}
	for _, d := range others {
		if h.wouldTakeDataDisk(d, p.disks, hints) {
			p.problems = append(p.problems, h.wrongDisk(d, p.disks, profile))
			return
		}
	}
	p.chosen = slices.Concat(chosen, others)
}

// ownDisks gives up to most disks that the host is installed on, or was being
// installed on. A reinstall stays there.
func (h Host) ownDisks(disks []inventory.Disk, most int) []inventory.Disk {
	own := filter(disks, h.hasInstall)
	if len(own) == 0 || len(own) > most {
		notData := filter(disks, func(d inventory.Disk) bool { return !holdsData(d) })
		own = slices.Concat(filter(notData, h.Target.is), filter(notData, h.Mirror.is))
		if h.Mirror.known() && len(own) > most {
			own = own[:most]
		}
	}
	if len(own) > most {
		return nil
	}
	return own
}

// hasInstall reports whether the host's install is on a disk.
func (h Host) hasInstall(d inventory.Disk) bool {
	if h.Installed == nil {
		return false
	}
	if d.Stamp != nil {
		return d.Stamp.InstallID == h.Installed.ID
	}
	return h.Installed.Adopted && d.Contents == inventory.CoreOS
}

// wouldTakeDataDisk reports whether a reinstall would choose a data disk by chance:
// because the install disk is gone, or because this one has taken its name.
func (h Host) wouldTakeDataDisk(d inventory.Disk, all []inventory.Disk, hints profiles.Disk) bool {
	if !holdsData(d) || h.Target.is(d) || h.Mirror.is(d) || namesOneDisk(hints, d) {
		return false
	}
	if !h.Target.known() {
		return h.Installed != nil && !h.Installed.Custom && !slices.ContainsFunc(all, h.hasInstall)
	}
	gone := !slices.ContainsFunc(all, h.Target.is) || h.Mirror.known() && !slices.ContainsFunc(all, h.Mirror.is)
	return gone || hints.Path != ""
}

// wrongDisk gives the condition for a disk of which wouldTakeDataDisk is true.
func (h Host) wrongDisk(d inventory.Disk, all []inventory.Disk, profile *profiles.Profile) condition.Condition {
	what := "a disk that it was installed on is gone"
	switch {
	case !h.Target.known():
	case !slices.ContainsFunc(all, h.Target.is):
		what = fmt.Sprintf("the disk that it was installed on (serial %q) is gone", h.Target.Serial)
	case !profile.Disk.Mirror:
		what = fmt.Sprintf("%s is not the disk that it was installed on (serial %q)", profile.Disk.Path, h.Target.Serial)
	}
	cure := fmt.Sprintf("to destroy that, write `%s` in %s; or name the disk that you mean", diskHint(d, all), profile.File)
	if profile.Disk.Mirror {
		cure = fmt.Sprintf("fit an empty disk; or to use this one, run `bootd forget %s` and start over", h.MACs[0])
	}
	return condition.New(condition.DiskMissing, fmt.Sprintf("%s, and %s holds data (%s)", what, describeDisk(d), describeContents(d)), cure)
}

// namesOneDisk reports whether hints mean this very disk, and could not come to
// mean another. A kernel name counts only for a disk that has no other.
func namesOneDisk(hints profiles.Disk, d inventory.Disk) bool {
	if hints.Path != "" && (strings.HasPrefix(hints.Path, "/dev/disk/") || d.Serial == "" && len(d.Links) == 0) {
		return true
	}
	return hints.Serial+hints.WWN+hints.WWNWithExtension != ""
}

// failToChoose adds the problem that the candidates are too few or too many.
func (p *planned) failToChoose(candidates, fixed []inventory.Disk, w World) {
	profile := w.Profile
	hints := profile.Disk
	p.candidates = candidates
	switch {
	case len(fixed) == 0:
		p.fail(condition.DiskMissing, "no fixed disk was found, and bootd never installs to a removable one", "fit a disk, or check the controller's mode and driver")
	case hints.Mirror && len(candidates) < 2:
		p.fail(condition.DiskMissing, "a mirror needs a second disk, and these qualify: "+listDisks(candidates), "fit one, or change `disk:` in "+profile.File)
	case hints.Mirror:
		p.fail(condition.DiskMirror, "a mirror takes two disks, and these qualify: "+listDisks(candidates), "add hints that only two match, such as `model`, to `disk:` in "+profile.File)
	case len(candidates) == 0:
		p.candidates = fixed
		p.askForDisk("no fixed disk matches the profile", w)
	case hints.Auto:
		p.askForDisk("several disks qualify and none is empty", w)
	case !hinted(hints):
		p.askForDisk("several disks qualify", w)
	default:
		p.askForDisk("several disks match the profile", w)
	}
}

// askForDisk adds the problem that the operator must name one of the candidates.
// People paste the suggestion, so it is a disk without data if there is one.
func (p *planned) askForDisk(why string, w World) {
	profile := w.Profile
	disks := preferFirst(slices.Clone(p.candidates), w.largeEnough)
	stamped := filter(disks, func(d inventory.Disk) bool { return d.Stamp != nil })
	suggested := slices.Concat(stamped, filter(disks, isEmpty), filter(disks, holdsCoreOS), disks)[0]
	cause := why + ": " + listDisks(p.candidates)
	if data := filter(p.candidates, holdsData); len(data) > 0 && !p.everyCandidateHoldsData() {
		cause += ", and not all are empty (" + listContents(data) + ")"
	}
	p.fail(condition.DiskChoice, cause, fmt.Sprintf("name one in %s, such as `%s`", profile.File, diskHint(suggested, p.disks)))
}

// hinted reports whether a profile says anything about which disk it means.
func hinted(d profiles.Disk) bool { return d != profiles.Disk{Auto: d.Auto, Mirror: d.Mirror} }

// bestEmpty gives the empty disks in the order in which `disk: auto` takes them:
// those that suit the config first, then SSDs before spinning disks, then the smallest.
func bestEmpty(disks []inventory.Disk, storage rootfs.Storage) []inventory.Disk {
	empty := filter(disks, isEmpty)
	// Twins go by serial, as their names change from boot to boot.
	slices.SortFunc(empty, func(a, b inventory.Disk) int {
		return cmp.Or(cmp.Compare(a.SizeBytes, b.SizeBytes), cmp.Compare(a.Serial, b.Serial), slices.Compare(a.Links, b.Links))
	})
	empty = preferFirst(empty, func(d inventory.Disk) bool { return !d.Rotational })
	// A config that makes the boot filesystem again names the disks of its mirror.
	// Any other names disks for data.
	mirrors := slices.ContainsFunc(storage.Filesystems, func(fs types.Filesystem) bool { return ptr.Deref(fs.Label, "") == "boot" })
	return preferFirst(empty, func(d inventory.Disk) bool { return isNamedIn(storage, d) == mirrors })
}

// preferFirst moves the disks that are preferred to the front.
func preferFirst(disks []inventory.Disk, preferred func(inventory.Disk) bool) []inventory.Disk {
	return append(filter(disks, preferred), slices.DeleteFunc(disks, preferred)...)
}

// isNamedIn reports whether a config takes the whole of a disk for something.
func isNamedIn(storage rootfs.Storage, d inventory.Disk) bool {
	var named []string
	for _, disk := range storage.Disks {
		named = append(named, disk.Device)
	}
	for _, fs := range storage.Filesystems {
		named = append(named, fs.Device)
	}
	for _, luks := range storage.Luks {
		named = append(named, ptr.Deref(luks.Device, ""))
	}
	for _, raid := range storage.Raid {
		for _, device := range raid.Devices {
			named = append(named, string(device))
		}
	}
	for _, command := range storage.Commands {
		named = append(named, command.Devices...)
	}
	return slices.ContainsFunc(named, func(path string) bool { return path == d.Path() || slices.Contains(d.Links, path) })
}

// matches follows Metal3: model and vendor match in part, and the rest exactly.
func matches(h profiles.Disk, d inventory.Disk) bool {
	exact := func(hint, value string) bool { return hint == "" || hint == value }
	wwn := func(hint, value string) bool { return exact(bareWWN(hint), bareWWN(value)) }
	part := func(hint, value string) bool { return strings.Contains(plainWords(value), plainWords(hint)) }
	return (exact(h.Path, d.Path()) || slices.Contains(d.Links, h.Path)) &&
		exact(h.Serial, d.Serial) && exact(h.HCTL, d.HCTL) &&
		wwn(h.WWN, d.WWN) && wwn(h.WWNWithExtension, d.WWNWithExtension) && wwn(h.WWNVendorExtension, d.WWNVendorExtension) &&
		part(h.Model, d.Model) && part(h.Vendor, d.Vendor) &&
		d.SizeBytes>>30 >= h.MinSizeGiB && (h.Rotational == nil || *h.Rotational == d.Rotational)
}

func bareWWN(wwn string) string {
	if bare := strings.TrimPrefix(strings.ToLower(wwn), "0x"); bare != "" {
		return bare
	}
	return wwn
}

// plainWords lets udev's "Samsung_SSD" match sysfs's "Samsung SSD".
func plainWords(s string) string { return strings.ToLower(strings.ReplaceAll(s, "_", " ")) }

// diskHint gives a profile line that names one disk alone.
func diskHint(disk inventory.Disk, all []inventory.Disk) string {
	twins := filter(all, func(d inventory.Disk) bool { return d.Serial == disk.Serial })
	if disk.Serial != "" && len(twins) == 1 {
		return fmt.Sprintf("disk: {serial: %q}", disk.Serial)
	}
	return fmt.Sprintf("disk: %q", portsOf(disk)[0])
}

func describeDisk(d inventory.Disk) string {
	if d.Serial == "" {
		return fmt.Sprintf("%s (%s)", d.Name, inventory.DiskSize(d.SizeBytes))
	}
	return fmt.Sprintf("%s (%s, serial %q)", d.Name, inventory.DiskSize(d.SizeBytes), d.Serial)
}

func (c DiskChange) describe() string {
	return describeDisk(inventory.Disk{Name: c.Name, SizeBytes: c.SizeBytes, Serial: c.Serial})
}

func listDisks(disks []inventory.Disk) string {
	return cmp.Or(strings.Join(mapped(disks, describeDisk), ", "), "none")
}

// listContents says what each of some disks holds.
func listContents(disks []inventory.Disk) string {
	named := func(d inventory.Disk) string { return d.Name + ": " + describeContents(d) }
	return strings.Join(mapped(disks, named), "; ")
}

// mapped gives f of each item, and never nil.
func mapped[T, U any](items []T, f func(T) U) []U {
	results := make([]U, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
