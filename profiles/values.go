package profiles

import (
	"fmt"
	"net/netip"
	"path"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/yamlfile"
)

var (
	number    = regexp.MustCompile(`^\d+(\.\d+)?([eE][+-]?\d+)?$`)
	hostName  = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)+$`)
	groupWord = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`)
	device    = regexp.MustCompile(`^/dev/[^\s\pC]+$`)
	partition = regexp.MustCompile(`^/dev/((sd|vd|xvd)[a-z]+\d+|(nvme\d+n|mmcblk)\d+p\d+|disk/.*-part\d+)$`)
)

func parseMAC(s string) (boot.MAC, error) {
	mac, err := boot.ParseMAC(s)
	switch {
	// YAML 1.1 reads 52:54:00:12:34:56 in base 60. The result has at most eleven
	// digits, so it is never mistaken for a bare MAC.
	case err != nil && number.MatchString(s):
		return mac, fmt.Errorf(`%s is a number, perhaps a MAC that a YAML tool converted: write the MAC in quotes, such as "52:54:00:12:34:56"`, yamlfile.Show(s))
	case err != nil:
		return mac, fmt.Errorf(`%s is not a MAC address: write six bytes, such as "52:54:00:aa:bb:01", and several MACs as a [list]`, yamlfile.Show(s))
	case !mac.IsUnicast():
		return mac, fmt.Errorf("no NIC can have the address %s: copy the MAC from `bootd hosts`", mac)
	}
	return mac, nil
}

var roleDashes = strings.NewReplacer("_", "-", " ", "-")

func parseRole(s string) (boot.Role, error) {
	return boot.ParseRole(roleDashes.Replace(yamlfile.Printable(s, 64)))
}

func parseHostname(s string) (string, error) {
	name := strings.TrimSuffix(strings.ToLower(s), ".")
	first, _, _ := strings.Cut(name, ".")
	_, notAddress := netip.ParseAddr(name)
	switch {
	case !hostName.MatchString(name+".") || notAddress == nil:
		return "", fmt.Errorf("%s is not a hostname: use letters, digits and inner dashes, such as cp0", yamlfile.Show(s))
	// The kubelet puts the whole name in a label, which holds 63 characters.
	case len(name) > 63:
		return "", fmt.Errorf("%s is longer than 63 characters: shorten it", yamlfile.Show(s))
	case first == "localhost" || first == "localhost4" || first == "localhost6":
		return "", fmt.Errorf("%s is every machine's name for itself: choose a name of its own, such as cp0", yamlfile.Show(s))
	}
	return name, nil
}

func parseIPFrom(s string) (*bool, error) {
	from, err := yamlfile.Choice("static", "dhcp")(s)
	return new(from == "dhcp"), err
}

func parseSwitch(s string) (*bool, error) {
	on, err := yamlfile.Bool(s)
	return &on, err
}

func parseGroupName(s string) (string, error) {
	if !groupWord.MatchString(strings.ToLower(s)) {
		return "", fmt.Errorf("%s is not a group's name: use the name of a file in profiles/groups, without its ending", yamlfile.Show(s))
	}
	return canonicalGroup(s), nil
}

func parseSerial(s string) (string, error) {
	if s == "" || len(s) > 255 || !utf8.ValidString(s) || strings.ContainsFunc(s, unicode.IsControl) {
		return "", fmt.Errorf("%s is not a serial number: copy it from the host's draft in discovered/", yamlfile.Show(s))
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
