package profiles

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

var (
	number    = regexp.MustCompile(`^\d+(\.\d+)?([eE][+-]?\d+)?$`)
	hostName  = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)+$`)
	groupWord = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`)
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

func parseClusterName(s string) (string, error) {
	if !groupWord.MatchString(strings.ToLower(s)) {
		return "", fmt.Errorf("%s is not a cluster's name: use a `name` from bootd.yaml", yamlfile.Show(s))
	}
	return strings.ToLower(s), nil
}

var checks = []string{
	string(CheckCPU), string(CheckMemory), string(CheckDisk), string(CheckArchitecture), string(CheckCPULevel), string(CheckHostname),
	string(CheckAddress), string(CheckGateway), string(CheckDNS), string(CheckClock), string(CheckOldInstall), string(CheckBondLink),
	string(CheckBalancer), string(CheckSecureBoot), string(CheckIgnitionSpec), string(CheckTPM), string(CheckCertificateAge),
}

func parseCheck(s string) (Check, error) {
	name := roleDashes.Replace(strings.ToLower(s))
	if !slices.Contains(checks, name) {
		return "", fmt.Errorf("there is no check %s: %s", yamlfile.Show(s), yamlfile.Suggest(name, checks))
	}
	return Check(name), nil
}

// parseTPMKey also takes the digits alone, in either case and with colons between them.
func parseTPMKey(s string) (string, error) {
	digits := strings.ReplaceAll(strings.TrimPrefix(strings.ToLower(s), "sha256:"), ":", "")
	sum, err := hex.DecodeString(digits)
	if err != nil || len(sum) != sha256.Size {
		return "", fmt.Errorf("%s is not the fingerprint of a TPM's key: copy the one that `bootd show` gives, which is sha256: and 64 hex digits", yamlfile.Show(s))
	}
	return "sha256:" + digits, nil
}

func parseBoot(s string) (*bool, error) {
	when, err := yamlfile.Choice("once", "always")(s)
	return new(when == "always"), err
}

func anyText(s string) (string, error) { return s, nil }
