package yamlfile

import (
	"fmt"
	"regexp"
	"strings"
)

// MaxKernelArgs is how many characters of kernel arguments the site may add, and
// how many a host may add to those. Linux reads 2048 and drops the rest, and
// bootd needs the other half for its own.
const MaxKernelArgs = 512

// plainArg has nothing that iPXE or GRUB would expand, unquote or take for the
// end of the command. It also leaves out "--", which ends the kernel's arguments.
var plainArg = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*(=[A-Za-z0-9_.,:;=/@+%*!?&~^$()\[\]-]*)?$`)

// reservedArgs lists the arguments that only bootd may set. A name is matched in
// lower case and with underscores for dashes, since the kernel takes either.
var reservedArgs = []struct {
	name *regexp.Regexp
	harm string
}{
	{regexp.MustCompile(`^coreos\.inst(\.|$)`), "would change what the installer writes, which bootd's guard could not check"},
	{regexp.MustCompile(`^(coreos\.live|ignition|bootd)\.|^bootif$`), "would replace what bootd tells the machine to fetch, or how it reports back"},
	{regexp.MustCompile(`^(inst\.)?(ks|stage2|repo|updates|rescue)(\.|$)`), "would start Anaconda with other instructions than discovery's, and those could write to a disk"},
	{regexp.MustCompile(`^(init|rdinit|initrd|root)$|^(rd\.)?systemd\.(unit|run|mask|extra_unit|unit_dropin)(\.|$)`), "would change which programs start, and bootd's agent and guard are among them"},
	{regexp.MustCompile(`^resume$|^rd\.(auto|lvm|md|dm|luks)(\.|$)|^(rd\.)?systemd\.(mount|swap)_extra$`), "would open the machine's disks, which can write to them before the guard has looked"},
}

// KernelArgs gives a reader for a list of kernel arguments, or for one string of them.
func KernelArgs(to *[]string) func(*Node) error {
	return func(n *Node) error {
		var items [][]string
		if err := Append(&items, parseKernelArgs)(n); err != nil {
			return err
		}
		for i, args := range items {
			// YAML splits [console=ttyS1,115200] at the comma.
			if i > 0 && len(args) > 0 && startsWithDigit(args[0]) {
				return n.Errorf("%s is only part of an argument, as a comma ends an item in [...]: put the whole argument in quotes", Show(args[0]))
			}
			*to = append(*to, args...)
		}
		if length := len(strings.Join(*to, " ")); length > MaxKernelArgs {
			return n.Errorf("these are %d characters, and the kernel's command line has room for %d: remove some", length, MaxKernelArgs)
		}
		return nil
	}
}

func startsWithDigit(arg string) bool {
	// A module's name may start with one too, as in 8250.nr_uarts=4.
	return arg[0] >= '0' && arg[0] <= '9' && !strings.Contains(arg, "=")
}

func parseKernelArgs(s string) ([]string, error) {
	args := strings.Fields(s)
	for _, arg := range args {
		if !plainArg.MatchString(arg) {
			return nil, fmt.Errorf("%s would not reach the kernel as typed: write name or name=value in ASCII, without quotes, braces, backslashes, # or |", Show(arg))
		}
		name, _, _ := strings.Cut(arg, "=")
		spelling := strings.ReplaceAll(strings.ToLower(name), "-", "_")
		for _, reserved := range reservedArgs {
			if reserved.name.MatchString(spelling) {
				return nil, fmt.Errorf("%s %s: remove it", Show(name), reserved.harm)
			}
		}
	}
	return args, nil
}
