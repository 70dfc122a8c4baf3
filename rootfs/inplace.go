package rootfs

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

// The bootstrap comes before the guard, and so before all that writes a disk.
const bootstrapUnit = `[Unit]
Description=Bootstrap the cluster in memory
Wants=network-online.target
After=network-online.target coreos-installer-pre.target
Before=bootd-guard.service
FailureAction=reboot-force

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=` + liveAgent + ` bootstrap
StandardOutput=journal+console
StandardError=journal+console

[Install]
RequiredBy=bootd-guard.service
`

const (
	unitDir = "/etc/systemd/system"
	// unguardedUnit is openshift-install's own write, which never looks at the disk.
	unguardedUnit = "install-to-disk.service"
	maxFileBytes  = 64 << 20
)

// BootstrapFiles gives what the agent unpacks of a valid bootstrap-in-place config:
// its files and units, but for the unit that writes the disk. Nothing is enabled.
func BootstrapFiles(config []byte) ([]inventory.File, error) {
	c := profiles.Outline(config)
	storage, others := c.Storage, c.Ignition.Config
	if len(storage.Disks)+len(storage.Raid)+len(storage.Filesystems)+len(storage.Luks)+len(storage.Links)+len(others.Merge) > 0 || others.Replace.Source != nil {
		return nil, errors.New("has disks, links or other configs, and bootd unpacks only files and units: put those in the host's Butane file")
	}
	var files []inventory.File
	for _, f := range storage.Files {
		mode := uint32(*cmp.Or(f.Mode, new(0o644)))
		for i, resource := range slices.Insert(f.Append, 0, f.Contents) {
			data, err := profiles.Inline(resource, maxFileBytes)
			if err != nil {
				return nil, fmt.Errorf("%q: %w: put the file's contents in the config", f.Path, err)
			}
			files = append(files, inventory.File{Path: f.Path, Mode: mode, Data: data, Append: i > 0 || resource.Source == nil})
		}
	}
	for _, unit := range c.Systemd.Units {
		if unit.Contents != nil && unit.Name != unguardedUnit {
			files = append(files, inventory.File{Path: path.Join(unitDir, unit.Name), Mode: 0o644, Data: []byte(*unit.Contents)})
		}
		for _, dropin := range unit.Dropins {
			if dropin.Contents != nil {
				files = append(files, inventory.File{Path: path.Join(unitDir, unit.Name+".d", dropin.Name), Mode: 0o644, Data: []byte(*dropin.Contents)})
			}
		}
	}
	if files == nil {
		return nil, errors.New("has no files: copy it again from the directory of openshift-install")
	}
	return files, nil
}
