//go:build real

package clients

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/loader"
	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/bmc"
)

const everyPort = `UDP 67 \(DHCP\), UDP 4011 \(PXE\), UDP 69 \(TFTP\), TCP 8080 \(HTTP\)`

// fetches tells whether the kernel agrees with doctor about the boot port.
func (r *rig) fetches(host *lab.Host) bool {
	_, err := host.Run(r.ctx, "curl", "--disable", "--fail", "--noproxy", "*", "--max-time", "0.4", "http://"+server+":8080/healthz")
	return err == nil
}

func TestDoctorOnFirewallRules(t *testing.T) {
	r := newHealthyRig(t, serverMode)
	r.serve()
	client := r.host(r.network, "198.18.0.50/24")
	nft := func(chains string) string { return "nft 'table inet fw {\n" + chains + "\n}'" }
	input := func(policy, rules string) string {
		return "chain in {\ntype filter hook input priority 0; policy " + policy + "\n" + rules + "\n}\n"
	}
	for _, c := range []struct {
		rules, want string
		blocksHTTP  bool
	}{
		{nft(input("drop", "ct state vmap { established: accept, invalid: drop }\niif lo accept\ntcp dport 22 accept")), "^failed .*nftables chain inet fw in drops " + everyPort + " ->", true},
		{nft(input("drop", "udp dport 67-69 accept\nct state new accept")), "^failed .*drops TFTP's acknowledgements, discovery agents' replies ->", true},
		{nft("set boot { type inet_service; elements = { 69, 4011 }; }\nchain lan {\nudp dport @boot reject\n}\n" + input("accept", `iifname "eth*" jump lan`)), `^failed .*drops UDP 4011 \(PXE\), UDP 69 \(TFTP\) ->`, false},
		{nft(input("drop", "ip saddr 198.18.0.0/24 accept")), `^failed .*drops UDP 67 \(DHCP\) ->`, false},
		{nft(input("accept", "ip saddr 198.18.0.48/28 tcp dport 8080 drop")), `^warning .*may drop TCP 8080 \(HTTP\)`, true},
		{nft(input("accept", "iifname != eth0 drop\nip6 saddr ::/0 drop\nip saddr 198.51.100.0/24 drop\nlog")), "^passed .*rules pass", false},
		{nft("flags dormant\n" + input("drop", "")), "^passed", false},
		{nft("chain out {\ntype filter hook output priority 0; policy drop\nct state established accept\n}"), "^failed .*drops bootd's replies, TFTP's data, connections to discovery agents ->", false},
		{"nft 'table ip filter {\n" + input("accept", "tcp dport 8080 drop") + "}'", "^failed .*nftables chain ip filter in drops TCP 8080", true},
		{`iptables-nft -N mine; iptables-nft -A mine -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT
iptables-nft -A mine -p udp -m multiport --dports 67:69,4011 -m comment --comment "-j DROP" -j ACCEPT
iptables-nft -A INPUT ! -i lo -j mine; iptables-nft -A INPUT -j REJECT`, `^failed .*iptables-nft chain INPUT of table filter drops TCP 8080 \(HTTP\) ->`, true},
		{"iptables-legacy -t raw -A PREROUTING -i eth+ -p tcp --dport 8080 -j DROP", "^failed .*iptables-legacy chain PREROUTING of table raw drops TCP 8080", true},
	} {
		r.sh(nil, "nft flush ruleset\n"+c.rules)
		v := r.doctor().says("firewall", c.want)
		if c.blocksHTTP {
			equal(r, "a fetch under "+c.rules, r.fetches(client), false)
		}
		if !strings.HasPrefix(c.want, "^passed") {
			v.cure("firewall")
			r.doctor().healthy()
		}
		r.eventually("a fetch under "+c.rules, func() bool { return r.fetches(client) })
		r.atftp(client, loader.BIOS)
	}

	r.sh(nil, nft(input("accept", "")))
	r.doctor(r.private(`mount --bind /dev/null "$(command -v nft)"`)...).says("firewall", "^warning .*cannot be read.*install that program")
}

// withPackages is like private, and lays Debian packages over /usr and /etc there.
func (r *rig) withPackages(packages, script string) []string {
	r.Helper()
	var trees []string
	for name := range strings.FieldsSeq(packages) {
		path, err := bmc.Program(r.ctx, name, "usr")
		r.must(err)
		trees = append(trees, filepath.Dir(path))
	}
	return r.private(`mkdir /run/usr /run/lock; layers=/run/usr:/usr
for tree; do
	layers=$tree/usr:$layers
	[ ! -d "$tree/lib" ] || cp -r "$tree/lib" /run/usr
	[ ! -d "$tree/etc" ] || cp -r "$tree/etc" /
done
mount -t overlay usr -o "lowerdir=$layers" /usr; mount -t tmpfs log /var/log
`+script, trees...)
}

// opensUp follows doctor's advice, and then boots as far as the loader.
func (r *rig) opensUp(inside []string, pattern string) {
	r.Helper()
	r.serve()
	client := r.machine(r.network, reservedMAC)
	r.doctor().fails("firewall", pattern).cure("firewall", inside...)
	r.doctor().healthy()
	address, _ := startUdhcpc(r, client).lease()
	equal(r, "the lease", address, reservedIP)
	r.atftp(client, loader.BIOS)
	r.eventually("a fetch", func() bool { return r.fetches(client) })
}

func TestDoctorOnUFW(t *testing.T) {
	r := newHealthyRig(t, serverMode)
	inside := r.withPackages("ufw", `cp /usr/share/ufw/iptables/*.rules /usr/share/ufw/ufw.conf /etc/ufw
sed -i '/^IPT_SYSCTL/d; s/^IPV6=.*/IPV6=no/; /^DEFAULT_OUTPUT/s/ACCEPT/DROP/' /etc/default/ufw
ufw --force enable`)
	r.opensUp(inside, `ufw drops UDP 67 .*TCP 8080 .*ufw prepend allow in on eth0 .*ufw drops bootd's replies, TFTP's data.*ufw prepend allow out on eth0`)
}

func TestDoctorOnFirewalld(t *testing.T) {
	r := newHealthyRig(t, serverMode)
	inside := r.withPackages("firewalld python3-firewall python3-nftables python3-dbus python3-gi gir1.2-glib-2.0 libgirepository-1.0-1 dbus-daemon libdbus-1-3 libapparmor1",
		`mkdir /run/dbus; sed -i 's/^DefaultZone=.*/DefaultZone=internal/; s/^CleanupModulesOnExit=.*/CleanupModulesOnExit=no/' /etc/firewalld/firewalld.conf`)
	bus := r.file(`<busconfig><listen>unix:path=/run/dbus/system_bus_socket</listen><policy context="default">
<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`)
	r.expect(r.start(r.box, append(slices.Clone(inside), "dbus-daemon", "--config-file="+bus, "--nofork", "--print-address")...).Log, "^unix:")
	r.start(r.box, append(slices.Clone(inside), "firewalld", "--nofork", "--nopid")...)
	r.eventually("firewalld", func() bool {
		_, err := r.box.Run(r.ctx, append(slices.Clone(inside), "firewall-cmd", "--state")...)
		return err == nil
	})
	r.opensUp(inside, "firewalld's zone internal drops "+everyPort+" -> run `firewall-cmd --permanent --zone=internal ")
}
