// Package assets keeps the boot images in a site's assets directory.
package assets

import (
	"fmt"
	"regexp"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
)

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

// Pick gives the set of a build, or the newest one if build is empty.
func (c Catalog) Pick(kind Kind, arch boot.Arch, build string) (Set, bool) {
	for _, set := range c {
		if set.Kind == kind && set.Arch == arch && (build == "" || set.Build == build) {
			return set, true
		}
	}
	return Set{}, false
}

// NoSCOS says what to do when [Catalog.Pick] finds no SCOS image.
func NoSCOS(arch boot.Arch, build string) error {
	cure := fmt.Sprintf("run `bootd assets fetch scos --arch %s` or `bootd assets import scos DIR`", arch.Linux())
	if build != "" {
		return condition.New(condition.NoImage, fmt.Sprintf("there is no SCOS image of build %s for %s", build, arch.Linux()), cure+", or change `install.build`")
	}
	return condition.New(condition.NoImage, "there is no SCOS image for "+arch.Linux(), cure)
}

// These find the CentOS Stream version in an SCOS build's name. It comes
// first (9.0.20250510-0), or after OKD's own in older ones (418.9.202504300632-0).
var (
	stream9  = regexp.MustCompile(`^(?:4\d\d\.)?9\.\d`)
	stream10 = regexp.MustCompile(`^(?:4\d\d\.)?10\.\d`)
)

// MinCPULevel gives the x86-64 level that an SCOS build needs. It is 0 for any
// other set, and for a build whose name does not tell.
func (s Set) MinCPULevel() int {
	switch {
	case s.Kind != SCOS || s.Arch != boot.AMD64:
	case stream9.MatchString(s.Build):
		return 2
	case stream10.MatchString(s.Build):
		return 3
	}
	return 0
}
