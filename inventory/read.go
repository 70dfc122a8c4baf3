package inventory

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"
)

var deviceName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9!_-]{0,63}$`)

// Read decodes an inventory, and refuses one that is over a limit or that no
// decision can rest on.
func Read(r io.Reader) (*Inventory, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("the inventory is over %d bytes", MaxBytes)
	}
	if err := checkLists(data); err != nil {
		return nil, err
	}
	var inv Inventory
	if err := json.Unmarshal(data, &inv); err != nil {
		return nil, malformed(err)
	}
	if inv.SchemaVersion < 1 {
		return nil, fmt.Errorf("the inventory has no schema_version; this bootd reads version %d", SchemaVersion)
	}
	seen := map[string]bool{}
	for i, disk := range inv.Disks {
		if !deviceName.MatchString(disk.Name) || seen[disk.Name] {
			return nil, fmt.Errorf("the inventory has a disk named %.40q: each needs its own kernel name, such as vda", disk.Name)
		}
		seen[disk.Name] = true
		if !slices.Contains([]Contents{Empty, Data, CoreOS}, disk.Contents) {
			inv.Disks[i].Contents = Unknown
		}
		if disk.Stamp != nil {
			disk.Stamp.Issued = storable(disk.Stamp.Issued)
		}
	}
	if err := inv.checkTexts(); err != nil {
		return nil, err
	}
	inv.Time = storable(inv.Time)
	return &inv, nil
}

// storable drops a time that Go reads and will not write: one in the zone +24:00,
// or one whose year has five digits or a sign in another zone.
func storable(t time.Time) time.Time {
	if _, err := t.MarshalJSON(); err != nil || t.Year() < 1 || t.Year() > 9998 {
		return time.Time{}
	}
	return t
}
