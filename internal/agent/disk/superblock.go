package disk

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"
)

// purpose is a partition's part in a CoreOS install.
type purpose int

const (
	other purpose = iota
	bootFS
	rootFS
)

// A root that Ignition has put on LUKS or RAID hides its filesystem's label.
// It shows in the container's name (Butane's luks-root and md-root; early
// RHCOS has crypt_rootfs), or in the partition's (root, or a mirror's root-1).
var (
	rootContainer = regexp.MustCompile(`(^|[-_:])root(fs)?$`)
	rootPartition = regexp.MustCompile(`^root(-[0-9]+)?$`)
)

func (im image) purpose(p partition) (purpose, error) {
	data, err := im.read(p.start, 8192)
	if err != nil {
		return other, err
	}
	// Each is read alone, as one may have left its superblock beside another's.
	label := cmp.Or(xfsSuperblock(data), extSuperblock(data)).Label
	container := cmp.Or(luksHeader(data).Label, mdSuperblock(data[4096:]).Label)
	switch {
	// A mirrored boot keeps its RAID superblock at the end, for GRUB's sake.
	case label == "boot" || strings.HasSuffix(container, "md-boot"):
		return bootFS, nil
	case label == "root" || rootContainer.MatchString(container) || rootPartition.MatchString(p.name):
		return rootFS, nil
	}
	return other, nil
}

func cString(field []byte) string {
	text, _, _ := bytes.Cut(field, []byte{0})
	return string(text)
}
