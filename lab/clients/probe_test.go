//go:build real

package clients

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/lab"
)

// A probe listens for seconds, so these tests run all of theirs at once, each
// on a network of its own.

type neighbour func(*rig, *lab.Network)

func dhcpServer(options ...string) neighbour {
	return func(r *rig, network *lab.Network) {
		_, err := r.host(network, "198.18.0.254/24").Dnsmasq(r.ctx, netip.MustParseAddr("198.18.0.200"), netip.MustParseAddr("198.18.0.220"), options...)
		r.must(err)
	}
}

func pxeProxy(kind string) neighbour {
	return func(r *rig, network *lab.Network) {
		r.expect(r.start(r.host(network, "198.18.0.253/24"), "dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--port=0", "--leasefile-ro",
			"--dhcp-range=198.18.0.0,proxy", "--pxe-service="+kind+",Other,other").Log, "proxy on subnet")
	}
}

// boxBeside gives a box on a new network.
func (r *rig) boxBeside(neighbours ...neighbour) *lab.Host {
	network := r.newNetwork()
	for _, start := range neighbours {
		start(r, network)
	}
	return r.host(network, server+"/24")
}

func TestDoctorFindsOtherServers(t *testing.T) {
	r := newRig(t, "")
	const off, elsewhere = "dhcp: {mode: off}\n", "dhcp-boot=pxelinux.0,,198.18.0.9"
	cases := []struct {
		settings   string
		neighbours []neighbour
		running    bool
		dhcp, pxe  string
	}{
		{serverMode, nil, true, "^passed no other server", "^passed"},
		{serverMode, []neighbour{dhcpServer(elsewhere)}, true, "^failed .*another DHCP server .*: 198.18.0.254 -> stop it", "^skipped .*because of dhcp"},
		{serverMode, []neighbour{pxeProxy("x86PC")}, false, "^passed", "^failed .*198.18.0.253 offers firmware a boot menu"},
		{"", nil, true, "^failed .*no DHCP server answers on eth0", "^passed"},
		{"", []neighbour{dhcpServer()}, true, "^passed 198.18.0.254 hands out", "^passed no other"},
		{"", []neighbour{dhcpServer(), pxeProxy("BC_EFI")}, false, "^passed 198.18.0.254 hands out addresses$", "^failed .*198.18.0.253 offers firmware"},
		{"", []neighbour{dhcpServer(elsewhere)}, false, "^passed", `^failed .*198.18.0.254 offers firmware "pxelinux.0" from 198.18.0.9`},
		{off, []neighbour{dhcpServer("dhcp-boot=undionly.kpxe,," + server)}, false, "^passed", "^passed 198.18.0.254 points machines at bootd"},
		{off, []neighbour{dhcpServer()}, false, "^passed", "^warning .*no boot file"},
		{off, nil, false, "^warning .*no DHCP server answers", "^skipped .*because of dhcp"},
	}
	doctors, sites := make([]*lab.Program, len(cases)), make([]*lab.Bootd, len(cases))
	for i, c := range cases {
		box := r.boxBeside(c.neighbours...)
		var err error
		sites[i], err = box.Bootd(c.settings)
		r.must(err)
		r.must(sites[i].Write("bootd.yaml", "interface: eth0\ndiscovery: {image: kickstart}\n"+c.settings))
		if c.running {
			r.expect(r.start(box, sites[i].Command("serve")...).Log, `"message":"serving"`)
		}
		doctors[i] = r.start(box, sites[i].Command("doctor", "--json")...)
	}
	for i, c := range cases {
		t.Log("case", i)
		equal(r, "running", r.visit(doctors[i]).says("dhcp", c.dhcp).says("pxe", c.pxe).says("ports", "^passed").Running, c.running)
		if c.running {
			hosts, err := sites[i].Hosts(r.ctx)
			r.must(err)
			equal(r, "hosts that the probe made", len(hosts), 0)
		}
	}
}

func TestInitFitsTheNetwork(t *testing.T) {
	r := newRig(t, "")
	home := t.TempDir()
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA me: #1"
	r.must(os.Mkdir(home+"/.ssh", 0o700))
	r.must(os.WriteFile(home+"/.ssh/id_ed25519.pub", []byte(key+"\n"), 0o644))
	router := []neighbour{dhcpServer("dhcp-option=3,198.18.0.250", "dhcp-option=6,198.18.0.53,198.18.0.54")}
	cases := []struct {
		// typed is what the operator types at a terminal. Without it there is none.
		flags, typed string
		neighbours   []neighbour
		says, writes string
	}{
		{"--interface eth0", "", router, "198.18.0.254 hands out addresses", "eth0 proxy 198.18.0.250 [198.18.0.53 198.18.0.54] - []"},
		{"--interface eth0 --no-probe", "", router, "eth0 +198.18.0.1/24 +up +has the default route", "eth0 proxy 198.18.0.249 [] - []"},
		{"", "", router, "(?s)idle +- +down.*Set `interface`", " proxy invalid IP [] - []"},
		{"--interface eth0 --dhcp server", "", router, "198.18.0.254 answers on eth0, and two would fight", ""},
		{"--interface eth0", "", []neighbour{pxeProxy("x86PC")}, "(?s)198.18.0.253 already tells.*hands out no addresses.*198.18.0.100-198.18.0.199", "eth0 proxy 198.18.0.249 [] - []"},
		{"--interface eth0 --dhcp server", "", nil, "(?s)will hand out.*bootd doctor --dir.*bootd serve --dir.*http://127.0.0.1:8081/", "eth0 server 198.18.0.249 [] 198.18.0.100-198.18.0.199 []"},
		{"", "\n9\n1\ny\nyes\nn\n", nil, "(?s)Which one.*Which one.*Which one.*Shall bootd.*outlive this box", "eth0 server 198.18.0.249 [] 198.18.0.100-198.18.0.199 [" + key + "]"},
		{"", "eth0\n\n\ny\nokd.example.com\n198.18.0.5\n198.18.0.6\n198.18.0.53\n198.18.0.123\n", nil, "api.okd.example.com = 198.18.0.5", "eth0 proxy 198.18.0.249 [198.18.0.53] - []"},
		{"", "eth0\n\n\n\n", nil, "hands out no addresses", "eth0 proxy 198.18.0.249 [] - []"},
		{"", "\n", nil, "no answer, so nothing was written", ""},
	}
	programs, dirs := make([]*lab.Program, len(cases)), make([]string, len(cases))
	for i, c := range cases {
		box := r.boxBeside(c.neighbours...)
		r.ip(box, "route add default via 198.18.0.249")
		r.ip(box, "link add idle type bridge")
		dirs[i] = filepath.Join(t.TempDir(), "site")
		command := fmt.Sprintf("env -u SUDO_USER HOME=%s %s init --dir %s %s", home, r.bootd.Command()[0], dirs[i], c.flags)
		if c.typed != "" {
			command = fmt.Sprintf("printf '%s\\004' | script --quiet --return --command '%s' /dev/null", c.typed, command)
		}
		programs[i] = r.start(box, "sh", "-c", command)
	}
	for i, c := range cases {
		status, lines := r.wait(programs[i])
		output := strings.Join(lines, "\n")
		matches(r, "init "+c.flags, output, c.says)
		_, missing := os.Stat(filepath.Join(dirs[i], config.FileName))
		equal(r, "success", status == 0, c.writes != "")
		equal(r, "a file", missing == nil, c.writes != "")
		if c.writes == "" {
			continue
		}
		equal(r, "a probe", strings.Contains(output, "Looking for"), c.flags+c.typed != "" && !strings.Contains(c.flags, "--no-probe"))
		r.run(r.box, r.bootd.Command()[0], "check", "--dir", dirs[i])
		cfg, err := config.Load(dirs[i])
		r.must(err)
		r.must(cfg.Resolve([]netip.Prefix{netip.MustParsePrefix(server + "/24")}))
		pool := strings.ReplaceAll(cfg.DHCP.Range.String(), "invalid IP", "")
		equal(r, "the settings", fmt.Sprintf("%s %s %s %s %s %s", cfg.Interface, cfg.DHCP.Mode, cfg.Network.Gateway, cfg.Network.DNS, pool, cfg.SSHKeys), c.writes)
	}
}
