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

// Service is bootd.service with its drop-ins. It has the lines of each setting,
// such as "Service.User", in the order that systemd reads them.
type Service map[string][]string

// FindService gives nil if the unit is not installed, or is masked.
func FindService() Service {
	// A file hides those of its name in the other directories. The unit's own key sorts first.
	files := map[string]string{}
	for _, dir := range slices.Backward(unitDirs) {
		if _, err := os.Stat(filepath.Join(dir, unitName)); err == nil {
			files[""] = filepath.Join(dir, unitName)
		}
		dropIns, _ := filepath.Glob(filepath.Join(dir, unitName+".d", "*.conf")) // the pattern is valid
		for _, path := range dropIns {
			files[filepath.Base(path)] = path
		}
	}
	if len(readUnit(files[""])) == 0 {
		return nil
	}
	s := Service{}
	for _, key := range slices.Sorted(maps.Keys(files)) {
		for _, option := range readUnit(files[key]) {
			name := option.Section + "." + option.Name
			s[name] = append(s[name], option.Value)
		}
	}
	return s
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

// capabilityMask follows systemd.exec(5): lines add up, one that starts with ~
// takes away, and one with no name starts again.
func capabilityMask(lines []string) (mask uint64) {
	for i, line := range lines {
		names, without := strings.CutPrefix(strings.ToUpper(line), "~")
		var named uint64
		for name := range strings.FieldsSeq(names) {
			named |= map[string]uint64{"CAP_NET_BIND_SERVICE": account.BindCapability, "CAP_NET_RAW": account.RawCapability}[name]
		}
		switch fresh := i == 0 || strings.TrimSpace(names) == ""; {
		case fresh && without:
			mask = ^named
		case fresh:
			mask = named
		case without:
			mask &^= named
		default:
			mask |= named
		}
	}
	return mask
}

func (s Service) server() server {
	a := server{
		process: unitName,
		cure:    "run `systemctl edit bootd`, and set AmbientCapabilities and CapabilityBoundingSet to CAP_NET_BIND_SERVICE CAP_NET_RAW",
	}
	name := "root"
	for _, line := range s["Service.User"] {
		name = cmp.Or(line, "root")
	}
	user, found := account.Lookup(name)
	a.User, a.missing, a.capabilities = user, !found, ^uint64(0)
	if bounding := s["Service.CapabilityBoundingSet"]; bounding != nil {
		a.capabilities = capabilityMask(bounding)
	}
	if user.UID != 0 {
		a.capabilities &= capabilityMask(s["Service.AmbientCapabilities"])
	}
	return a
}
