//go:build real

package clients

import (
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/internal/doctor"
	"github.com/bootd/bootd/internal/services/sntp"
	"github.com/bootd/bootd/lab"
)

// A visit is what doctor said.
type visit struct {
	*rig
	doctor.Report
}

// newHealthyRig has a site in which doctor finds no fault.
func newHealthyRig(t *testing.T, settings string) *rig {
	r := newRig(t, settings)
	for kind, names := range map[string]string{
		"scos": "scos-1-live-kernel.x86_64 scos-1-live-initramfs.x86_64.img scos-1-live-rootfs.x86_64.img", "centos": "vmlinuz initrd.img install.img",
	} {
		dir := t.TempDir()
		r.sh(nil, `cd "$1"; for name in $2; do echo $name >$name; done`, dir, names)
		r.run(r.box, r.bootd.Command("assets", "import", kind, dir)...)
	}
	return r
}

// sh runs a script on the box, under a wrapper.
func (r *rig) sh(wrapper []string, script string, args ...string) string {
	r.Helper()
	return r.run(r.box, slices.Concat(wrapper, []string{"sh", "-ec", script, "sh"}, args)...)
}

// private runs a script in a mount namespace that ends with the test, and gives
// the wrapper that enters it. /run is empty there, and /etc can be changed.
func (r *rig) private(script string, args ...string) []string {
	r.Helper()
	const first = `mount -t tmpfs run /run; mkdir /run/upper /run/work
mount -t overlay etc -o lowerdir=/etc,upperdir=/run/upper,workdir=/run/work /etc
`
	holder := r.start(r.box, append([]string{"unshare", "--mount", "--propagation", "private", "sh", "-ec", first + script + "\necho ready; exec sleep infinity", "sh"}, args...)...)
	r.expect(holder.Log, "^ready")
	return []string{"nsenter", fmt.Sprintf("--mount=/proc/%d/ns/mnt", holder.Pid)}
}

// doctor sends no probe, which takes seconds.
func (r *rig) doctor(wrapper ...string) visit {
	r.Helper()
	return r.visit(r.start(r.box, slices.Concat(wrapper, r.bootd.Command("doctor", "--json", "--no-probe"))...))
}

func (r *rig) visit(program *lab.Program) visit {
	r.Helper()
	status, lines := r.wait(program)
	v := visit{rig: r}
	if err := json.Unmarshal([]byte(strings.Join(lines, "\n")), &v.Report); err != nil {
		r.Fatalf("%v: %s", err, lines)
	}
	equal(r, "an exit status of 0", status == 0, v.OK)
	return v
}

func (v visit) line(name string) string {
	i := slices.IndexFunc(v.Checks, func(c doctor.Check) bool { return c.Name == name })
	text := fmt.Sprintf("%s %s", v.Checks[i].State, v.Checks[i].Detail)
	for _, f := range v.Checks[i].Findings {
		text += " | " + f.Cause + " -> " + f.Cure
	}
	return text
}

func (v visit) says(check, pattern string) visit {
	v.Helper()
	matches(v.rig, check, v.line(check), pattern)
	return v
}

// fails wants one check to be the only one that failed.
func (v visit) fails(check, pattern string) visit {
	v.Helper()
	for _, c := range v.Checks {
		equal(v.rig, "the failure of "+c.Name+" ("+v.line(c.Name)+")", c.State == doctor.Failed, c.Name == check)
	}
	return v.says(check, pattern)
}

func (v visit) healthy() visit {
	v.Helper()
	for _, c := range v.Checks {
		// How much room this machine has is not the test's doing.
		if c.Name != "space" && len(c.Findings) > 0 {
			v.Fatalf("%s: %s", c.Name, v.line(c.Name))
		}
	}
	equal(v.rig, "ok", v.OK, true)
	return v
}

// cure runs the commands that a check gave.
func (v visit) cure(check string, wrapper ...string) {
	v.Helper()
	commands := regexp.MustCompile("run `([^`]+)`").FindAllStringSubmatch(v.line(check), -1)
	equal(v.rig, "a command in "+v.line(check), len(commands) > 0, true)
	for _, command := range commands {
		v.sh(wrapper, command[1])
	}
}

func (r *rig) stop(program *lab.Program) {
	r.must(program.Kill())
	r.wait(program)
}

func TestDoctorOnTheInterface(t *testing.T) {
	r := newHealthyRig(t, serverMode)
	listing := func() string { return r.sh(nil, `find "$1" -printf '%p %s %T@\n'`, r.bootd.Dir) }
	before := listing()
	r.doctor().healthy()
	equal(r, "the site after doctor", listing(), before)

	with := func(name string) visit {
		return r.visit(r.start(r.box, r.bootd.Command("doctor", "--json", "--no-probe", "--interface", name)...))
	}
	with("eth7").fails("interface", `no interface "eth7".*this box has lo.*, eth0`).says("ports", "^skipped .*because of interface").says("dhcp", "because of interface")
	r.ip(r.box, "link add eth7 type veth peer name far")
	with("eth7").fails("interface", "eth7 is down").cure("interface")
	with("eth7").fails("interface", "eth7 has no carrier")
	r.ip(r.box, "link set far up")
	r.eventually("the carrier", func() bool { return strings.HasPrefix(with("eth7").line("interface"), "passed") })
	with("eth7").fails("address", "has no IPv4 address -> give it one").says("firewall", "because of address")
	r.ip(r.box, "address add 198.51.100.1/24 dev eth7")
	with("eth7").fails("address", "dhcp.range: .* is outside 198.51.100.0/24")
	r.ip(r.box, "address add 198.18.0.7/24 dev eth7")
	with("eth7").healthy()
}

func TestDoctorNamesWhoHasAPort(t *testing.T) {
	r := newHealthyRig(t, serverMode+"network: {forwarders: 198.18.0.53}\n"+cluster+"}\n")
	r.nameServer(r.host(r.network, "198.18.0.53/24"))
	dnsmasq := func(options string) *lab.Program {
		program := r.start(r.box, strings.Fields("dnsmasq --no-daemon --conf-file=/dev/null --leasefile-ro --no-resolv --no-hosts "+options)...)
		r.expect(program.Log, "started")
		return program
	}
	holder := dnsmasq("--dhcp-range=198.18.0.200,198.18.0.220 --enable-tftp --tftp-root=" + t.TempDir())
	r.doctor().fails("ports", fmt.Sprintf(`dnsmasq \(pid %d\) has UDP 67 \(DHCP\), UDP 69 \(TFTP\), UDP 53 \(DNS\), TCP 53 \(DNS\) -> stop it$`, holder.Pid))
	r.stop(holder)
	for port, cure := range map[string]string{"8080": "http.port", "8081": "admin.listen", "443": "cluster.ingress_address"} {
		holder = r.start(r.box, busyboxPath, "httpd", "-f", "-h", t.TempDir(), "-p", port)
		r.eventually("httpd", func() bool { return r.run(r.box, "ss", "-Htln") != "" })
		r.doctor().fails("ports", fmt.Sprintf(`busybox \(pid %d\) has TCP %s .*stop it, or .*%s`, holder.Pid, port, cure))
		r.stop(holder)
	}

	// As libvirt's does, this one keeps to another interface.
	r.must(r.box.Connect(r.newNetwork(), netip.MustParsePrefix("198.51.100.1/24")))
	dnsmasq("--interface=eth1 --except-interface=lo --bind-interfaces --dhcp-range=198.51.100.200,198.51.100.220")
	r.doctor().healthy().says("ports", "free: 67/udp")
	r.serve()
	var listening []string
	r.eventually("the dashboard", func() bool { return strings.Contains(r.run(r.box, "ss", "-Htln"), ":8081") })
	for _, socket := range regexp.MustCompile(`(?m)^(udp|tcp) +(?:UNCONN|LISTEN) +\d+ +\d+ +\S+:(\d+) .*"bootd"`).FindAllStringSubmatch(r.run(r.box, "ss", "-Htulpn"), -1) {
		listening = append(listening, socket[2]+"/"+socket[1])
	}
	checked := strings.Fields(strings.TrimPrefix(r.doctor().healthy().line("ports"), "passed bootd listens on"))
	slices.Sort(checked)
	slices.Sort(listening)
	equal(r, "the ports that doctor checks", fmt.Sprint(checked), fmt.Sprint(listening))

	r.must(r.bootd.Write("bootd.yaml", "interface: eth0\nhttp: {port: 8088}\n"))
	r.doctor().says("ports", `^warning .*does not listen on TCP 8088 \(HTTP\) -> restart it`)
}

var nobody = []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}

func TestDoctorOnRights(t *testing.T) {
	r := newHealthyRig(t, serverMode)
	r.doctor(only(",+net_raw,+net_admin")...).fails("capabilities", "lacks cap_net_bind_service, to open UDP 67")
	r.doctor(only(",+net_bind_service,+net_admin")...).fails("capabilities", "lacks cap_net_raw")

	// Another user, with a copy of the binary.
	home := filepath.Dir(r.bootd.Dir)
	r.sh(nil, `chmod 755 "$1"; cp "$2" "$1/bootd"; chown -R 65534 "$3"`, home, r.bootd.Command()[0], r.bootd.Dir)
	asNobody := func(args ...string) *lab.Program {
		return r.start(r.box, slices.Concat(nobody, []string{home + "/bootd", "--dir", r.bootd.Dir}, args)...)
	}
	own := func() visit { return r.visit(asNobody("doctor", "--json", "--no-probe")) }
	own().fails("capabilities", "as user nobody, lacks cap_net_bind_service.*cap_net_raw").cure("capabilities")
	equal(r, "ok", own().says("capabilities", "^passed").says("firewall", "^warning .*cannot be read.*as root").OK, true)

	// openshift-install, run as root.
	r.sh(nil, `cd "$1"; chown 0:0 cluster/worker.ign; chmod 640 cluster/worker.ign; install -d state; install -m 600 /dev/null cluster/.openshift_install.log`, r.bootd.Dir)
	for _, v := range []visit{own(), r.doctor()} {
		v.fails("files", "nobody cannot read cluster/worker.ign -> .*nobody cannot write state ->").says("ignition", "because of files")
	}
	r.doctor().cure("files")
	r.doctor().healthy()

	r.expect(asNobody("serve").Log, `"message":"serving"`)
	r.doctor().healthy().says("capabilities", `the running bootd \(pid \d+\), as user nobody`)
	own().says("ports", "^passed bootd listens")
}

func TestDoctorAndInitKnowThePackagedService(t *testing.T) {
	r := newHealthyRig(t, serverMode)
	unit, err := filepath.Abs("../../packaging/bootd.service")
	r.must(err)
	inside := r.private(`mount -t tmpfs lib /var/lib; install -D "$1" /run/systemd/system/bootd.service
sed -i /^bootd:/d /etc/passwd; mkdir /var/lib/bootd /run/modules; touch /run/modules/modules.builtin`, unit)
	bootd := func(args ...string) []string {
		return slices.Concat(inside, []string{"env", "--unset=BOOTD_DIR", r.bootd.Command()[0]}, args)
	}
	matches(r, "init", r.run(r.box, bootd("init", "--interface", "eth0", "--no-probe", "--dhcp", "server")...), `sudo bootd doctor  .*\n.*sudo systemctl enable --now bootd`)
	ask := func() visit { return r.visit(r.start(r.box, bootd("doctor", "--json", "--no-probe")...)) }
	ask().fails("capabilities", "the user bootd, who does not exist")

	kernel := make([]byte, 0x400)
	copy(kernel[0x202:], "HdrS")
	kernel[0x236] = 1
	r.sh(inside, `echo bootd:x:64999:64999::/:/bin/false >>/etc/passwd; install -m 600 "$1" /run/vmlinuz
echo 'discovery: {kernel: /run/vmlinuz, modules: /run/modules}' >>/var/lib/bootd/bootd.yaml`, r.file(string(kernel)))
	ask().fails("files", "bootd cannot read /var/lib/bootd").cure("files", inside...)
	ask().fails("discovery", `as the user bootd, bootd cannot read the kernel /run/vmlinuz \(.*permission denied\)`)
	r.sh(inside, "chmod 644 /run/vmlinuz")
	equal(r, "ok on a fresh site", ask().says("capabilities", "bootd.service, as user bootd").says("images", "^next").says("ignition", "^next").OK, true)

	r.sh(inside, `mkdir -p /etc/systemd/system/bootd.service.d; printf '[Service]\nAmbientCapabilities=\nAmbientCapabilities=CAP_NET_RAW\n' >/etc/systemd/system/bootd.service.d/override.conf`)
	ask().fails("capabilities", "bootd.service, as user bootd, lacks cap_net_bind_service, to open UDP 67 .DHCP. -> run `systemctl edit")
}

func TestDoctorOnSpace(t *testing.T) {
	r := newHealthyRig(t, serverMode)
	disk := r.smallDisk()
	disk.fill()
	r.doctor(disk.inside...).fails("space", "0 MB free in .*/state is too little to record leases")
	state := filepath.Join(r.bootd.Dir, "state")
	r.sh(disk.inside, `mount -o remount,size=64m "$1"`, state)
	r.doctor(disk.inside...).healthy()
	r.sh(disk.inside, `mount -o remount,nr_inodes=2 "$1"`, state)
	r.doctor(disk.inside...).fails("space", "no free inode")
	r.sh(disk.inside, `mount -o remount,ro,nr_inodes=100 "$1"`, state)
	r.doctor(disk.inside...).fails("files", "a read-only filesystem holds state")
}

func TestDoctorOnDNSAndTheBalancer(t *testing.T) {
	r := newHealthyRig(t, serverMode+"network: {forwarders: 198.18.0.2}\n"+cluster+"}\n")
	infra := r.host(r.network, "198.18.0.2/24")
	r.doctor().fails("dns", "no answer comes from 198.18.0.2, to which bootd forwards")
	records := []string{"--host-record=api.okd.example.com,198.18.0.2", "--address=/apps.okd.example.com/198.18.0.1"}
	incomplete := r.nameServer(infra, records...)
	r.doctor().healthy()

	r.must(r.bootd.Write("bootd.yaml", "interface: eth0\nnetwork: {gateway: 198.18.0.254, dns: 198.18.0.2}\n"+cluster+", api_address: 198.18.0.2}\n"))
	r.doctor().fails("dns", "198.18.0.2 lacks A api-int.okd.example.com = 198.18.0.2 -> add those records").says("balancer", "because of dns")
	r.stop(incomplete)
	r.doctor().fails("dns", "no answer comes from the DNS server 198.18.0.2")
	r.nameServer(infra, append(records, "--host-record=api-int.okd.example.com,198.18.0.2")...)
	r.doctor().fails("balancer", "nothing answers at 198.18.0.2:6443, 198.18.0.2:22623")
	for _, port := range []uint16{6443, 22623} {
		l, err := infra.ListenTCP(port)
		r.must(err)
		defer l.Close()
	}
	r.doctor().healthy()
}

func TestDoctorOnTheClock(t *testing.T) {
	r := newHealthyRig(t, "network: {gateway: 198.18.0.254, ntp: 198.18.0.123}\n")
	host := r.host(r.network, "198.18.0.123/24")
	r.doctor().says("clock", "^warning .*198.18.0.123 gives no time")
	withServer := func(ahead time.Duration) visit {
		var socket net.PacketConn
		r.must(host.Within(func() (err error) { socket, err = net.ListenPacket("udp4", ":123"); return err }))
		done := make(chan error)
		go func() { done <- sntp.Serve(r.ctx, socket, func() time.Time { return time.Now().Add(ahead) }) }()
		defer func() { socket.Close(); <-done }()
		return r.doctor()
	}
	withServer(3*time.Hour).fails("clock", `is (3h0m0s|2h59m\d+s) behind the time server 198.18.0.123`).says("ignition", "because of clock")
	withServer(0).healthy().says("clock", "as 198.18.0.123 says too")
}
