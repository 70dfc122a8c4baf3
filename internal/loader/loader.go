// Package loader holds the iPXE images that firmware starts.
package loader

import "github.com/tinkerbell/ipxedust/binary"

// The loaders' names, as DHCP gives them.
const (
	BIOS     = "undionly.kpxe"
	EFIAMD64 = "ipxe.efi"
	EFIARM64 = "snp.efi"
)

// File gives a loader by its name. The bytes are shared: do not change them.
func File(name string) ([]byte, bool) {
	image, ok := map[string][]byte{BIOS: binary.Undionly, EFIAMD64: binary.IpxeEFI, EFIARM64: binary.SNP}[name]
	return image, ok
}
