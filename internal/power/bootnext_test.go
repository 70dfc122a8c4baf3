package power

import (
	"testing"

	"github.com/bootd/bootd/boot"
)

func nic(last byte) boot.MAC { return boot.MAC{0x52, 0x54, 0, 0xaa, 0xbb, last} }

const bootListing = `BootCurrent: 0000
BootOrder: 0000,0001,0002
Boot0000* CentOS Stream CoreOS	HD(2,GPT,7d1e0c52-0c1b-4f43-a3a0-0b8f5e1f2a10,0x1000,0x3f800)/File(\EFI\centos\shimx64.efi)
Boot0001* UEFI HTTPv4 (MAC:525400AABB01)	PciRoot(0x0)/Pci(0x3,0x0)/MAC(525400aabb01,1)/IPv4(0.0.0.00.0.0.0,0,0)/Uri()
Boot0002* UEFI PXEv6 (MAC:525400AABB01)	PciRoot(0x0)/Pci(0x3,0x0)/MAC(525400aabb01,1)/IPv6([::]:<->[::]:,0,0)
Boot0003  Old entry	PciRoot(0x0)/Pci(0x3,0x0)/MAC(525400aabb01,1)/IPv4(0.0.0.00.0.0.0,0,0)
Boot0004* Network 2	PciRoot(0x0)/Pci(0x4,0x0)/MAC(525400aabb02,1)
Boot000A* UEFI PXEv4 (MAC:525400AABB01)	PciRoot(0x0)/Pci(0x3,0x0)/MAC(525400aabb01,1)/IPv4(0.0.0.00.0.0.0,0,0)
      dp: 02 01 0c 00 d0 41 03 0a 00 00 00 00
Boot000B  Network 3	PciRoot(0x0)/Pci(0x5,0x0)/MAC(525400aabb030000000000000000000000000000000000000000000000000000,0)/IPv4(0.0.0.0,0,DHCP)
Boot000C* SAN	PciRoot(0x0)/Pci(0x6,0x0)/MAC(525400aabb04,1)/IPv4(198.18.0.7,TCP,Static)/iSCSI(iqn.example,1,0)
`

func TestPXEEntry(t *testing.T) {
	for last, want := range map[byte]string{1: "000A", 2: "0004", 3: "000B", 4: "", 5: ""} {
		if got := pxeEntry(bootListing, nic(last)); got != want {
			t.Errorf("%s: got %q, want %q", nic(last), got, want)
		}
	}
}
