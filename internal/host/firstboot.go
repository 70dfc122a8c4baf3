package host

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_6/types"
	"k8s.io/utils/ptr"

	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/rootfs"
)

// MirrorDevices stand in a [rootfs.Storage] for the two disks of `mirror: true`, which
// only the plan chooses.
var MirrorDevices = []string{"/dev/disk/by-id/bootd-mirror-1", "/dev/disk/by-id/bootd-mirror-2"}

// firstBoot plays Ignition's disks stage on a model of the machine, in the order
// of internal/exec/stages/disks in coreos/ignition: partitions, RAID, LUKS and
// filesystems.
type firstBoot struct {
	*planned
	drives []*drive
	// volumes has the RAID arrays and LUKS volumes, by each of their paths.
	volumes map[string]*device
	// guids has the partitions that the config gives a GUID, in lower case.
	guids map[string]device
}

// drive is one disk of the model.
type drive struct {
	before inventory.Disk
	// after is the disk as it stands at this point of the first boot.
	after inventory.Disk
	// erased is true once nothing of before is left to lose.
	erased bool
	// effects say what Ignition does to it.
	effects []string
	// commanded is true if a unit's command names it, and so its contents are not known.
	commanded bool
	// carriesBoot is set at the end, if a filesystem labelled boot lies on it.
	carriesBoot bool
	// risk says why Ignition may write it by chance.
	risk string
	// usedMiB is at least how much its partitions take, counted from its start.
	usedMiB int
}

// imageRootStartMiB is where CoreOS's image has its root partition.
const imageRootStartMiB = 513

// imagePartitions gives the partitions that coreos-installer writes.
func imagePartitions() []inventory.Partition {
	return []inventory.Partition{
		{Number: 1, Name: "BIOS-BOOT"},
		{Number: 2, Name: "EFI-SYSTEM", Filesystem: inventory.Filesystem{Type: "vfat", Label: "EFI-SYSTEM"}},
		{Number: 3, Name: "boot", Filesystem: inventory.Filesystem{Type: "ext4", Label: "boot"}},
		{Number: 4, Name: "root", Filesystem: inventory.Filesystem{Type: "xfs", Label: "root"}},
	}
}

// addFirstBoot adds to the plan what the config does once the image is written.
func (p *planned) addFirstBoot(storage rootfs.Storage) {
	b := firstBoot{planned: p, volumes: map[string]*device{}, guids: map[string]device{}}
	for _, disk := range p.disks {
		d := &drive{before: disk, after: disk}
		d.after.Partitions, d.usedMiB = slices.Clone(disk.Partitions), usedMiB(disk)
		if p.actionOn(disk).erases() {
			d.erase()
		}
		if p.actionOn(disk) == ActionInstall {
			d.after.Partitions = imagePartitions()
		}
		b.drives = append(b.drives, d)
	}
	for _, disk := range storage.Disks {
		b.partition(disk)
	}
	for _, raid := range storage.Raid {
		b.assemble(raid)
	}
	for _, luks := range storage.Luks {
		b.encrypt(luks)
	}
	for _, fs := range storage.Filesystems {
		b.format(fs)
	}
	for _, command := range storage.Commands {
		b.run(command)
	}
	b.checkBootable()
	for _, d := range b.drives {
		if len(storage.Unread) > 0 {
			d.risk = fmt.Sprintf("may be written by the config at %s, which bootd cannot read", storage.Unread[0])
		}
		b.record(d)
	}
}

func (d *drive) erase() {
	rewrite(&d.after, inventory.Empty, nil)
	d.erased, d.usedMiB = true, 0
}

func (d *drive) change(format string, args ...any) {
	d.effects = append(d.effects, fmt.Sprintf(format, args...))
}

// record puts what has happened to a drive into the plan.
func (b *firstBoot) record(d *drive) {
	action := b.actionOn(d.before)
	switch {
	case action == ActionInstall:
		return
	case d.carriesBoot && d.erased:
		b.add(d.before, ActionMirror, "erased, and becomes a mirror of the install disk")
		return
	case action == ActionWipe && len(d.effects) == 0:
	case len(d.effects) > 0:
		b.recordWrite(d)
	case d.risk != "":
		b.add(d.before, ActionRisk, d.risk)
	}
	switch {
	case d.commanded:
		rewrite(&d.after, inventory.Unknown, nil)
	case len(d.effects) > 0:
		d.forgetIDs()
	default:
		return
	}
	b.written = append(b.written, d.after)
}

func (b *firstBoot) recordWrite(d *drive) {
	effect := strings.Join(d.effects, ", ")
	switch {
	case b.actionOn(d.before) == ActionWipe:
		b.add(d.before, ActionWipe, "erased, then "+effect)
	case d.risk != "" && !d.erased:
		b.add(d.before, ActionRisk, effect+"; and "+d.risk)
	default:
		b.add(d.before, ActionWrite, effect)
	}
}

// forgetIDs is for a drive that is written: some of its IDs will be new, and the
// rest alone would match no later inventory.
func (d *drive) forgetIDs() {
	d.after.Contents, d.after.Filesystem.UUID = inventory.Data, ""
	for i := range d.after.Partitions {
		d.after.Partitions[i].Filesystem.UUID = ""
	}
}

// run puts the drives that a unit's command names at risk, or all of them if it
// names none that bootd can find.
func (b *firstBoot) run(command rootfs.DiskCommand) {
	var named []*drive
	for _, path := range command.Devices {
		named = append(named, drivesOf(b.lookup(path)...)...)
	}
	for _, d := range b.drives {
		if len(named) == 0 || slices.Contains(named, d) {
			d.risk = fmt.Sprintf("may be overwritten by the unit %q", command.Unit)
			d.commanded = d.commanded || len(named) > 0
		}
	}
}

func (b *firstBoot) assemble(raid types.Raid) {
	array := &device{}
	for _, path := range raid.Devices {
		for _, member := range b.find(string(path)) {
			member.write(inventory.Filesystem{Type: raidType}, fmt.Sprintf("made a member of the RAID array %q", raid.Name))
			array.members = append(array.members, member)
		}
	}
	// Ignition passes a name that is a path on to mdadm as it is.
	b.volumes["/dev/md/"+raid.Name] = array
	b.volumes[raid.Name] = array
}

func (b *firstBoot) encrypt(luks types.Luks) {
	volume := &device{members: b.find(ptr.Deref(luks.Device, ""))}
	for _, member := range volume.members {
		// Ignition opens an old volume only with a key file, and never one that Clevis binds.
		opens := luks.KeyFile.Source != nil && !luks.Clevis.IsPresent()
		if member.drive != nil && member.filesystem().Type == luksType && !util.IsTrue(luks.WipeVolume) && !opens {
			b.stop(member.drive, "holds a LUKS volume that the config cannot open", "`wipe_volume: true` destroys it")
			continue
		}
		b.makeOrReuse(member, inventory.Filesystem{Type: luksType, Label: ptr.Deref(luks.Label, "")}, util.IsTrue(luks.WipeVolume))
	}
	b.volumes["/dev/mapper/"+luks.Name] = volume
	b.volumes["/dev/disk/by-id/dm-name-"+luks.Name] = volume
}

func (b *firstBoot) format(fs types.Filesystem) {
	if fs.Format == nil {
		return
	}
	wanted := inventory.Filesystem{Type: *fs.Format, Label: ptr.Deref(fs.Label, ""), UUID: ptr.Deref(fs.UUID, "")}
	if wanted.Type == "none" {
		wanted = inventory.Filesystem{}
	}
	for _, target := range b.find(fs.Device) {
		b.makeOrReuse(target, wanted, util.IsTrue(fs.WipeFilesystem))
	}
}

// makeOrReuse does as Ignition does without a wipe: it keeps a filesystem of the
// wanted type and label, fails on any other, and formats a device that has none.
func (b *firstBoot) makeOrReuse(target *device, wanted inventory.Filesystem, wipe bool) {
	found := *target.filesystem()
	switch {
	case wipe:
		target.write(wanted, "formatted as "+cmp.Or(describeFilesystem(wanted), "nothing"))
	case target.drive == nil:
		// The volume is new, which its members show, or it is reused with all it holds.
		target.held = wanted
	case reusable(found, wanted):
		if wanted.Type != "" && !target.drive.erased {
			b.warnOfReuse(target.drive, found, "is")
		}
	case found.Type != "":
		b.stop(target.drive, fmt.Sprintf("holds %s where the config wants %s", describeFilesystem(found), cmp.Or(describeFilesystem(wanted), "nothing")),
			"correct the type, label or UUID in the config; `wipe_filesystem: true` or `wipe_volume: true` destroys what is there")
	default:
		target.write(wanted, "formatted as "+describeFilesystem(wanted))
		// A new table leaves the old filesystems where they lay.
		old := filesystemsOf(target.drive.before)
		i := slices.IndexFunc(old, func(fs inventory.Filesystem) bool { return reusable(fs, wanted) })
		if i >= 0 && target.number != 0 && target.drive.erased && !b.actionOn(target.drive.before).erases() {
			b.warnOfReuse(target.drive, old[i], "may be")
		}
	}
}

func reusable(found, wanted inventory.Filesystem) bool {
	otherUUID := wanted.UUID != "" && found.UUID != "" && !strings.EqualFold(strings.ReplaceAll(found.UUID, "-", ""), strings.ReplaceAll(wanted.UUID, "-", ""))
	return found.Type == wanted.Type && (wanted.Label == "" || found.Label == wanted.Label) && !otherUUID
}

// reject records the first fault of the config's layout. Later ones often follow from it.
func (b *firstBoot) reject(cause, cure string) {
	if !b.hasProblem(condition.DiskLayout) {
		b.fail(condition.DiskLayout, cause, cure)
	}
}

// stop records a fault of a drive at which Ignition would give up.
func (b *firstBoot) stop(d *drive, fault, cure string) {
	b.reject(fmt.Sprintf("%s %s, so Ignition would stop the first boot", describeDisk(d.before), fault), cure)
}

func (b *firstBoot) warnOfReuse(d *drive, fs inventory.Filesystem, certainty string) {
	b.Warnings = append(b.Warnings, fmt.Sprintf("%s on %s %s used again with all that it holds; `wipe_filesystem: true` would start it empty",
		describeFilesystem(fs), describeDisk(d.before), certainty))
}

// checkBootable holds the layout to what CoreOS's initramfs needs: a filesystem
// labelled root, and exactly one labelled boot.
func (b *firstBoot) checkBootable() {
	for _, d := range drivesOf(b.labelled("boot")...) {
		d.carriesBoot = true
	}
	// An old CoreOS is still there only under a waiver, which comes with a warning.
	boots := slices.DeleteFunc(b.labelled("boot"), (*device).onOldCoreOS)
	roots := slices.DeleteFunc(b.labelled("root"), (*device).onOldCoreOS)
	switch {
	case len(boots) == 0 || len(roots) == 0:
		b.reject(fmt.Sprintf("the config overwrites the system on %s, and does not make filesystems labelled boot and root again, so it could not boot",
			describeDisk(b.chosen[0])), "point the config at another disk, or name another in the profile's `disk:`")
	case len(boots) > 1:
		carriers := filter(b.drives, func(d *drive) bool { return d.carriesBoot })
		b.reject(fmt.Sprintf("more than one filesystem would be labelled boot, on %s, which stops the first boot", listDrives(carriers)),
			"install to one of the disks that the config mirrors, or relabel the filesystem that is not CoreOS's")
	}
}
