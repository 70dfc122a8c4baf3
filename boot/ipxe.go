package boot

import "strings"

// DiskScript leaves iPXE so that the firmware tries its next boot entry. It is
// for loaders that another DHCP server started. UEFI moves on only after a
// failure status; some BIOSes never move on, so there iPXE boots the disk.
const DiskScript = `#!ipxe
iseq ${platform} pcbios && sanboot --no-describe --drive 0x80 ||
exit 1
`

// ScriptPath gives the path of a host's script on the boot port.
func ScriptPath(mac MAC) string { return "/hosts/" + mac.Dashes() + "/boot.ipxe" }

// ChainScript sends any machine on to its own script. netX is the NIC that
// booted, where net0 may be unplugged.
func ChainScript(server string) string {
	return "#!ipxe\nchain --replace --autofree " + server + "/hosts/${netX/mac:hexhyp}/boot.ipxe?arch=${buildarch}\n"
}

// IPXE gives the script that starts l. It tries the downloads ten times, since
// a switch port can stop forwarding after iPXE's driver resets the link.
func (l Linux) IPXE(server string) string {
	// UEFI kernels find the initrd only by the name in initrd=.
	return `#!ipxe
set tries:int8 0
:fetch
imgfree
kernel ` + server + l.Kernel + " initrd=main " + strings.Join(l.Args, " ") + ` || goto again
initrd --name main ` + server + l.Initrd + ` || goto again
boot ||
exit 1
:again
inc tries
iseq ${tries} 10 && exit 1 ||
sleep 5
goto fetch
`
}
