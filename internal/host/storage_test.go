package host

import (
	"slices"
	"strings"
	"testing"

	"github.com/coreos/butane/config"
	"github.com/coreos/butane/config/common"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
	"github.com/bootd/bootd/rootfs"
)

// butane gives the storage of a Butane file, which must be valid.
func butane(body string) rootfs.Storage {
	ignition, _, err := config.TranslateBytes([]byte("variant: fcos\nversion: 1.5.0\n"+body), common.TranslateBytesOptions{})
	if err != nil {
		panic(err)
	}
	storage, err := rootfs.ReadStorage(ignition, nil)
	if err != nil {
		panic(err)
	}
	return storage
}

func mirrorOn(devices ...string) rootfs.Storage {
	return butane("boot_device: {mirror: {devices: [" + strings.Join(devices, ", ") + "]}}")
}

func unit(command string) string {
	return `systemd: {units: [{name: etcd-disk.service, contents: "[Service]\nExecStart=` + command + `\n"}]}`
}

// linked gives a disk its link under /dev/disk/by-id.
func linked(d inventory.Disk) inventory.Disk {
	d.Links = []string{"/dev/disk/by-id/" + d.Serial}
	return d
}

func formatted(name, kind, label string) inventory.Disk {
	d := linked(disk(name, inventory.Data))
	d.Filesystem = inventory.Filesystem{Type: kind, Label: label, UUID: "uuid-" + name}
	return d
}

func partitioned(name, partition, kind string) inventory.Disk {
	d := linked(disk(name, inventory.Data))
	d.Partitions = []inventory.Partition{{Number: 1, Name: partition, Filesystem: inventory.Filesystem{Type: kind, Label: partition}}}
	return d
}

func actions(plan Plan) string {
	var all []string
	for _, change := range plan.Disks {
		all = append(all, change.Name+" "+string(change.Action))
	}
	return strings.Join(all, ", ")
}

// separateVar is OpenShift's recipe.
const separateVar = `storage:
  disks: [{device: /dev/disk/by-id/coreos-boot-disk, partitions: [{label: var, start_mib: 25000, size_mib: 0, number: 5}]}]
  filesystems: [{device: /dev/disk/by-partlabel/var, path: /var, format: xfs}]`

func TestThePlanReadsTheConfig(t *testing.T) {
	xfs, oldVar := formatted("vdb", "xfs", ""), partitioned("vdb", "var", "xfs")
	full := partitioned("vdb", "var", "xfs")
	full.Partitions[0].SizeBytes = full.SizeBytes - 2<<20
	for name, c := range map[string]struct {
		config        string
		others        []inventory.Disk
		plan          string
		hold, warning string
	}{
		"no storage":               {others: []inventory.Disk{xfs}, plan: "vda install"},
		"a separate /var":          {config: separateVar, others: []inventory.Disk{xfs}, plan: "vda install"},
		"a mirror on data":         {config: "boot_device: {mirror: {devices: [/dev/vda, /dev/vdb]}}", others: []inventory.Disk{xfs}, plan: "vda install, vdb mirror", hold: "vdb (480 GB, serial \"SN-vdb\") holds data (XFS)"},
		"a mirror on a blank disk": {config: "boot_device: {mirror: {devices: [/dev/vda, /dev/vdb]}}", others: []inventory.Disk{disk("vdb", inventory.Empty)}, plan: "vda install, vdb mirror"},
		"a mirror without the install disk": {
			config: "boot_device: {mirror: {devices: [/dev/vdb, /dev/vdc]}}", others: []inventory.Disk{disk("vdb", inventory.Empty), disk("vdc", inventory.Empty)},
			plan: "vda install, vdb mirror, vdc mirror", hold: "more than one filesystem would be labelled boot",
		},
		"another system's /boot": {others: []inventory.Disk{partitioned("vdb", "boot", "ext4")}, plan: "vda install", hold: "labelled boot, on vda"},
		"a new table":            {config: "storage: {disks: [{device: /dev/disk/by-id/SN-vdb, wipe_table: true}]}", others: []inventory.Disk{oldVar}, plan: "vda install, vdb write", hold: "new partition table"},
		"a table over a filesystem": {
			config: "storage: {disks: [{device: /dev/vdb, partitions: [{label: a, number: 1}]}]}", others: []inventory.Disk{xfs}, plan: "vda install, vdb write", hold: "new partition table",
		},
		"a partition more":    {config: "storage: {disks: [{device: /dev/vdb, partitions: [{label: a, number: 2}]}]}", others: []inventory.Disk{oldVar}, plan: "vda install, vdb write", hold: "partition 2 added"},
		"a partition deleted": {config: "storage: {disks: [{device: /dev/vdb, partitions: [{number: 1, should_exist: false, wipe_partition_entry: true}]}]}", others: []inventory.Disk{oldVar}, plan: "vda install, vdb write", hold: "partition 1 deleted"},
		"a wiped partition":   {config: "storage: {filesystems: [{device: /dev/vdb1, format: ext4, wipe_filesystem: true}]}", others: []inventory.Disk{oldVar}, plan: "vda install, vdb write", hold: "partition 1 formatted as ext4"},
		"by label":            {config: "storage: {filesystems: [{device: /dev/disk/by-label/var, format: xfs, wipe_filesystem: true}]}", others: []inventory.Disk{oldVar}, plan: "vda install, vdb write", hold: "holds data"},
		"by UUID":             {config: "storage: {filesystems: [{device: /dev/disk/by-uuid/UUID-VDB, format: xfs, wipe_filesystem: true}]}", others: []inventory.Disk{xfs}, plan: "vda install, vdb write", hold: "holds data"},
		"no wipe, over partitions": {
			config: "storage: {filesystems: [{device: /dev/vdb, format: xfs}]}", others: []inventory.Disk{oldVar}, plan: "vda install, vdb write", hold: "formatted as XFS",
		},
		"a partition label that another disk has too": {
			config: strings.Replace(separateVar, "format: xfs", "format: xfs, wipe_filesystem: true", 1), others: []inventory.Disk{oldVar}, plan: "vda install, vdb write", hold: "could be on any of vda",
		},
		"a filesystem that is reused": {
			config: "storage: {disks: [{device: /dev/vdb, partitions: [{label: var, number: 1}]}], filesystems: [{device: /dev/disk/by-id/SN-vdb-part1, format: xfs}]}",
			others: []inventory.Disk{oldVar}, plan: "vda install", warning: `XFS "var" on vdb`,
		},
		"a filesystem of another type": {config: "storage: {filesystems: [{device: /dev/vdb, format: ext4}]}", others: []inventory.Disk{xfs}, plan: "vda install", hold: "where the config wants ext4"},
		"RAID": {
			config: "storage: {raid: [{name: data, level: raid1, devices: [/dev/vdb, /dev/vdc]}], filesystems: [{device: /dev/md/data, format: xfs}]}",
			others: []inventory.Disk{disk("vdc", inventory.Empty), xfs}, plan: "vda install, vdc write, vdb write", hold: "RAID array",
		},
		"LUKS":                              {config: "storage: {luks: [{name: data, device: /dev/vdb, wipe_volume: true}]}", others: []inventory.Disk{xfs}, plan: "vda install, vdb write", hold: "formatted as LUKS"},
		"a LUKS volume with no key":         {config: "storage: {luks: [{name: data, device: /dev/vdb}]}", others: []inventory.Disk{formatted("vdb", luksType, "")}, plan: "vda install", hold: "cannot open"},
		"a partition with no number, again": {config: "storage: {disks: [{device: /dev/vdb, partitions: [{label: var}]}]}", others: []inventory.Disk{oldVar}, plan: "vda install", hold: "`number: 1`"},
		"a partition with another label":    {config: "storage: {disks: [{device: /dev/vdb, partitions: [{label: log, number: 1}]}]}", others: []inventory.Disk{oldVar}, plan: "vda install", hold: "not as the config describes"},
		"a partition more on a full disk":   {config: "storage: {disks: [{device: /dev/vdb, partitions: [{label: log}]}]}", others: []inventory.Disk{full}, plan: "vda install, vdb write", hold: "do not fit"},
		"a root size without resize":        {config: "storage: {disks: [{device: /dev/vda, partitions: [{label: root, number: 4, size_mib: 9000}]}]}", plan: "vda install", hold: "`resize: true`"},
		"a filesystem with another UUID":    {config: "storage: {filesystems: [{device: /dev/vdb, format: xfs, uuid: 1234}]}", others: []inventory.Disk{xfs}, plan: "vda install", hold: "label or UUID"},
		"by a GUID that the config sets": {
			config: "storage: {disks: [{device: /dev/vdb, partitions: [{label: a, guid: 0FC63DAF-8483-4772-8E79-3D69D8477DE4}]}], filesystems: [{device: /dev/disk/by-partuuid/0fc63daf-8483-4772-8e79-3d69d8477de4, format: xfs}]}",
			others: []inventory.Disk{disk("vdb", inventory.Empty)}, plan: "vda install, vdb write",
		},
		"a wipe inside a reused LUKS volume": {
			config: "storage: {luks: [{name: data, device: /dev/vdb, key_file: {inline: key}}], filesystems: [{device: /dev/mapper/data, format: xfs, wipe_filesystem: true}]}",
			others: []inventory.Disk{formatted("vdb", luksType, "")}, plan: "vda install, vdb write", hold: "a volume on it formatted", warning: "LUKS on vdb",
		},
		"an encrypted root with no TPM": {config: "boot_device: {luks: {tpm2: true}}", plan: "vda install", hold: "TPM 2.0"},
		"a device that is not there":    {config: "storage: {disks: [{device: /dev/vdz, wipe_table: true}]}", plan: "vda install", hold: `"/dev/vdz", which matches no disk`},
		"the install disk as a data disk": {
			config: "storage: {filesystems: [{device: /dev/vda, format: xfs, wipe_filesystem: true}]}", plan: "vda install", hold: "could not boot",
		},
		"partitions that do not fit": {config: strings.Replace(separateVar, "size_mib: 0", "size_mib: 900000", 1), plan: "vda install", hold: "do not fit"},
		"a name that can swap": {
			config: "storage: {filesystems: [{device: /dev/sda, format: xfs}]}", others: []inventory.Disk{linked(disk("sda", inventory.Empty)), formatted("sdb", "ceph_bluestore", "")},
			plan: "vda install, sda write, sdb risk", hold: "should say /dev/disk/by-id/SN-sda",
		},
		"a unit that formats a disk": {
			config: unit("/usr/sbin/mkfs.xfs -f /dev/vdb 2>/dev/null"), others: []inventory.Disk{xfs, formatted("vdc", "xfs", "")}, plan: "vda install, vdb risk", hold: `by the unit "etcd-disk.service"`,
		},
		"a unit that formats some disk": {
			config: unit("/bin/sh -c 'wipefs -a $DISK'"), others: []inventory.Disk{xfs, formatted("vdc", "xfs", "")}, plan: "vda install, vdb risk, vdc risk", hold: "by the unit",
		},
		"a unit that formats only what is blank": {config: unit("/usr/lib/systemd/systemd-makefs xfs /dev/vdb"), others: []inventory.Disk{xfs}, plan: "vda install"},
		"a config inside the config": {
			config: `ignition: {config: {merge: [{inline: '{"ignition":{"version":"3.2.0"},"storage":{"disks":[{"device":"/dev/vdb","wipeTable":true}]}}` + strings.Repeat(" ", 500) + `'}]}}`,
			others: []inventory.Disk{xfs}, plan: "vda install, vdb write", hold: "holds data",
		},
		"a config from elsewhere": {
			config: "ignition: {config: {merge: [{source: 'https://u:secret@configs.example/a?token=secret'}]}}", others: []inventory.Disk{xfs},
			plan: "vda install, vdb risk", hold: "the config at https://configs.example, which",
		},
		"the machine config server": {config: "ignition: {config: {merge: [{source: 'https://api-int.okd.example:22623/config/worker'}]}}", others: []inventory.Disk{xfs}, plan: "vda install"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.world.Storage = butane(c.config)
			b.edit(func(p *profiles.Profile) { p.Disk.Serial = "SN-vda" })
			disks := append([]inventory.Disk{disk("vda", inventory.Empty)}, c.others...)
			b.discover(disks...)
			plan := MakePlan(b.host, b.world)
			if got := actions(plan); got != c.plan {
				t.Errorf("the plan is %q, want %q", got, c.plan)
			}
			if got := strings.Join(plan.Warnings, "\n"); !strings.Contains(got, c.warning) || c.warning == "" && got != "" {
				t.Errorf("the warnings are %q, want %q", got, c.warning)
			}
			if c.hold == "" {
				b.goAhead(b.boot(disks...))
				return
			}
			b.is(boot.StateHeld, c.hold)
			b.refused(b.boot(disks...), c.hold)
			b.order()
			if plan.Blocker == "" {
				b.goAhead(b.boot(disks...))
			} else {
				b.refused(b.boot(disks...), c.hold)
			}
		})
	}
}

func TestOverwriteReachesWhatTheConfigNamesAndNoMore(t *testing.T) {
	b := newBench(t)
	b.world.Storage = butane("storage: {filesystems: [{device: /dev/sdb, format: xfs, wipe_filesystem: true}]}")
	b.edit(func(p *profiles.Profile) { p.Disk.Serial, p.Overwrite = "SN-sda", true })
	system, named := disk("sda", inventory.Empty), formatted("sdb", "ntfs", "")
	b.refused(b.boot(system, named, formatted("sdc", "ntfs", "")), "in place of /dev/sdb")
	b.goAhead(b.boot(system, named))
}

func TestTheGuardClearsWhereANewPartitionWillStart(t *testing.T) {
	const afterRoot = `storage: {disks: [{device: /dev/disk/by-id/coreos-boot-disk, partitions: [{label: root, number: 4, size_mib: 8192, resize: true}, {label: var}]}]}`
	for config, startMiB := range map[string]uint64{separateVar: 25000, afterRoot: 513 + 8192} {
		b := newBench(t)
		b.world.Storage = butane(config)
		if got := b.goAhead(b.boot(disk("sda", inventory.Empty))).Starts; !slices.Equal(got, []uint64{startMiB << 20}) {
			t.Errorf("got %v, want %d MiB", got, startMiB)
		}
	}
}

func TestAReinstallsPlanKnowsWhatTheFirstBootMade(t *testing.T) {
	b := newBench(t)
	b.world.Storage = butane(`storage:
  disks: [{device: /dev/disk/by-id/SN-sdb, wipe_table: true, partitions: [{label: var}]}]
  filesystems: [{device: /dev/disk/by-partlabel/var, format: xfs, label: var, wipe_filesystem: true}]`)
	b.edit(func(p *profiles.Profile) { p.Disk.Serial = "SN-sda" })
	stamp, _ := b.install(linked(disk("sdb", inventory.Empty)))
	if second := b.order().Disks[1]; second.Holds != `XFS "var"` || !second.Destroys {
		t.Errorf("got %+v", second)
	}
	b.goAhead(b.boot(stamped("sda", stamp), partitioned("sdb", "var", "xfs")))
}

func TestADiskThatWasPartlyWrittenIsKnownAgain(t *testing.T) {
	b := newBench(t)
	b.world.Storage = butane("storage: {filesystems: [{device: /dev/disk/by-id/SN-sdb-part1, format: xfs, label: var, wipe_filesystem: true}]}")
	b.edit(func(p *profiles.Profile) { p.Disk.Serial, p.Overwrite = "SN-sda", true })
	second := partitioned("sdb", "var", "xfs")
	second.TableID = "table"
	second.Partitions = append(second.Partitions, inventory.Partition{Number: 2, Filesystem: inventory.Filesystem{Type: "ext4", UUID: "kept"}})
	stamp, _ := b.install(second)
	b.order()
	b.goAhead(b.boot(stamped("sda", stamp), second))
}

func TestAutoLeavesTheConfigItsDisksAndAReinstallTakesOneOrder(t *testing.T) {
	b := newBench(t)
	b.world.Storage = butane(unit("mkfs.xfs -f /dev/disk/by-id/SN-sdb"))
	b.edit(func(p *profiles.Profile) { p.Disk.Auto = true })
	stamp, _ := b.install(linked(sized("sdb", 120)))
	b.order()
	grown := stamped("sda", stamp)
	grown.SizeBytes *= 2
	if got := b.goAhead(b.boot(grown, formatted("sdb", "xfs", ""))).Disk; got != "/dev/sda" {
		t.Errorf("chose %s", got)
	}
}

func TestAMirror(t *testing.T) {
	b := newBench(t)
	b.world.Storage = mirrorOn(MirrorDevices...)
	b.edit(func(p *profiles.Profile) { p.Disk.Mirror = true })
	first, second, data := linked(disk("sda", inventory.Empty)), linked(disk("sdb", inventory.Empty)), formatted("sdc", "xfs", "")
	b.refused(b.boot(first), "needs a second disk")
	b.refused(b.boot(first, data), "holds data")
	b.refused(b.boot(first, second, data), "takes two disks")

	g := b.boot(first, second)
	if !slices.Equal(g.Config.Mirror, []string{"/dev/disk/by-id/SN-sda", "/dev/disk/by-id/SN-sdb"}) {
		t.Errorf("the config mirrors %v", g.Config.Mirror)
	}
	stale := g
	stale.Config.Mirror = []string{"/dev/disk/by-id/SN-sda", "/dev/disk/by-id/SN-sdc"}
	if out := b.step(stale); out.GoAhead != nil {
		t.Error("a config for other disks was frozen")
	}
	answer := b.goAhead(g)
	if answer.Disk != "/dev/sda" || !slices.Equal(answer.Mirrors, []string{"/dev/sdb"}) {
		t.Errorf("got %+v", answer)
	}
	b.step(Report{Ticket: g.Ticket, Result: inventory.Result{OK: true}})

	// A reinstall keeps to the pair, and a data disk does not stand in for a dead half.
	b.discover(stamped("sda", answer.Stamp), data)
	b.order()
	b.is(boot.StateHeld, "is gone", "sdc")
	b.discover(data, stamped("sda", answer.Stamp), stamped("sdb", answer.Stamp))
	if got := actions(b.order()); got != "sda install, sdb mirror" {
		t.Errorf("the plan is %q", got)
	}
}

func TestAMirrorLeavesNoRoomForAnotherPartition(t *testing.T) {
	b := newBench(t)
	b.world.Storage = mirrorOn(MirrorDevices...)
	b.world.Storage.Disks = append(b.world.Storage.Disks, butane("storage: {disks: [{device: /dev/sda, partitions: [{label: var}]}]}").Disks...)
	b.edit(func(p *profiles.Profile) { p.Disk.Mirror = true })
	b.refused(b.boot(disk("sda", inventory.Empty), disk("sdb", inventory.Empty)), "do not fit")
}

func TestAnEncryptedRootNeedsATPM2(t *testing.T) {
	b := newBench(t)
	b.world.Storage = butane("boot_device: {luks: {tpm2: true}}")
	g := b.boot(disk("sda", inventory.Empty))
	g.Inventory.TPM = "1.2"
	b.refused(g, "TPM 2.0")
	g = b.boot(disk("sda", inventory.Empty))
	g.Inventory.TPM = "2.0"
	b.goAhead(g)
}
