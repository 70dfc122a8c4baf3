package disk

import (
	"bytes"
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
	label, container := filesystemLabel(data), containerName(data)
	switch {
	// A mirrored boot keeps its RAID superblock at the end, for GRUB's sake.
	case label == "boot" || strings.HasSuffix(container, "md-boot"):
		return bootFS, nil
	case label == "root" || rootContainer.MatchString(container) || rootPartition.MatchString(p.name):
		return rootFS, nil
	}
	return other, nil
}

func filesystemLabel(data []byte) string {
	const extMagic = 0xef53
	switch {
	case string(data[:4]) == "XFSB":
		return cString(data[108:120])
	case le.Uint16(data[1024+56:]) == extMagic:
		return cString(data[1024+120 : 1024+136])
	}
	return ""
}

func containerName(data []byte) string {
	const mdMagic = 0xa92b4efc
	switch {
	case string(data[:8]) == "LUKS\xba\xbe\x00\x02":
		return cString(data[24:72])
	case le.Uint32(data[4096:]) == mdMagic: // metadata 1.2
		return cString(data[4096+32 : 4096+64])
	}
	return ""
}

func cString(field []byte) string {
	text, _, _ := bytes.Cut(field, []byte{0})
	return string(text)
}
