package inventory

import "fmt"

// DiskSize spells a size in decimal units, as the label on a disk does.
func DiskSize(bytes uint64) string {
	switch size := float64(bytes); {
	case size >= 1e12:
		return fmt.Sprintf("%.3g TB", size/1e12)
	case size >= 1e10:
		return fmt.Sprintf("%.0f GB", size/1e9)
	case size >= 1e9:
		return fmt.Sprintf("%.2g GB", size/1e9)
	}
	return fmt.Sprintf("%d MB", bytes/1e6)
}

// MemorySize spells a size in binary units, as the label on a DIMM does.
func MemorySize(bytes uint64) string {
	return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
}
