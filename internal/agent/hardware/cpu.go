package hardware

import (
	"errors"
	"slices"
	"strings"

	"github.com/jaypipes/ghw/pkg/cpu"
	"github.com/jaypipes/ghw/pkg/option"
	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/inventory"
)

func (m *Machine) cpu() (inventory.CPU, error) {
	var name unix.Utsname
	if err := unix.Uname(&name); err != nil {
		return inventory.CPU{}, err
	}
	result := inventory.CPU{Architecture: unix.ByteSliceToString(name.Machine[:])}
	info, err := cpu.New(option.WithChroot(m.Root))
	if err != nil {
		return result, err
	}
	if len(info.Processors) == 0 {
		return result, errors.New("the kernel lists no processor")
	}
	result.Model, result.Threads = info.Processors[0].Model, int(info.TotalHardwareThreads)
	result.Cores, result.Level = int(info.TotalCores), level(info.Processors[0].Capabilities)
	return result, nil
}

// levels holds what each level adds (x86-64 psABI, 3.1.1), by Linux's names:
// SSE3 is pni, LZCNT is abm, and xsave stands for OSXSAVE.
var levels = []string{
	"lm cmov cx8 fpu fxsr mmx syscall sse sse2",
	"cx16 lahf_lm popcnt pni sse4_1 sse4_2 ssse3",
	"avx avx2 bmi1 bmi2 f16c fma abm movbe xsave",
	"avx512f avx512bw avx512cd avx512dq avx512vl",
}

func level(flags []string) int {
	for reached, needs := range levels {
		for flag := range strings.FieldsSeq(needs) {
			if !slices.Contains(flags, flag) {
				return reached
			}
		}
	}
	return len(levels)
}
