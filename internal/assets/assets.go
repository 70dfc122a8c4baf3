// Package assets keeps the boot images in a site's assets directory.
package assets

import "github.com/bootd/bootd/boot"

// Kind is a family of images.
type Kind string

// The kinds of image.
const (
	SCOS   Kind = "scos"
	CentOS Kind = "centos"
	// SecureBoot is a distribution's signed shim and GRUB.
	SecureBoot Kind = "secure-boot"
	// Loader is one file that the operator put in the loaders directory. Its
	// name is its Build.
	Loader Kind = "loader"
)

// Set is the files of one build, which only work together. Its paths are
// relative to the assets directory, use slashes, and are safe in a URL and on
// a kernel command line as they are.
type Set struct {
	Kind  Kind      `json:"kind"`
	Build string    `json:"build"`
	Arch  boot.Arch `json:"arch"`
	// Dir holds the set. For CentOS it is laid out as an install tree.
	Dir    string `json:"dir"`
	Kernel string `json:"kernel,omitempty"`
	Initrd string `json:"initrd,omitempty"`
	// Rootfs is SCOS's rootfs or Anaconda's install.img.
	Rootfs string `json:"rootfs,omitempty"`
	// Loader is what Firmware starts: a shim, or the operator's own loader.
	Loader    string        `json:"loader,omitempty"`
	Firmware  boot.Firmware `json:"firmware,omitempty"`
	GRUB      string        `json:"grub,omitempty"`
	SizeBytes int64         `json:"size_bytes"`
}

// Catalog lists whole sets only, newest build first.
type Catalog []Set

// Newest gives the set to boot.
func (c Catalog) Newest(kind Kind, arch boot.Arch) (Set, bool) {
	for _, set := range c {
		if set.Kind == kind && set.Arch == arch {
			return set, true
		}
	}
	return Set{}, false
}
