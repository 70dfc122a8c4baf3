package config

import (
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/crypto/ssh"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

var (
	parseInterface = yamlfile.Matching(`^[^\s/\pC]{1,127}$`, "is not an interface's name: use one from `ip link`, such as eth1")
	parseRelease   = yamlfile.Matching(`^[0-9A-Za-z][0-9A-Za-z._+-]*$`, "is not a release: write its tag, such as 4.19.0-okd-scos.19")
	parseBuild     = yamlfile.Matching(`^[0-9A-Za-z][0-9A-Za-z._-]{0,63}$`, "is not a build: write it as `bootd assets list` does, such as 9.0.20250510-0")
	parsePort      = yamlfile.Number[uint16](1, 65535, "is not a port: use a number from 1 to 65535")
	parseVLAN      = yamlfile.Number(1, 4094, "is not a VLAN: use a number from 1 to 4094, or leave it out for untagged ports")
	// parseBlockSize takes the sizes of RFC 2348 that are not below TFTP's own.
	parseBlockSize = yamlfile.Number(512, 65464, "is not a block size: use the path's MTU less 32, and at least 512")

	domainName = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)+$`)
)

func parseAddr(s string) (netip.Addr, error) {
	prefix, err := yamlfile.Address(s)
	return prefix.Addr(), err
}

func parseCIDR(s string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(s)
	if err != nil || !prefix.Addr().Is4() || prefix.Bits() == 0 || prefix.Bits() == 32 {
		return netip.Prefix{}, fmt.Errorf("%s is not an IPv4 network: write it with its prefix length, such as 198.18.0.0/24", yamlfile.Show(s))
	}
	return prefix.Masked(), nil
}

func parseRange(s string) (Range, error) {
	first, last, err := yamlfile.Range(s)
	return Range{First: first, Last: last}, err
}

func parseMode(s string) (Mode, error) {
	// YAML 1.1 tools, such as Ansible, rewrite a bare off as false.
	if strings.EqualFold(s, "false") {
		return ModeOff, nil
	}
	return yamlfile.Choice(ModeProxy, ModeServer, ModeOff)(s)
}

func parseLeaseTime(s string) (time.Duration, error) {
	const day = 24 * time.Hour
	text := strings.ToLower(strings.ReplaceAll(s, " ", ""))
	d, err := time.ParseDuration(text)
	if seconds, bad := strconv.ParseUint(text, 10, 32); bad == nil {
		d, err = time.Duration(seconds)*time.Second, nil
	} else if days, bad := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); bad == nil {
		d, err = time.Duration(days)*day, nil
	}
	if err != nil || d < time.Second || d > 365*day {
		return 0, fmt.Errorf("%s is not a time from 1s to 365d: write one such as 30m, 12h or 7d", yamlfile.Show(s))
	}
	return d.Truncate(time.Second), nil
}

func parseControlPlanes(s string) (int, error) {
	n, err := strconv.Atoi(s)
	if err != nil || n < 1 || n == 2 || n > 5 {
		return 0, fmt.Errorf("%s is not a size that OKD's control plane can have: use 3, or else 1, 4 or 5", yamlfile.Show(s))
	}
	return n, nil
}

func parseOff(s string) (bool, error) {
	on, err := yamlfile.Bool(s)
	return !on, err
}

func parseListen(s string) (netip.AddrPort, error) {
	text := s
	switch host, port, _ := strings.Cut(s, ":"); strings.ToLower(host) {
	case "off", "false", "no":
		if port == "" {
			return netip.AddrPort{}, nil
		}
	case "":
		text = "0.0.0.0:" + port
	case "localhost":
		text = "127.0.0.1:" + port
	}
	listen, err := netip.ParseAddrPort(text)
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("%s is not an address and a port: write both, such as 127.0.0.1:8081, or off", yamlfile.Show(s))
	}
	return listen, nil
}

// pathFrom reads a path that may be relative to the site directory.
func pathFrom(dir string) func(string) (string, error) {
	return func(s string) (string, error) {
		// A pasted secret would otherwise be shown as the name of a missing file.
		if strings.ContainsAny(s, "{\n") || strings.HasPrefix(s, "-----") {
			return "", errors.New("this is a file's contents: put them in a file, and name that file here")
		}
		if filepath.IsAbs(s) {
			return filepath.Clean(s), nil
		}
		return filepath.Abs(filepath.Join(dir, s))
	}
}

// either reads one of two words as false or true.
func either(no, yes string) func(string) (bool, error) {
	return func(s string) (bool, error) {
		word, err := yamlfile.Choice(no, yes)(s)
		return word == yes, err
	}
}

// parseSSHKey never quotes its input, which may be a private key.
func parseSSHKey(s string) (string, error) {
	if strings.Contains(s, "PRIVATE KEY") {
		return "", errors.New("this is a private key: remove it, and paste the line from its .pub file")
	}
	s = strings.ReplaceAll(s, "\t", " ")
	if strings.ContainsFunc(s, unicode.IsControl) {
		return "", errors.New("a key spans several lines: make each key one line and one list item")
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(s))
	// The library ignores the type that the line names; sshd does not.
	if err != nil || !strings.Contains(" "+s, " "+key.Type()+" ") {
		return "", errors.New("this is not an SSH public key: paste the whole line from a file such as ~/.ssh/id_ed25519.pub")
	}
	return s, nil
}

func parseDomain(s string) (string, error) {
	name := strings.TrimSuffix(strings.ToLower(s), ".")
	if len(name) > 253 || !domainName.MatchString(name+".") {
		return "", fmt.Errorf("%s is not a DNS name: use letters, digits and inner dashes, with dots between the parts", yamlfile.Show(s))
	}
	return name, nil
}
