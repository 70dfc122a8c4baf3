// Package assets keeps the boot images in a site's assets directory.
package assets

import "github.com/bootd/bootd/boot"

// Kind is a family of images.
type Kind string

// The kinds of image.
const (
	SCOS   Kind = "scos"
	CentOS Kind = "centos"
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
	Kernel string `json:"kernel"`
	Initrd string `json:"initrd"`
	// Rootfs is SCOS's rootfs or Anaconda's install.img.
	Rootfs    string `json:"rootfs"`
	SizeBytes int64  `json:"size_bytes"`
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
