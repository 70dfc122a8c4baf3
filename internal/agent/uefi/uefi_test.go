package uefi

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/bootd/bootd/internal/agent/disk"
	"github.com/bootd/bootd/inventory"
)

func loaderOn(guid byte) disk.Loader {
	return disk.Loader{Partition: 2, GUID: disk.GUID{guid}, StartLBA: 4096, Blocks: 260096, Path: `\EFI\centos\shimx64.efi`, Label: "CentOS"}
}

const newESP, oldESP, otherESP = 1, 2, 3

var options = map[string]loadOption{
	"new":    partitionOption(loaderOn(newESP)),
	"mirror": anyDiskOption(loaderOn(newESP)),
	"old":    partitionOption(loaderOn(oldESP)),
	"other":  partitionOption(loaderOn(otherESP)),
	"pxe":    newOption("PXEv4", "", node(macNode, make([]byte, 33))),
	"vendor": newOption("NIC 1", "", node(nodeKind{1, 4}, make([]byte, 16))),
	"disk":   newOption("Misc Device", "", node(nodeKind{1, 1}, []byte{0, 4})),
	"torn":   {1, 0, 0},
}

// firmware numbers the entries from 0, in their boot order.
func firmware(t *testing.T, current byte, names ...string) Variables {
	v := Variables(t.TempDir())
	var order []byte
	for i, name := range names {
		must(t, v.write(entryName(uint16(i)), options[name]))
		order = append(order, byte(i), 0)
	}
	must(t, v.write("BootOrder", order))
	must(t, v.write("BootCurrent", []byte{current, 0}))
	return v
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bootOrder(t *testing.T, v Variables) (names []string) {
	entries, err := v.entries()
	must(t, err)
	order, err := v.numbers("BootOrder")
	must(t, err)
	if len(entries) != len(order) {
		t.Errorf("there are %d entries, and the order is %v", len(entries), order)
	}
	for _, number := range order {
		for name, option := range options {
			if bytes.Equal(entries[number], option) {
				names = append(names, name)
			}
		}
	}
	return names
}

func TestAdd(t *testing.T) {
	const oneTime = 99
	type list = []string
	for name, c := range map[string]struct {
		before  list
		current byte
		anyDisk bool
		want    list
	}{
		"before the firmware's own":  {list{"pxe", "torn", "disk"}, 0, false, list{"pxe", "new", "torn", "disk"}},
		"a NIC without a MAC":        {list{"pxe", "vendor", "disk"}, 1, false, list{"pxe", "vendor", "new", "disk"}},
		"the fallback has run":       {list{"new", "pxe", "disk"}, 1, false, list{"pxe", "new", "disk"}},
		"another system stays after": {list{"old", "other", "pxe", "old"}, 2, false, list{"pxe", "new", "other"}},
		"a BMC's one-time entry":     {list{"pxe", "disk"}, oneTime, false, list{"pxe", "new", "disk"}},
		"no network is known":        {list{"vendor", "disk"}, oneTime, false, list{"vendor", "disk", "new"}},
		"started from the old disk":  {list{"old", "disk"}, 0, false, list{"new", "disk"}},
		"no entries":                 {nil, oneTime, false, list{"new"}},
		"to a mirror":                {list{"pxe", "old", "disk"}, 0, true, list{"pxe", "mirror", "disk"}},
		"from a mirror":              {list{"pxe", "mirror", "disk"}, 0, false, list{"pxe", "new", "disk"}},
	} {
		v := firmware(t, c.current, c.before...)
		for range 2 {
			must(t, v.Add(Install{Loader: loaderOn(newESP), AnyDisk: c.anyDisk, Gone: []disk.GUID{{oldESP}}}))
			if got := bootOrder(t, v); !slices.Equal(got, c.want) {
				t.Errorf("%s: got %q, want %q", name, got, c.want)
			}
		}
	}
	if Variables(t.TempDir()).Add(Install{}) == nil {
		t.Error("an entry went into a directory where efivarfs is not mounted")
	}
}

func TestCurrent(t *testing.T) {
	v := firmware(t, 1, "disk", "vendor")
	file, err := os.ReadFile(v.path("Boot0001"))
	must(t, err)
	if got, err := v.Current(); err != nil || got != inventory.NewBootEntry("0001", file) {
		t.Errorf("got %+v, error %v", got, err)
	}
	if got, err := firmware(t, 7, "disk").Current(); err != nil || got != (inventory.BootEntry{}) {
		t.Errorf("an entry that is gone gave %+v, error %v", got, err)
	}
}

func FuzzLoadOption(f *testing.F) {
	for _, option := range options {
		f.Add([]byte(option))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		option := loadOption(data)
		if option.isOn([]disk.GUID{{oldESP}}) && option.isForAnyDisk() {
			t.Error("an entry is both for one partition and for any disk")
		}
	})
}
