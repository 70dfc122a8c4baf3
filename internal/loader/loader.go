// Package loader holds the iPXE images that firmware starts. They are
// ipxedust's builds with another embedded script, which is faster and always
// leaves to the next boot entry.
package loader

import (
	"fmt"
	"sync"

	"github.com/tinkerbell/ipxedust/binary"
)

// The loaders' names, as DHCP gives them.
const (
	BIOS     = "undionly.kpxe"
	EFIAMD64 = "ipxe.efi"
	EFIARM64 = "snp.efi"
)

var images = map[string]func() []byte{
	BIOS:     patchOnce(BIOS, binary.Undionly, replacePackedScript),
	EFIAMD64: patchOnce(EFIAMD64, binary.IpxeEFI, replaceScript),
	EFIARM64: patchOnce(EFIARM64, binary.SNP, replaceScript),
}

// File gives a loader by its name. The bytes are shared: do not change them.
func File(name string) ([]byte, bool) {
	image, ok := images[name]
	if !ok {
		return nil, false
	}
	return image(), true
}

// patchOnce panics if the patch fails. All of its input is compiled in, so the
// tests meet that first.
func patchOnce(name string, stock []byte, patch func([]byte) ([]byte, error)) func() []byte {
	return sync.OnceValue(func() []byte {
		image, err := patch(stock)
		if err != nil {
			panic(fmt.Sprintf("patch %s: %v", name, err))
		}
		return image
	})
}
