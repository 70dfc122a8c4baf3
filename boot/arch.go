package boot

import (
	"fmt"
	"regexp"
	"strings"
)

// Arch is a CPU architecture, spelled as Go spells it.
type Arch string

// The architectures that bootd can boot.
const (
	AMD64 Arch = "amd64"
	ARM64 Arch = "arm64"
)

// ParseArch reads an architecture as Go, Linux or iPXE spell it.
func ParseArch(s string) (Arch, error) {
	switch strings.ToLower(s) {
	// iPXE's BIOS build calls itself i386 on 64-bit machines too.
	case "amd64", "x86_64", "x86-64", "i386":
		return AMD64, nil
	case "arm64", "aarch64":
		return ARM64, nil
	}
	return "", fmt.Errorf("unknown architecture %q: use x86_64 or arm64", s)
}

// Linux gives the name that uname and image file names use.
func (a Arch) Linux() string {
	if a == ARM64 {
		return "aarch64"
	}
	return "x86_64"
}

// Firmware is the kind of program that starts a network boot. The zero value
// is a kind that bootd has no loader for.
type Firmware string

// The firmware that bootd has loaders for.
const (
	BIOS      Firmware = "bios"
	UEFIAMD64 Firmware = "uefi-amd64"
	UEFIARM64 Firmware = "uefi-arm64"
)

var loaderName = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z._-]{0,63}$`)

// ParseLoaderName reads the name of a file in the site's assets/loaders.
func ParseLoaderName(s string) (string, error) {
	name := strings.TrimPrefix(strings.TrimPrefix(s, "assets/"), "loaders/")
	if !loaderName.MatchString(name) {
		return "", fmt.Errorf("%.80q is not a loader's name: put the file in assets/loaders, and give its name, such as snponly.efi", s)
	}
	return name, nil
}

// Arch gives the architecture of the kernels that this firmware starts.
func (f Firmware) Arch() Arch {
	if f == UEFIARM64 {
		return ARM64
	}
	return AMD64
}

var digits = regexp.MustCompile(`[0-9]+`)

// CompareVersions orders kernels and builds by the values of their numbers, so
// that 6.1.0-9 comes before 6.1.0-10.
func CompareVersions(a, b string) int {
	pad := func(number string) string { return fmt.Sprintf("%020s", number) }
	return strings.Compare(digits.ReplaceAllStringFunc(a, pad), digits.ReplaceAllStringFunc(b, pad))
}
