package inventory

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func items(item string, n int) string {
	all := make([]string, n)
	for i := range all {
		all[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return "[" + strings.Join(all, ",") + "]"
}

func read(fields string) (*Inventory, error) {
	return Read(strings.NewReader(`{"schema_version":1,` + fields + `}`))
}

func TestEachLimitIsExact(t *testing.T) {
	list := func(key, item string) func(int) string {
		return func(n int) string { return `"` + key + `":` + items(item, n) }
	}
	ofOneDisk := func(key, item string) func(int) string {
		return func(n int) string { return `"disks":[{"name":"a",` + list(key, item)(n) + `}]` }
	}
	ofAllDisks := func(key, item string) func(int) string {
		return func(n int) string {
			full := items(`{"name":"d#",`+list(key, item)(64)+`}`, n/64)
			return `"disks":[{"name":"a",` + list(key, item)(n%64) + `},` + full[1:]
		}
	}
	for _, c := range []struct {
		name   string
		limit  int
		fields func(int) string
	}{
		{"interfaces", MaxInterfaces, list("interfaces", "{}")},
		{"interfaces", MaxInterfaces, list("INTERFACEſ", "null")},
		{"disks", MaxDisks, list("disks", `{"name":"d#"}`)},
		{"gpus", MaxGPUs, list(`\u0067pus`, "{}")},
		{"errors", MaxErrors, list("errors", `""`)},
		{"links for one disk", MaxLinks, ofOneDisk("links", `""`)},
		{"partitions for one disk", MaxPartitions, ofOneDisk("partitions", "{}")},
		{"links", MaxAllLinks, ofAllDisks("links", `""`)},
		{"partitions", MaxAllPartitions, ofAllDisks("partitions", "{}")},
		{`bytes in "hostname"`, MaxText, func(n int) string {
			return `"disks":[{"name":"a","stamp":{"hostname":"` + strings.Repeat("x", n) + `"}}]`
		}},
	} {
		if _, err := read(c.fields(c.limit)); err != nil {
			t.Errorf("%d %s: %v", c.limit, c.name, err)
		}
		want := fmt.Sprintf("more than %d %s, which", c.limit, c.name)
		if _, err := read(c.fields(c.limit + 1)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := read(`"gpus":[{},{}],"GPUs":[{}]`); err == nil {
		t.Error("a second list hides the first")
	}
	if _, err := read(`"later":{"gpus":` + items("{}", 2*MaxGPUs) + `},"gpus":null`); err != nil {
		t.Errorf("a field of a later release: %v", err)
	}
}

func TestARefusedListIsNeverBuilt(t *testing.T) {
	fields := `"interfaces":` + items("{}", 340_000)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := read(fields)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err == nil || allocated > 8*MaxBytes {
		t.Errorf("allocated %d bytes, and got %v", allocated, err)
	}
}

// trimmed gives what bootd reads of an inventory that the agent has trimmed.
func trimmed(t *testing.T, inv Inventory, bootMAC string) (*Inventory, error) {
	inv.SchemaVersion = SchemaVersion
	inv.Trim(bootMAC)
	data, err := json.Marshal(inv)
	if err != nil {
		t.Fatal(err)
	}
	return Read(bytes.NewReader(data))
}

func disks(n int, model Disk) []Disk {
	all := slices.Repeat([]Disk{model}, n)
	for i := range all {
		all[i].Name, all[i].Contents = fmt.Sprint("sd", i), Data
	}
	return all
}

func TestAHundredFullDisksFit(t *testing.T) {
	// JSON spends six bytes on each of these characters.
	worst := Partition{Name: strings.Repeat("<", 36), Filesystem: Filesystem{Type: "btrfs", Label: strings.Repeat("<", 256)}}
	got, err := trimmed(t, Inventory{Disks: disks(100, Disk{Partitions: slices.Repeat([]Partition{worst}, 8)})}, "")
	if err != nil {
		t.Fatal(err)
	}
	if len(got.Disks) != 100 || len(got.Disks[99].Partitions) != 4 || len(got.Errors) != 1 {
		t.Errorf("got %d disks, %d partitions each, errors %q", len(got.Disks), len(got.Disks[99].Partitions), got.Errors)
	}
}

func TestTrimKeepsTheBootNICAndAllOfADiskButItsPartitions(t *testing.T) {
	const booted = "52:54:00:aa:bb:01"
	model := Disk{Serial: "S", Links: []string{"/dev/disk/by-id/a", "/dev/disk/by-path/b"}, Stamp: &Stamp{InstallID: "i"}, Partitions: make([]Partition, 200)}
	got, err := trimmed(t, Inventory{
		System:     System{Vendor: "x" + strings.Repeat("é", MaxText)},
		Interfaces: append(make([]Interface, 2*MaxInterfaces), Interface{MAC: booted}),
		GPUs:       make([]GPU, 2*MaxGPUs), Errors: slices.Repeat([]string{strings.Repeat("e", 2*MaxText)}, 2*MaxErrors),
		Disks: disks(1000, model),
	}, booted)
	if err != nil {
		t.Fatal(err)
	}
	model.Partitions = got.Disks[0].Partitions
	if !reflect.DeepEqual(got.Disks, disks(1000, model)) || got.Interfaces[0].MAC != booted {
		t.Errorf("got %d disks such as %+v, and first the NIC %q", len(got.Disks), got.Disks[0], got.Interfaces[0].MAC)
	}
	for i, list := range []string{"errors", "gpus", "interfaces", "partitions"} {
		if !strings.HasPrefix(got.Errors[i], list+": there are too many") {
			t.Errorf("the note on %s is %.80q", list, got.Errors[i])
		}
	}
	for _, all := range [][]Disk{disks(MaxDisks+1, Disk{}), disks(1, Disk{Links: make([]string, MaxLinks+1)}), disks(1, Disk{Serial: strings.Repeat("s", MaxText+1)})} {
		if _, err := trimmed(t, Inventory{Disks: all}, booted); err == nil {
			t.Errorf("something of %d disks was left out", len(all))
		}
	}
}
