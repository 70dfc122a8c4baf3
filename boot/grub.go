package boot

import (
	"fmt"
	"strings"
)

// GRUBChain sends a signed GRUB on to its host's config. Each distribution's
// build looks for grub.cfg in another directory, so this is served for all.
const GRUBChain = "configfile /hosts/$net_default_mac/$grub_cpu.cfg\nexit 1\n"

// GRUBDisk leaves GRUB so that the firmware tries its next boot entry.
const GRUBDisk = "exit 1\n"

// GRUB gives the config that starts l. Its paths are on the TFTP server that
// the config came from, since not every signed GRUB has HTTP.
func (l Linux) GRUB() string {
	return fmt.Sprintf("linux %s '%s'\ninitrd %s\nboot\nexit 1\n", l.Kernel, strings.Join(l.Args, "' '"), l.Initrd)
}
