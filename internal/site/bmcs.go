package site

import "slices"

// reportSharedBMCs reports hosts whose profiles lead to the same machine's BMC.
// It holds none of them, as an install does not need a BMC.
func (b *builder) reportSharedBMCs(hosts []*source) {
	type user struct {
		*source
		system string
	}
	users := map[string][]user{}
	for _, s := range hosts {
		if s.built.profile.BMC.Address == "" {
			continue
		}
		controller, system := s.built.profile.BMC.Target()
		// An address that names no system is for the only one.
		i := slices.IndexFunc(users[controller], func(u user) bool { return u.system == system || u.system == "" || system == "" })
		if i < 0 {
			users[controller] = append(users[controller], user{s, system})
			continue
		}
		first := users[controller][i]
		b.problems = append(b.problems, Problem{
			File: s.file, Line: s.kept.settings.Line("bmc"), MACs: slices.Concat(s.built.profile.MACs, first.built.profile.MACs),
			Message: "bmc: " + first.file + " has the same address, so one of them would switch the wrong machine: give each host its own BMC, or its own system's path",
		})
	}
}
