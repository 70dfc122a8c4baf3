package agent

import (
	"os"
	"runtime"
	"slices"

	"github.com/bootd/bootd/internal/agent/disk"
	"github.com/bootd/bootd/internal/agent/hardware"
	"github.com/bootd/bootd/internal/agent/uefi"
	"github.com/bootd/bootd/inventory"
)

// uefiArch has UEFI's names for Go's architectures.
var uefiArch = map[string]string{"amd64": "X64", "arm64": "AA64"}

// partitionGUIDs passes over a disk that cannot be read. At worst, a boot entry
// that leads nowhere stays.
func (a *agent) partitionGUIDs(devices []string) []disk.GUID {
	var all []disk.GUID
	for _, device := range devices {
		guids, _ := disk.PartitionGUIDs(a.machine.Path(device))
		all = append(all, guids...)
	}
	return all
}

// addBootEntry does nothing on a machine that UEFI did not start.
func (a *agent) addBootEntry(job installJob) error {
	variables := a.machine.Path(hardware.EFIVariables)
	if _, err := os.Stat(variables); err != nil {
		return nil //nolint:nilerr // This was no UEFI boot.
	}
	arch := uefiArch[runtime.GOARCH]
	loader, err := disk.FindLoader(a.machine.Path(job.Disk), arch)
	if err != nil {
		return err
	}
	// Disks that were written from one image have the same GUIDs.
	kept := a.partitionGUIDs(job.Untouched)
	gone := slices.DeleteFunc(job.OldPartitions, func(guid disk.GUID) bool { return slices.Contains(kept, guid) })
	// An entry for any disk could start another system that has the same loader.
	rival := func(device string) bool {
		other, err := disk.FindLoader(a.machine.Path(device), arch)
		return err == nil && other.Path == loader.Path
	}
	anyDisk := len(job.Mirrors) > 0 && !slices.ContainsFunc(job.Untouched, rival)
	return uefi.Variables(variables).Add(uefi.Install{Loader: loader, AnyDisk: anyDisk, Gone: gone})
}

// untouched lists the readable disks that are not among the devices.
func untouched(disks []inventory.Disk, devices []string) []string {
	var others []string
	for _, d := range disks {
		if d.Contents != inventory.Unknown && !slices.Contains(devices, d.Path()) {
			others = append(others, d.Path())
		}
	}
	return others
}
