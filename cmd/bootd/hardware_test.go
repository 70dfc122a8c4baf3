package main

import (
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/bootd/bootd/inventory"
)

func fullInventory() *inventory.Inventory {
	return &inventory.Inventory{
		System:      inventory.System{Vendor: "Acme", Product: "R1", Serial: "S1", UUID: "u-1"},
		Board:       inventory.Board{Vendor: "Acme", Product: "X11", Serial: "B1"},
		Firmware:    inventory.Firmware{Vendor: "AMI", Version: "3.4", Date: "01/02/2024", Mode: "uefi", SecureBoot: new(true)},
		CPU:         inventory.CPU{Architecture: "x86_64", Model: "Xeon", Cores: 8, Threads: 16, Level: 3},
		MemoryBytes: 64 << 30,
		GPUs:        []inventory.GPU{{PCIAddress: "0000:17:00.0", ID: "10de:20b5", Vendor: "NVIDIA"}},
		TPM:         "2.0", BMCAddress: "198.18.0.77", Time: time.Date(2026, 3, 4, 5, 6, 7, 0, time.Local),
		Errors: []string{"interface eth2: it is not up"},
		Interfaces: []inventory.Interface{
			{
				Name: "eth0", MAC: "52:54:00:00:00:01", Carrier: new(true), SpeedMbps: 2500, Driver: "igc", PCIAddress: "0000:01:00.0",
				LLDP: inventory.Neighbour{Switch: "tor-a", Port: "Eth1/7", PortDescription: "rack 1"},
			},
			{Name: "eth1", MAC: "52:54:00:00:00:02", Carrier: new(false), Driver: "r8152"},
			{Name: "eth2", MAC: "52:54:00:00:00:03"},
		},
		Disks: []inventory.Disk{
			{
				Name: "nvme0n1", SizeBytes: 960e9, Model: "PM9A3", Serial: "S4EV", Transport: "nvme", WWN: "eui.0025",
				Links: []string{"/dev/disk/by-id/nvme-eui.0025"}, Contents: inventory.CoreOS, Stamp: &inventory.Stamp{Role: "worker", Hostname: "w0"},
				Partitions: []inventory.Partition{
					{Number: 1, SizeBytes: 1 << 20, Name: "BIOS-BOOT"},
					{Number: 4, SizeBytes: 959e9, Name: "root", Filesystem: inventory.Filesystem{Type: "xfs", Label: "root"}},
				},
			},
			{
				Name: "sda", SizeBytes: 4e12, Vendor: "DELL", Model: "PERC", Transport: "scsi", Rotational: true, HCTL: "0:2:0:0",
				WWN: "0x6f", WWNWithExtension: "0x6f2a", Contents: inventory.Data, Filesystem: inventory.Filesystem{Type: "LVM2_member"},
			},
		},
	}
}

func hardwareText(inv *inventory.Inventory) string {
	var out strings.Builder
	printHardware(&out, inv)
	return out.String()
}

func TestPrintHardware(t *testing.T) {
	for want, inv := range map[string]*inventory.Inventory{
		"": {},
		`
Hardware
  Firmware  BIOS
  CPU       1 thread, x86_64
`: {Firmware: inventory.Firmware{Mode: "bios", SecureBoot: new(false)}, CPU: inventory.CPU{Architecture: "x86_64", Threads: 1}},
		`
Hardware
  System    Acme R1, serial S1
  UUID      u-1
  Board     Acme X11, serial B1
  Firmware  UEFI, Secure Boot on, AMI 3.4 of 01/02/2024
  CPU       Xeon, 8 cores, 16 threads, x86-64-v3
  Memory    64.0 GiB
  GPU       NVIDIA 10de:20b5 at 0000:17:00.0
  TPM       2.0
  BMC       198.18.0.77
  Clock     2026-03-04 05:06:07 when it was read
  Unread    interface eth2: it is not up

NICs
  eth0  52:54:00:00:00:01  2.5 Gb/s      igc    0000:01:00.0  tor-a port Eth1/7 (rack 1)
  eth1  52:54:00:00:00:02  no link       r8152  -
  eth2  52:54:00:00:00:03  link unknown  -      -

Disks
  nvme0n1  960 GB  SSD nvme       serial S4EV  PM9A3  coreos, stamped as worker w0
    wwn eui.0025
    /dev/disk/by-id/nvme-eui.0025
    partition 1  1 MB    -           BIOS-BOOT
    partition 4  959 GB  xfs "root"  root
  sda      4 TB    spinning scsi  serial -     PERC   data, LVM2_member
    vendor DELL, wwn 0x6f2a, hctl 0:2:0:0
`: fullInventory(),
	} {
		if got := hardwareText(inv); got != want {
			t.Errorf("got%s\nwant%s", got, want)
		}
	}
}

func TestEveryStringOfAnInventoryStaysText(t *testing.T) {
	var spoil func(v reflect.Value)
	spoil = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.String:
			v.SetString(v.String() + "\x1b[2J\n\t\f\u202e\xff")
		case reflect.Pointer:
			spoil(v.Elem())
		case reflect.Slice:
			for i := range v.Len() {
				spoil(v.Index(i))
			}
		case reflect.Struct:
			for i := range v.NumField() {
				if v.Field(i).CanSet() {
					spoil(v.Field(i))
				}
			}
		default:
		}
	}
	inv := fullInventory()
	spoil(reflect.ValueOf(inv))
	got := hardwareText(inv)
	if strings.Count(got, "\n") != strings.Count(hardwareText(fullInventory()), "\n") ||
		strings.ContainsFunc(got, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
		t.Errorf("control characters in %q", got)
	}
}

func TestASwitchPortGoesByItsNameAndNotItsIndex(t *testing.T) {
	sh, site := serving(t)
	m := site.NewMachine()
	m.Hardware.Interfaces[0].LLDP = inventory.Neighbour{Switch: "qfx-a", Port: "523", PortDescription: "xe-0/0/7"}
	m.Discover()
	sh.ok("hosts", "qfx-a port xe-0/0/7")
	sh.ok("hosts --json", `"port": "xe-0/0/7"`, `"port_id": "523"`)
	sh.ok("show "+m.MAC.String(), "qfx-a port xe-0/0/7 (ID 523)")
}
