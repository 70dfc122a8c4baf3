package doctor

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"

	"github.com/bootd/bootd/internal/account"
)

const unitName = "bootd.service"

// unitDirs are where systemd looks, the one that wins first.
var unitDirs = []string{"/etc/systemd/system", "/run/systemd/system", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"}

// Service is bootd.service, with its drop-ins.
type Service struct {
	user             string
	ambient, bounded uint64
}

// FindService gives nil if the unit is not installed, or is masked.
func FindService() *Service {
	var files []string
	dropIns := map[string]string{}
	for _, dir := range slices.Backward(unitDirs) {
		if _, err := os.Stat(filepath.Join(dir, unitName)); err == nil {
			files = []string{filepath.Join(dir, unitName)}
		}
		found, _ := filepath.Glob(filepath.Join(dir, unitName+".d", "*.conf")) // the pattern is valid
		for _, path := range found {
			dropIns[filepath.Base(path)] = path
		}
	}
	if files == nil || len(readUnit(files[0])) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(dropIns)) {
		files = append(files, dropIns[name])
	}

	var s Service
	var ambient, bounded capabilitySet
	for _, path := range files {
		for _, option := range readUnit(path) {
			switch option.Section + "." + option.Name {
			case "Service.User":
				s.user = option.Value
			case "Service.AmbientCapabilities":
				ambient.merge(option.Value)
			case "Service.CapabilityBoundingSet":
				bounded.merge(option.Value)
			}
		}
	}
	s.ambient, s.bounded = ambient.mask, bounded.mask
	if !bounded.given {
		s.bounded = ^uint64(0)
	}
	return &s
}

// readUnit gives nothing for a file that systemd could not use either.
func readUnit(path string) []*unit.UnitOption {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	options, _ := unit.DeserializeOptions(f)
	return options
}

type capabilitySet struct {
	mask  uint64
	given bool
}

// merge follows systemd.exec(5): lines add up, one that starts with ~ takes
// away, and one with no name starts again.
func (s *capabilitySet) merge(value string) {
	names, without := strings.CutPrefix(strings.ToUpper(value), "~")
	var named uint64
	for name := range strings.FieldsSeq(names) {
		named |= map[string]uint64{"CAP_NET_BIND_SERVICE": account.BindCapability, "CAP_NET_RAW": account.RawCapability}[name]
	}
	switch fresh := !s.given || strings.TrimSpace(names) == ""; {
	case fresh && without:
		s.mask = ^named
	case fresh:
		s.mask = named
	case without:
		s.mask &^= named
	default:
		s.mask |= named
	}
	s.given = true
}

func (s *Service) server() server {
	a := server{
		process: unitName,
		cure:    "run `systemctl edit bootd`, and set AmbientCapabilities and CapabilityBoundingSet to CAP_NET_BIND_SERVICE CAP_NET_RAW",
	}
	user, found := account.Lookup(cmp.Or(s.user, "root"))
	a.User, a.missing, a.capabilities = user, !found, s.bounded
	if user.UID != 0 {
		a.capabilities &= s.ambient
	}
	return a
}
