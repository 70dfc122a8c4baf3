package agentconfig

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// The agent's rules are GetAcceptableDisksWithHints in openshift/assisted-service,
// internal/host/hostutil/host_utils.go. Each hint is carried over so that the disk
// which the agent would take matches it under bootd's rules too.

// textHint is a hint whose value is text.
type textHint struct {
	name, key string
	// unique is true if only one disk can match.
	unique bool
}

var textHints = []textHint{
	{"deviceName", "path", true},
	{"serialNumber", "serial", true},
	{"hctl", "hctl", true},
	{"wwn", "wwn", true},
	{"wwnWithExtension", "wwn_with_extension", true},
	{"wwnVendorExtension", "wwn_vendor_extension", true},
	{"model", "model", false},
	{"vendor", "vendor", false},
}

var (
	// The agent's wwn has the vendor's extension where a disk has one (diskWWN in
	// jaypipes/ghw), and bootd's, like Ironic's, never has.
	extendedWWN    = regexp.MustCompile(`^(?i)(0x)?[0-9a-f]{32}$`)
	parseGigabytes = yamlfile.Number[uint64](0, 1<<24-1, "is not a size in GB: write a whole number with no unit, such as 120")
)

// readHints gives a host's disk key, or "".
func (r *reader) readHints(host *node) string {
	n := r.open(get(host, "rootDeviceHints"))
	names := []string{"minSizeGigabytes", "rotational"}
	var hints []string
	unique := false
	for _, hint := range textHints {
		names = append(names, hint.name)
		given := get(n, hint.name)
		value := r.text(given)
		if value == "" {
			continue
		}
		if hint.key == "wwn" && extendedWWN.MatchString(value) {
			hint.key = "wwn_with_extension"
		}
		entry := hint.key + ": " + yamlfile.Quote(value)
		_, err := try("disk", "{"+entry+"}")
		if !r.refuse(given, err) && !slices.Contains(hints, entry) {
			hints, unique = append(hints, entry), unique || hint.unique
		}
	}
	// The agent counts in GB and bootd in GiB, so the same number would pass over
	// the disk that was meant, and could match a larger one.
	if size := read(r, get(n, "minSizeGigabytes"), parseGigabytes) * 1e9 >> 30; size > 0 {
		hints = append(hints, fmt.Sprint("min_size_gb: ", size))
	}
	if given := get(n, "rotational"); given != nil {
		hints = append(hints, fmt.Sprint("rotational: ", read(r, given, yamlfile.Bool)))
	}
	if n != nil && r.refuse(n, onlyKeys(n, names...)) {
		return ""
	}
	const cure = "if `bootd show` lists several, set `disk: {serial: ...}` in the profile"
	if hints == nil {
		r.list(host, "the host names no disk: of several large enough the agent would take one, and bootd holds the host", cure)
		return ""
	}
	if !unique {
		r.list(n, "these hints can match several disks: the agent would take one, and bootd holds the host", cure)
	}
	value := "{" + strings.Join(hints, ", ") + "}"
	// The parser's one warning about a disk is of a name that depends on the order of probing.
	settings, err := try("disk", value)
	if err == nil && len(settings.Warnings()) > 0 {
		r.list(get(n, "deviceName"), "a name such as /dev/sda can be another disk than it was under the agent",
			"compare `bootd plan` with the machine, or set `disk: {serial: ...}` in the profile")
	}
	return "disk: " + value + "\n"
}
