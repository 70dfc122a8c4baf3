package inventory

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Trim shortens an inventory until [Read] takes it, and says in Errors what is left
// out. It keeps the NIC with bootMAC. Of a disk it leaves out only partitions, so
// one with too many disks or links stays over the limits, and is refused.
func (inv *Inventory) Trim(bootMAC string) {
	// The rest is room for the notes, and for what the guard adds of the TPM.
	const room, maxNotes = MaxBytes - 16<<10, 4
	disks := inv.Disks
	inv.Disks = nil
	eachLongText(reflect.ValueOf(inv), "", func(_ string, text reflect.Value) {
		if text.Kind() == reflect.String {
			text.SetString(strings.ToValidUTF8(text.String()[:MaxText], ""))
		}
	})
	inv.Disks = disks

	// With nothing else left, a host still has as many NICs as bootd joins.
	const leastItems = 64
	if i := slices.IndexFunc(inv.Interfaces, func(nic Interface) bool { return nic.MAC == bootMAC }); i >= leastItems {
		inv.Interfaces[0], inv.Interfaces[i] = inv.Interfaces[i], inv.Interfaces[0]
	}
	kept := map[string]int{}
	for share := MaxPartitions; ; share /= 2 {
		part := func(limit int) int { return max(leastItems, limit*share/MaxPartitions) }
		cut(&inv.Interfaces, part(MaxInterfaces), "interfaces", kept)
		cut(&inv.GPUs, part(MaxGPUs), "gpus", kept)
		cut(&inv.Errors, part(MaxErrors)-maxNotes, "errors", kept)
		partitions := 0
		for i := range inv.Disks {
			cut(&inv.Disks[i].Partitions, share, "partitions", kept)
			partitions += len(inv.Disks[i].Partitions)
		}
		if share == 0 || partitions <= MaxAllPartitions && inv.encodedSize() <= room {
			break
		}
	}
	var notes []string
	for name, count := range kept {
		notes = append(notes, fmt.Sprintf("%s: there are too many, so no list of them has more than %d", name, count))
	}
	slices.Sort(notes)
	inv.Errors = append(notes, inv.Errors...)
}

// cut records the new length of a list that it shortens.
func cut[T any](list *[]T, most int, name string, kept map[string]int) {
	if len(*list) > most {
		*list, kept[name] = (*list)[:most], most
	}
}
