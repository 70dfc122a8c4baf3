package boot

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// maxCommandLine is the kernel's COMMAND_LINE_SIZE on x86 and arm64, less
	// the closing NUL. The kernel drops the rest without a word.
	maxCommandLine = 2047
	// loaderWords is room for what a loader puts in front, besides the kernel's
	// path: GRUB's BOOT_IMAGE= with a device name, or iPXE's initrd=main.
	loaderWords = 48
)

// With gives l with the operator's arguments after its own, so that they win.
// Each must be one word that is plain text to both iPXE and GRUB. With fails if
// the kernel would cut the command line short.
func (l Linux) With(extra ...string) (Linux, error) {
	l.Args = slices.Clone(l.Args)
	for _, arg := range extra {
		l.Args = addArg(l.Args, arg)
	}
	excess := loaderWords + len(l.Kernel) + len(strings.Join(l.Args, " ")) - maxCommandLine
	if excess > 0 {
		return Linux{}, fmt.Errorf("its kernel command line is %d characters over the %d that Linux reads: shorten `kernel_args` or its network settings", excess, maxCommandLine)
	}
	return l, nil
}

// addArg appends an argument, and mends the two cases in which the kernel
// would not do what a second argument of the same name means.
func addArg(args []string, arg string) []string {
	name, value, _ := strings.Cut(arg, "=")
	switch strings.ReplaceAll(name, "-", "_") {
	case "console":
		// The kernel uses only the first console of each driver, so ttyS1
		// has to take the place of ttyS0.
		args = slices.DeleteFunc(args, func(old string) bool { return consoleDriver(old) == consoleDriver(arg) })
	case blacklistArg:
		// The kernel keeps only the last list.
		i := slices.IndexFunc(args, func(old string) bool { return strings.HasPrefix(old, blacklistArg+"=") })
		if i >= 0 {
			args[i] += "," + value
			return args
		}
	}
	return append(args, arg)
}

// consoleDriver makes console=ttyS of console=ttyS1,115200n8.
func consoleDriver(arg string) string {
	device, _, _ := strings.Cut(arg, ",")
	return strings.TrimRight(device, "0123456789")
}
