package hardware

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bootd/bootd/inventory"
)

type fixture struct {
	*Machine
	t *testing.T
}

func newFixture(t *testing.T) fixture { return fixture{&Machine{Root: t.TempDir()}, t} }

func (f fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// put writes "name=text" as a file and "name>target" as a symlink.
func (f fixture) put(dir string, entries ...string) {
	for _, entry := range entries {
		i := strings.IndexAny(entry, "=>")
		path := f.Path(dir, entry[:i])
		f.must(os.MkdirAll(filepath.Dir(path), 0o755))
		if entry[i] == '>' {
			f.must(os.Symlink(entry[i+1:], path))
		} else {
			f.must(os.WriteFile(path, []byte(entry[i+1:]), 0o644))
		}
	}
}

// disk adds an empty disk below a device.
func (f fixture) disk(device, name string, entries ...string) {
	dir := device + "/block/" + name
	f.put(dir, "size=2048\n", "device>../..")
	f.put(dir, entries...)
	f.put("/sys/block", name+">"+f.Path(dir))
	f.put("/dev", name+"="+strings.Repeat("\x00", 512))
}

func (f fixture) pci(address string) string {
	dir := "/sys/devices/pci0000:00/0000:00:01.0"
	if !exists(f.Path(dir)) {
		f.put(dir, "subsystem>bus/pci")
	}
	f.put(dir+"/"+address, "subsystem>bus/pci")
	return dir + "/" + address
}

func vpd(body string) string {
	return string([]byte{0, 0x80, byte(len(body) >> 8), byte(len(body))}) + body
}

// The names are those that udev 252 gives such disks.
func TestDisks(t *testing.T) {
	f := newFixture(t)
	virtio := f.pci("0000:01:00.0") + "/virtio1"
	f.put(virtio, "subsystem>bus/virtio")
	f.disk(virtio, "vda", "serial=a b/c", "queue/rotational=1\n")

	controller, subsystem := f.pci("0000:02:00.0")+"/nvme/nvme0", "/sys/devices/virtual/nvme-subsystem/nvme-subsys0"
	f.put(controller, "subsystem>class/nvme")
	f.put(subsystem, "subsystem>class/nvme-subsystem", "nvme0>"+f.Path(controller), "model=Fast  SSD    \n", "serial=S4EV    \n")
	f.disk(subsystem, "nvme0n1", "nsid=1\n", "wwid=eui.0025\n")
	f.disk(controller, "nvme0c0n1", "hidden=1\n")

	port := f.pci("0000:03:00.0") + "/ata7"
	f.put(port, "ata_port/ata7/port_no=2\n")
	f.put(port+"/host6/target6:0:0/6:0:0:0", "subsystem>bus/scsi", "vendor=ATA     \n", "model=Samsung SSD 860 \n", "vpd_pg80="+vpd("   S3Z9  "),
		"vpd_pg89="+vpd(strings.Repeat("\x00", 110)+"aSsmnu gSS D68 0VE O"+strings.Repeat(" ", 20)+
			strings.Repeat("\x01", 122)+"\x02\x50\x8e\x53\xa1\x40\xc3\xb2"+strings.Repeat("\x00", 288)))
	f.disk(port+"/host6/target6:0:0/6:0:0:0", "sda")

	expander := f.pci("0000:04:00.0") + "/host1/port-1:0/expander-1:0"
	sas := expander + "/port-1:0:3/end_device-1:0:3/target1:0:3/1:0:3:0"
	f.put(expander, "sas_device/expander-1:0/sas_address=0x5003\n", "port-1:0:3/sas_port/port-1:0:3/num_phys=1\n",
		"port-1:0:3/end_device-1:0:3/sas_device/end_device-1:0:3/phy_identifier=9\n")
	f.put(sas, "subsystem>bus/scsi", "vendor=SEAGATE\n", "model=ST4000\n", "vpd_pg80="+vpd("Z1Z\x00\x00"),
		"vpd_pg83="+vpd("\x61\x93\x00\x08portname\x01\x03\x00\x08\x50\x00\xc5\x00\x15\xea\x71\xac\x01\x03\x00\xffcut"))
	f.disk(sas, "sdb")

	raid := f.pci("0000:06:00.0") + "/host0/target0:2:0/0:2:0:0"
	f.put(raid, "subsystem>bus/scsi", "vendor=DELL\n", "vpd_pg83="+vpd("\x01\x03\x00\x10\x6f\x4e\xe0\x80\x16\x0b\xd5\x00\x2a\xb7\x65\x21\x00\xa1\x69\x1a"))
	f.disk(raid, "sde")

	usb := f.pci("0000:05:00.0") + "/usb2/2-1"
	f.put(usb, "../subsystem>bus/usb", "subsystem>bus/usb", "idVendor=0781\n", "serial=4C53\n", "2-1:1.0/subsystem>bus/usb")
	usb += "/2-1:1.0/host9/target9:0:0/9:0:0:1"
	f.put(usb, "subsystem>bus/scsi", "vendor=SanDisk \n", "model=Ultra Fit\n", "vpd_pg80="+vpd("other"))
	f.disk(usb, "sdc")

	f.disk("/sys/devices/reader", "sdd", "size=0\n")
	f.disk("/sys/devices/optical", "sr0")
	f.disk("/sys/devices/emmc", "mmcblk0boot0")
	f.put("/sys/block", "loop0/size=8\n", "dm-0/size=8\n", "md127/size=8\n", "zram0/size=8\n")

	const id, path = "/dev/disk/by-id/", "/dev/disk/by-path/pci-0000:"
	want := []inventory.Disk{
		{Name: "nvme0n1", Model: "Fast  SSD", Serial: "S4EV", Transport: "nvme", WWN: "eui.0025",
			Links: []string{id + "nvme-Fast_SSD_S4EV", id + "nvme-Fast_SSD_S4EV_1", id + "nvme-eui.0025", path + "02:00.0-nvme-1"}},
		{Name: "sda", Model: "Samsung SSD 860 EVO", Serial: "S3Z9", Vendor: "ATA", Transport: "sata", HCTL: "6:0:0:0", WWN: "0x5002538e40a1b2c3", WWNWithExtension: "0x5002538e40a1b2c3",
			Links: []string{id + "ata-Samsung_SSD_860_EVO_S3Z9", id + "wwn-0x5002538e40a1b2c3", path + "03:00.0-ata-2", path + "03:00.0-ata-2.0"}},
		{Name: "sdb", Model: "ST4000", Serial: "Z1Z", Vendor: "SEAGATE", Transport: "sas", HCTL: "1:0:3:0", WWN: "0x5000c50015ea71ac", WWNWithExtension: "0x5000c50015ea71ac",
			Links: []string{id + "scsi-35000c50015ea71ac", id + "wwn-0x5000c50015ea71ac", path + "04:00.0-sas-exp0x5003-phy9-lun-0"}},
		{Name: "sdc", Model: "Ultra Fit", Serial: "4C53", Removable: true, Vendor: "SanDisk", Transport: "usb", HCTL: "9:0:0:1",
			Links: []string{id + "usb-SanDisk_Ultra_Fit_4C53-0:1", path + "05:00.0-usb-0:1:1.0-scsi-0:0:0:1"}},
		{Name: "sde", Vendor: "DELL", Transport: "scsi", HCTL: "0:2:0:0",
			WWN: "0x6f4ee080160bd500", WWNWithExtension: "0x6f4ee080160bd5002ab7652100a1691a", WWNVendorExtension: "0x2ab7652100a1691a",
			Links: []string{id + "scsi-36f4ee080160bd5002ab7652100a1691a", id + "wwn-0x6f4ee080160bd5002ab7652100a1691a", path + "06:00.0-scsi-0:2:0:0"}},
		{Name: "vda", Serial: "a b/c", Transport: "virtio", Rotational: true, Links: []string{id + "virtio-a_b_c", path + "01:00.0"}},
	}
	for i := range want {
		want[i].SizeBytes, want[i].Contents = 1<<20, inventory.Empty
	}
	check := func() {
		t.Helper()
		if got := f.Inventory(t.Context()).Disks; !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	}
	check()

	f.put(id, "virtio-a_b_c>../../vda", "virtio-a_b_c-part1>../../vda1", "rare>../../vda")
	want[5].Links = slices.Insert(want[5].Links, 0, id+"rare")
	check()
}

// An erase would take it for a local disk.
func TestASATADriveOnAStorageNetworkKeepsThatTransport(t *testing.T) {
	for transport, link := range map[string]string{"fc": "rport-3:0-0", "iscsi": "session1"} {
		f := newFixture(t)
		device := f.pci("0000:07:00.0") + "/host3/" + link + "/target3:0:0/3:0:0:0"
		f.put(device, "subsystem>bus/scsi", "vendor=ATA     \n", "vpd_pg89="+vpd(strings.Repeat("\x00", 568)))
		f.disk(device, "sda")
		if got := f.Inventory(t.Context()).Disks[0].Transport; got != transport {
			t.Errorf("got %s, want %s", got, transport)
		}
	}
}

func TestSystem(t *testing.T) {
	f := newFixture(t)
	f.put("/proc", "sys/kernel/random/boot_id=b-1\n", "meminfo=MemTotal:  2048 kB\nMemFree: 1 kB\n", "cmdline=BOOTIF=01-02-00-00-00-00-05 quiet\n",
		"cpuinfo=processor\t: 0\nmodel name\t: Xeon\nflags\t: fpu cx8 cmov mmx fxsr sse sse2 syscall lm\n\nprocessor\t: 1\nmodel name\t: Xeon\n\n")
	for _, cpu := range []string{"cpu0", "cpu1"} {
		f.put("/sys/devices/system/cpu/"+cpu, "topology/physical_package_id=0\n", "topology/core_id=0\n")
	}
	f.put("/sys/class/dmi/id", "sys_vendor=Acme\n", "product_name=R1\n", "product_serial=S1\n", "product_uuid=u-1\n", "product_family=", "product_sku=", "product_version=")
	f.put("/sys/class/dmi/id", "board_vendor=Acme\n", "board_name=X11\n", "board_serial=B1\n", "bios_vendor=AMI\n", "bios_version=3.4\n", "bios_date=01/02/2024\n")
	f.put("/sys/firmware", "acpi/tables/DSDT=")
	f.put("/sys/bus/pci/devices", "0000:17:00.0/class=0x030200\n", "0000:17:00.0/vendor=0x10de\n", "0000:17:00.0/device=0x20b5\n",
		"0000:17:00.4/class=0x030200\n", "0000:17:00.4/physfn>../0000:17:00.0", "0000:01:00.0/class=0x020000\n")
	virtio := f.pci("0000:01:00.0") + "/virtio0"
	f.put(virtio, "subsystem>bus/virtio", "driver>drivers/virtio_net")
	for name, entries := range map[string][]string{
		"eth0":    {"address=52:54:00:00:00:01\n", "device>" + f.Path(virtio), "flags=0x1003\n", "carrier=1\n", "speed=25000\n"},
		"eth1":    {"address=52:54:00:00:00:01\n", "device>" + f.Path(f.pci("0000:02:00.1")), "bonding_slave/perm_hwaddr=52:54:00:00:00:02\n", "carrier=0\n", "speed=1000\n"},
		"bond0":   {"address=52:54:00:00:00:01\n"},
		"vlan100": {"address=52:54:00:00:00:01\n"},
		"wlan0":   {"address=52:54:00:00:00:03\n", "device/subsystem>bus/pci", "phy80211/name=phy0"},
		"random0": {"address=52:54:00:00:00:04\n", "device/subsystem>bus/pci", "addr_assign_type=1\n"},
		"bmc0":    {"address=be:3a:f2:b6:05:9f\n", "device/subsystem>bus/usb"},
		"usb0":    {"address=02:00:00:00:00:05\n", "device/subsystem>bus/usb", "flags=0x1002\n"},
	} {
		f.put("/sys/class/net/"+name, append(entries, "type=1\n")...)
	}
	f.put("/sys/block", "loop0/size=0")

	got := f.Inventory(t.Context())
	if got.CPU.Architecture == "" {
		t.Error("no architecture")
	}
	want := inventory.Inventory{
		SchemaVersion: 1, BootID: "b-1", MemoryBytes: 2 << 20, Disks: []inventory.Disk{},
		System:   inventory.System{Vendor: "Acme", Product: "R1", Serial: "S1", UUID: "u-1"},
		CPU:      inventory.CPU{Architecture: got.CPU.Architecture, Model: "Xeon", Threads: 2, Cores: 1, Level: 1},
		Board:    inventory.Board{Vendor: "Acme", Product: "X11", Serial: "B1"},
		Firmware: inventory.Firmware{Vendor: "AMI", Version: "3.4", Date: "01/02/2024", Mode: "bios", SecureBoot: new(false)},
		GPUs:     []inventory.GPU{{PCIAddress: "0000:17:00.0", ID: "10de:20b5", Vendor: "NVIDIA"}},
		Errors:   []string{"interface usb0: it is not up, so its link is unknown"},
		Interfaces: []inventory.Interface{
			{Name: "eth0", MAC: "52:54:00:00:00:01", Driver: "virtio_net", PCIAddress: "0000:01:00.0", Carrier: new(true), SpeedMbps: 25000},
			{Name: "eth1", MAC: "52:54:00:00:00:02", PCIAddress: "0000:02:00.1", Carrier: new(false)},
			{Name: "usb0", MAC: "02:00:00:00:00:05"},
		},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestBadPartsDoNotFailTheRest(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"vda", "vdb", "vdc"} {
		f.disk("/sys/devices/"+name, name, "serial="+name)
	}
	f.must(os.Remove(f.Path("/dev/vda")))
	// Opening a FIFO that has no writer hangs, as a dead disk does.
	hung := f.Path("/dev/vdb")
	f.must(os.Remove(hung))
	f.must(syscall.Mkfifo(hung, 0o600))
	t.Cleanup(func() {
		if writer, err := os.OpenFile(hung, os.O_RDWR, 0); err == nil {
			writer.Close()
		}
	})

	// On a busy machine the good disk may need more patience.
	var got inventory.Inventory
	for patience := 50 * time.Millisecond; patience < time.Minute; patience *= 2 {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		got = f.Inventory(ctx)
		cancel()
		if got.Disks[1].Serial == "vdb" && got.Disks[2].Contents == inventory.Empty {
			break
		}
	}
	for i, want := range []inventory.Contents{inventory.Unknown, inventory.Unknown, inventory.Empty} {
		if got.Disks[i].Contents != want {
			t.Errorf("got %+v, want %s", got.Disks[i], want)
		}
	}
	for _, want := range []string{"boot_id:", "system:", "cpu:", "memory:", "interfaces:", "disk vda:", "disk vdb: it does not answer"} {
		if !strings.Contains(strings.Join(got.Errors, "\n"), want) {
			t.Errorf("no %q in %q", want, got.Errors)
		}
	}
}
