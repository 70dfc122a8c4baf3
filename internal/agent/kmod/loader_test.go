package kmod

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
)

func TestLoadForDevices(t *testing.T) {
	index := Index{
		{Name: "hba", Aliases: []string{"pci:v1000d00[0-4]*"}, Before: []string{"scsi-mod", "crc32c", "built_in"}, After: []string{"extra"}},
		{Name: "scsi_mod", Before: []string{"hba"}},
		{Name: "crc32c_intel", Aliases: []string{"crc32c"}},
		{Name: "crc32c_generic", Aliases: []string{"crc32c"}},
		{Name: "extra"},
		{Name: "sd_mod", Aliases: []string{"scsi:t-0x00*"}, Before: []string{"scsi_mod"}},
		{Name: "late", Aliases: []string{"usb:*"}},
		{Name: "skipped", Aliases: []string{"pci:*"}},
		{Name: "unused", Aliases: []string{"pci:v1000d005*"}},
	}
	data, _ := json.Marshal(index)
	root := fstest.MapFS{IndexPath[1:]: {Data: data}}
	for _, module := range index {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write([]byte(module.Name))
		w.Close()
		root[Path(module.Name)[1:]] = &fstest.MapFile{Data: packed.Bytes()}
	}
	plug := func(bus, alias string) {
		root["sys/bus/"+bus+"/devices/0/uevent"] = &fstest.MapFile{Data: []byte("A=1\nMODALIAS=" + alias + "\n")}
	}

	var inserted []string
	loader, err := NewLoader(root, func(module []byte) error {
		inserted = append(inserted, string(module))
		switch string(module) {
		case "hba":
			plug("scsi", "scsi:t-0x00")
		case "crc32c_intel":
			return syscall.ENODEV
		case "extra":
			return syscall.EEXIST
		case "late":
			return syscall.ENOEXEC
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	loader.Skip("skipped")
	plug("pci", "pci:v1000d0030sv0")
	if err := loader.LoadForDevices(); err != nil {
		t.Error(err)
	}
	plug("usb", "usb:v1")
	if err := loader.LoadForDevices(); err == nil || !strings.Contains(err.Error(), "module late") {
		t.Errorf("got %v, want the fault of the late module", err)
	}
	if want := strings.Fields("scsi_mod crc32c_intel crc32c_generic hba extra sd_mod late"); !slices.Equal(inserted, want) {
		t.Errorf("inserted %v, want %v", inserted, want)
	}
}
