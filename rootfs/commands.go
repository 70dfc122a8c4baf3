package rootfs

import (
	"regexp"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_6/types"
)

var (
	// diskCommand matches a line of a unit that runs one of the usual programs
	// which overwrite a disk. OpenShift's recipes for a second disk do that.
	diskCommand = regexp.MustCompile(`(?m)^\s*Exec\w+\s*=(.*[\s/'"-])?(mkfs(\.\w+)?|mkswap|wipefs|sgdisk|sfdisk|parted|pvcreate|blkdiscard|luksFormat)\s.*$`)
	devicePath  = regexp.MustCompile(`/dev/[^\s'";&|]+`)
)

// DiskCommand is a command in a systemd unit that overwrites a disk.
type DiskCommand struct {
	Unit string
	// Devices are the paths under /dev that it spells out.
	Devices []string
}

// DiskCommands finds such commands in units. It cannot look into a script that a
// unit runs.
func DiskCommands(units []types.Unit) []DiskCommand {
	var commands []DiskCommand
	for _, unit := range units {
		texts := []*string{unit.Contents}
		for _, dropin := range unit.Dropins {
			texts = append(texts, dropin.Contents)
		}
		for _, text := range texts {
			if text == nil {
				continue
			}
			for _, line := range diskCommand.FindAllString(strings.ReplaceAll(*text, "\\\n", " "), -1) {
				line = strings.ReplaceAll(line, "/dev/null", "")
				commands = append(commands, DiskCommand{unit.Name, devicePath.FindAllString(line, -1)})
			}
		}
	}
	return commands
}
