package profiles

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

var (
	device         = regexp.MustCompile(`^/dev/[^\s\pC]+$`)
	partition      = regexp.MustCompile(`^/dev/((sd|vd|xvd)[a-z]+\d+|(nvme\d+n|mmcblk)\d+p\d+|disk/.*-part\d+)$`)
	probeOrderName = regexp.MustCompile(`^/dev/(sd[a-z]+|nvme\d+n\d+)$`)

	parseHCTL      = yamlfile.Matching(`^\d+(:\d+){3}$`, `is not a SCSI address: write host, channel, target and LUN in quotes, such as "1:0:0:0"`)
	parseGigabytes = yamlfile.Number[uint64](0, 1<<24-1, "is not a size in GiB: write a whole number with no unit, such as 120")
)

// textHint is a hint whose value is text.
type textHint struct {
	key   string
	value *string
	parse func(string) (string, error)
}

func (d *Disk) textHints() []textHint {
	return []textHint{
		{"serial", &d.Serial, parseHint},
		{"path", &d.Path, parseDevice},
		{"hctl", &d.HCTL, parseHCTL},
		{"model", &d.Model, parseHint},
		{"vendor", &d.Vendor, parseHint},
		{"wwn", &d.WWN, parseHint},
		{"wwn_with_extension", &d.WWNWithExtension, parseHint},
		{"wwn_vendor_extension", &d.WWNVendorExtension, parseHint},
	}
}

// uniqueHint gives the key of a hint that only one disk can match, or "".
func (d Disk) uniqueHint() string {
	for _, hint := range d.textHints() {
		if *hint.value != "" && hint.key != "model" && hint.key != "vendor" {
			return hint.key
		}
	}
	return ""
}

// readDisk keeps the mirror apart from the hints, as each is inherited on its own.
func (s *Settings) readDisk(n *yamlfile.Node) error {
	d := &Disk{}
	s.disk = d
	var err error
	switch text, _ := n.Text(); {
	case n.IsMapping():
		err = s.readDiskKeys(n)
	case strings.EqualFold(text, "auto"):
		d.Auto = true
	default:
		err = yamlfile.Into(&d.Path, parseDevice)(n)
	}
	if d.Serial+d.WWN+d.WWNWithExtension == "" && probeOrderName.MatchString(d.Path) {
		s.warnings = append(s.warnings, *s.fault("disk",
			"disk: %s can be another disk on the next boot: use {serial: ...}, or a path under /dev/disk/by-id or /dev/disk/by-path", d.Path))
	}
	return err
}

func (s *Settings) readDiskKeys(n *yamlfile.Node) error {
	d := s.disk
	keys := yamlfile.Keys{
		"auto":        yamlfile.Into(&d.Auto, yamlfile.Bool),
		"mirror":      yamlfile.Into(&s.mirror, parseSwitch),
		"min_size_gb": yamlfile.Into(&d.MinSizeGiB, parseGigabytes),
		"rotational":  yamlfile.Into(&d.Rotational, parseSwitch),
	}
	for _, hint := range d.textHints() {
		keys[hint.key] = yamlfile.Into(hint.value, hint.parse)
	}
	// Metal3's names. Keys match in camel case too.
	keys.Alias("device_name", "path")
	keys.Alias("serial_number", "serial")
	keys.Alias("min_size_gigabytes", "min_size_gb")
	if err := n.Read(keys); err != nil {
		return err
	}
	switch {
	case *d == Disk{} && s.mirror != nil && len(n.Entries()) == 1:
		s.disk = nil
	// A template that left its value out must not mean "any disk".
	case *d == Disk{}:
		return n.Errorf("names no disk: give its serial, its path or another hint, or write disk: auto")
	case d.Auto && *d != Disk{Auto: true}:
		return n.Errorf("is both auto and hinted: keep one of the two")
	case d.uniqueHint() != "" && s.mirrors():
		return n.Errorf("%s can match only one disk, and a mirror needs two: use hints that both match, such as model or min_size_gb, or remove mirror", d.uniqueHint())
	}
	return nil
}

// mirrors reports whether the file itself asks for a mirror.
func (s *Settings) mirrors() bool { return s.mirror != nil && *s.mirror }

// yaml writes a disk as the value of the disk key. mirror is what the file said
// of a mirror before, which is kept, or nil.
func (d Disk) yaml(mirror *bool) (string, error) {
	if d.Mirror {
		mirror = new(true)
	}
	if hint := d.uniqueHint(); hint != "" && mirror != nil && *mirror {
		return "", fmt.Errorf("the profile asks for a mirror of two disks, and a %s names only one: leave the disk as it is, or first take mirror out of the profile's file", hint)
	}
	if d.Auto && d != (Disk{Auto: true, Mirror: d.Mirror}) {
		return "", errors.New("the disk is both auto and hinted: give one of the two")
	}
	if d.Auto && mirror == nil {
		return "auto", nil
	}
	var hints []string
	if d.Auto {
		hints = append(hints, "auto: true")
	}
	for _, hint := range d.textHints() {
		if *hint.value == "" {
			continue
		}
		value, err := hint.parse(strings.TrimSpace(*hint.value))
		if err != nil {
			return "", err
		}
		hints = append(hints, hint.key+": "+yamlfile.Quote(value))
	}
	if d.MinSizeGiB > 0 {
		hints = append(hints, fmt.Sprint("min_size_gb: ", d.MinSizeGiB))
	}
	if d.Rotational != nil {
		hints = append(hints, fmt.Sprint("rotational: ", *d.Rotational))
	}
	if mirror != nil {
		hints = append(hints, fmt.Sprint("mirror: ", *mirror))
	}
	return "{" + strings.Join(hints, ", ") + "}", nil
}

func parseHint(s string) (string, error) {
	if s == "" || len(s) > 255 || !utf8.ValidString(s) || strings.ContainsFunc(s, unicode.IsControl) {
		return "", fmt.Errorf("%s is nothing that a disk reports: copy the value from `bootd show`", yamlfile.Show(s))
	}
	return s, nil
}

func parseDevice(s string) (string, error) {
	clean := path.Clean(s)
	switch {
	case len(clean) > 300 || !device.MatchString(clean):
		return "", fmt.Errorf("%s is not a path under /dev: write one such as /dev/disk/by-id/NAME, or disk: {serial: SERIAL}, or disk: auto", yamlfile.Show(s))
	case partition.MatchString(clean):
		return "", fmt.Errorf("%s is a partition: name the whole disk", yamlfile.Show(s))
	}
	return clean, nil
}
