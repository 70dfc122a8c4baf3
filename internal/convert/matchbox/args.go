package matchbox

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// kernelArgs are the words of a kernel command line.
type kernelArgs []string

// splitArgs allows for several words in one entry, as Matchbox only joins them.
func splitArgs(entries []string) kernelArgs { return strings.Fields(strings.Join(entries, " ")) }

func (a kernelArgs) all(keys ...string) (values []string) {
	for _, arg := range a {
		if key, value, _ := strings.Cut(arg, "="); slices.Contains(keys, key) {
			values = append(values, value)
		}
	}
	return values
}

func (a kernelArgs) last(keys ...string) string {
	values := append([]string{""}, a.all(keys...)...)
	return values[len(values)-1]
}

// understood are the arguments that are carried over, or that bootd has its own of.
var understood = []string{
	"ip", "bond", "vlan", "nameserver", "hostname", "coreos.inst.install_dev",
	"initrd", "rd.neednet", "BOOTIF", "coreos.live.rootfs_url", "ignition.firstboot", "ignition.platform.id", "ignition.config.url",
	"coreos.inst", "coreos.inst.ignition_url", "coreos.inst.image_url", "coreos.inst.insecure", "coreos.inst.skip_media_check",
}

// unknown leaves out the values, which may be secret.
func (a kernelArgs) unknown() []string {
	var keys []string
	for _, arg := range a {
		if key, _, _ := strings.Cut(arg, "="); !slices.Contains(understood, key) && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// network is what dracut.cmdline(7) makes of ip=, bond= and vlan=.
type network struct {
	ip, gateway netip.Addr
	dns         []netip.Addr
	hostname    string
	// These are YAML.
	mtu, vlan, bond string
	// dropped names what has no place in a profile.
	dropped []string
}

var (
	digits = regexp.MustCompile(`^\d+$`)
	vlanID = regexp.MustCompile(`^(?:vlan|[^:]+\.)0*(\d+):`)
)

func (a kernelArgs) network() (n network) {
	n.hostname = a.last("hostname")
	for _, value := range a.all("ip") {
		n.readIP(value)
	}
	for _, value := range a.all("nameserver") {
		n.addDNS(value)
	}
	for i, value := range a.all("bond") {
		if i > 0 {
			n.dropped = append(n.dropped, "a second bond=")
			break
		}
		n.readBond(value)
	}
	for _, value := range a.all("vlan") {
		if id := vlanID.FindStringSubmatch(value); id != nil && n.vlan == "" {
			n.vlan = id[1]
		} else {
			n.dropped = append(n.dropped, "vlan="+value)
		}
	}
	return n
}

// fieldsOf splits at colons, and gives at least count fields.
func fieldsOf(value string, count int) []string {
	return append(strings.Split(value, ":"), make([]string, count)...)
}

// readIP takes METHOD, NIC:METHOD[:MTU], and
// IP:PEER:GATEWAY:MASK:HOSTNAME:NIC:METHOD[:MTU or :DNS1[:DNS2]].
func (n *network) readIP(value string) {
	fields := fieldsOf(value, 9)
	automatic := func(method string) bool { return slices.Contains([]string{"dhcp", "on", "any", "off", "none"}, method) }
	ip, err := netip.ParseAddr(fields[0])
	switch {
	case automatic(value):
		return
	case err != nil && automatic(fields[1]):
		n.mtu = cmp.Or(fields[2], n.mtu)
		return
	case err == nil && !n.ip.IsValid():
		n.ip = ip
		n.gateway, _ = netip.ParseAddr(fields[2])
	case fields[0] != "" || !automatic(fields[6]):
		n.dropped = append(n.dropped, "ip="+value)
		return
	}
	n.hostname = cmp.Or(fields[4], n.hostname)
	if digits.MatchString(fields[7]) {
		n.mtu = fields[7]
	} else {
		n.addDNS(fields[7])
		n.addDNS(fields[8])
	}
}

func (n *network) addDNS(text string) {
	if server, err := netip.ParseAddr(text); err == nil && server.Is4() {
		n.dns = append(n.dns, server)
	} else if text != "" {
		n.dropped = append(n.dropped, "nameserver="+text)
	}
}

// readBond takes NAME[:MEMBERS[:OPTIONS[:MTU]]], with dracut's defaults.
func (n *network) readBond(value string) {
	fields := fieldsOf(value, 4)
	var members, options []string
	for member := range strings.SplitSeq(cmp.Or(fields[1], "eth0,eth1"), ",") {
		members = append(members, yamlfile.Quote(member))
	}
	mode := "balance-rr"
	for option := range strings.SplitSeq(fields[2], ",") {
		if key, setting, _ := strings.Cut(option, "="); key == "mode" {
			mode = setting
		} else if key != "" {
			options = append(options, yamlfile.Quote(key)+": "+yamlfile.Quote(setting))
		}
	}
	n.bond = fmt.Sprintf("{members: [%s], mode: %s, options: {%s}}", strings.Join(members, ", "), yamlfile.Quote(mode), strings.Join(options, ", "))
	n.mtu = cmp.Or(n.mtu, fields[3])
}

// yaml gives the value of a profile's network key, or "".
func (n network) yaml() (text string) {
	if n.mtu != "" && !digits.MatchString(n.mtu) {
		n.mtu = yamlfile.Quote(n.mtu)
	}
	for _, entry := range [][2]string{{"vlan", n.vlan}, {"mtu", n.mtu}, {"bond", n.bond}} {
		if entry[1] != "" {
			text += "\n  " + entry[0] + ": " + entry[1]
		}
	}
	return text
}
