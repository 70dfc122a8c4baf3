//go:build real

package clients

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/convert/export"
	"github.com/bootd/bootd/internal/loader"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/bmc"
)

const (
	exportedSite = `network: {gateway: 198.18.0.254, dns: [198.18.0.53]}
cluster: {name: okd, base_domain: example.com, apps_domain: apps.example.org, api_address: 198.18.0.2, ingress_address: 198.18.0.2}
dhcp:
  subnets: [{cidr: 198.51.100.0/24, gateway: 198.51.100.1}]
  mode: `
	firstNIC  = "52:54:00:aa:bb:02"
	secondNIC = "52:54:00:aa:bb:12"
	signedMAC = "52:54:00:aa:bb:03"
	farMAC    = "52:54:00:aa:bb:04"
)

// newExportRig has hosts whose names, NICs, firmware and networks each need something of their own.
func newExportRig(t *testing.T) *rig {
	r := newRig(t, exportedSite+"off\n")
	for file, text := range map[string]string{
		"cp0":          "mac: [" + firstNIC + ", " + secondNIC + "]\nrole: control-plane\nhostname: cp0.example.net\nip: 198.18.0.100\n",
		"signed":       "mac: " + signedMAC + "\nrole: bootstrap\nhostname: ignore\nip: 198.18.0.13\nsecure_boot: true\n",
		"far":          "mac: " + farMAC + "\nrole: worker\nhostname: 12h\nip: 198.51.100.14\ngroup: gpu-a\n",
		"groups/gpu-a": "labels: {rack: \"007\"}\nloader: snponly.efi\n",
	} {
		r.must(r.bootd.Write("profiles/"+file+".yaml", text))
	}
	own, _ := loader.File(loader.EFIAMD64)
	r.must(r.bootd.Write("assets/loaders/snponly.efi", string(own)))
	r.serve()
	return r
}

func (r *rig) export(arguments string) string {
	r.Helper()
	path := filepath.Join(r.TempDir(), "exported")
	r.run(r.box, slices.Concat([]string{"sh", "-c", `"$@" > "$0"`, path}, r.bootd.Command(strings.Fields("export "+arguments)...))...)
	return path
}

func (r *rig) unpacked(debianPackage, path string) string {
	r.Helper()
	path, err := bmc.Program(r.ctx, debianPackage, path)
	r.must(err)
	return path
}

// judges wants a checker to accept a file, and to reject it once good is replaced
// by bad. {} in the command stands for the file.
func (r *rig) judges(path, good, bad string, command ...string) {
	r.Helper()
	r.run(r.box, withFile(command, path)...)
	data, err := os.ReadFile(path)
	r.must(err)
	broken := filepath.Join(r.TempDir(), filepath.Base(path))
	r.must(os.WriteFile(broken, []byte(strings.Replace(string(data), good, bad, 1)), 0o644))
	if status, lines := r.wait(r.start(r.box, withFile(command, broken)...)); status == 0 {
		r.Errorf("%s takes a file with %q for %q: %s", command, bad, good, lines)
	}
}

func withFile(command []string, path string) (filled []string) {
	for _, word := range command {
		filled = append(filled, strings.ReplaceAll(word, "{}", path))
	}
	return filled
}

func (r *rig) dhcpServer(format string) (check, serve []string, ready string) {
	switch format {
	case "kea":
		state, libraries := r.TempDir(), filepath.Dir(r.unpacked("kea-common", "usr/lib/x86_64-linux-gnu/kea"))
		kea := []string{"env", "LD_LIBRARY_PATH=" + libraries, "KEA_PIDFILE_DIR=" + state, "KEA_LOCKFILE_DIR=" + state, r.unpacked("kea-dhcp4-server", "usr/sbin/kea-dhcp4")}
		// The leases stay in memory, and out of this machine's /var/lib.
		inMemory := `sed 's/"Dhcp4": {/& "lease-database": {"type": "memfile", "persist": false},/' {} > {}.run; exec "$@" -c {}.run`
		return slices.Concat(kea, []string{"-t", "{}"}), slices.Concat([]string{"sh", "-c", inMemory, "sh"}, kea), "DHCP4_STARTED"
	case "dhcpd":
		dhcpd := r.unpacked("isc-dhcp-server", "usr/sbin/dhcpd")
		return []string{dhcpd, "-t", "-cf", "{}"}, []string{dhcpd, "-d", "--no-pid", "-lf", r.file(""), "-cf", "{}", "eth0"}, "starting service"
	}
	return []string{"dnsmasq", "--test", "--conf-file={}"},
		strings.Fields("dnsmasq --no-daemon --port=0 --no-ping --leasefile-ro --conf-file={}"), "started"
}

// Each server runs beside bootd, and must tell clients what bootd would.
func TestExportedDHCPConfigsServeEveryFirmware(t *testing.T) {
	const (
		tells = `#!/bin/sh
[ "$1" != bound ] || echo "got $ip/$mask $router $dns $ntpsrv $domain name=$hostname file=${boot_file:-$bootfile} from=$siaddr class=$vendor."
`
		near   = "/24 198.18.0.254 198.18.0.53 198.18.0.1 okd.example.com "
		w0     = reservedIP + near + "name=w0 "
		signed = "198.18.0.13" + near + "name=ignore "
		from   = " from=" + server + " class=."
		script = "file=http://" + server + ":8080/boot.ipxe" + from
		byHTTP = "file=http://" + server + ":8080/ipxe/%s from=" + server + " class=HTTPClient."
	)
	pxe := func(arch int) string { return fmt.Sprintf("-V PXEClient:Arch:%05d:UNDI:003016 -x 0x5d:%04[1]x", arch) }
	user := func(class string) string { return " -x 0x4d:" + hex.EncodeToString([]byte(class)) }
	type exchange struct{ mac, options, want string }
	cases := []exchange{
		{reservedMAC, "", w0 + "file= "},
		{reservedMAC, pxe(0), w0 + "file=undionly.kpxe" + from},
		{reservedMAC, pxe(7) + " -x 0x3d:ff01020304", w0 + "file=ipxe.efi" + from},
		{reservedMAC, pxe(9), w0 + "file=ipxe.efi" + from},
		{reservedMAC, pxe(11), w0 + "file=snp.efi" + from},
		{reservedMAC, pxe(6), w0 + "file= "},
		{reservedMAC, "-V HTTPClient:Arch:00016 -x 0x5d:0010", w0 + fmt.Sprintf(byHTTP, "ipxe.efi")},
		{reservedMAC, "-V HTTPClient:Arch:00019 -x 0x5d:0013", w0 + fmt.Sprintf(byHTTP, "snp.efi")},
		{reservedMAC, pxe(7) + user("Tinkerbell"), w0 + script},
		{reservedMAC, pxe(0) + user("iPXE") + " -x 0xaf:130101180101", w0 + script},
		{reservedMAC, pxe(7) + user("iPXE") + " -x 0xaf:130101240101", w0 + script},
		{reservedMAC, pxe(0) + user("iPXE") + " -x 0xaf:130101", w0 + "file=undionly.kpxe" + from},
		{signedMAC, pxe(7), signed + "file= "}, // The site has no shim.
		{signedMAC, pxe(0), signed + "file=undionly.kpxe" + from},
		{secondNIC, "", "198.18.0.100" + near + "name=cp0.example.net "},
		{macNumber(1), pxe(7), "198.18.0.101" + near + "name= file=ipxe.efi" + from},
		{farMAC, pxe(7), "198.51.100.14/24 198.51.100.1 198.18.0.53 198.18.0.1 okd.example.com name=12h file=loaders/snponly.efi" + from},
	}
	for _, format := range []string{"dnsmasq", "kea", "dhcpd"} {
		t.Run(format, func(t *testing.T) {
			r := newExportRig(t)
			check, serve, ready := r.dhcpServer(format)
			r.judges(r.export(format+" --mode proxy"), reservedMAC, "52:54:00:aa:bb:zz", check...)
			config := r.export(format + " --range 198.18.0.100-198.18.0.101")
			r.judges(config, reservedMAC, "52:54:00:aa:bb:zz", check...)

			infra, router, far := r.host(r.network, "198.18.0.2/24"), r.host(r.network, "198.18.0.254/24"), r.newNetwork()
			r.must(router.Connect(far, netip.MustParsePrefix("198.51.100.1/24")))
			_, err := router.Relay(r.ctx, netip.MustParseAddr("198.18.0.2"))
			r.must(err)
			r.must(infra.Gateway(netip.MustParseAddr("198.18.0.254")))
			r.expect(r.start(infra, withFile(serve, config)...).Log, ready)

			machines, tell := map[string]*lab.Host{farMAC: r.machine(far, farMAC)}, r.file(tells)
			asked := slices.Clone(cases)
			// Kea keeps a host's address for the NIC that leased it first.
			if format != "kea" {
				asked = append(asked, exchange{firstNIC, "", "198.18.0.100" + near})
			}
			for _, c := range asked {
				if machines[c.mac] == nil {
					machines[c.mac] = r.machine(r.network, c.mac)
				}
				got := r.run(machines[c.mac], strings.Fields(busyboxPath+" udhcpc -fnq -i eth0 -T 1 -t 30 -O 60 -O 67 -s "+tell+" "+c.options)...)
				if !strings.Contains(got, "got "+c.want) {
					t.Errorf("%s with %q: no %q in:\n%s", c.mac, c.options, c.want, got)
				}
			}
		})
	}
}

func TestALeaseThatBecameAReservationIsExported(t *testing.T) {
	r := newRig(t, serverMode)
	r.must(r.bootd.Write("profiles/w1.yaml", "mac: "+macNumber(1)+"\nrole: worker\nhostname: w1\n"))
	r.serve()
	address, _ := startUdhcpc(r, r.machine(r.network, macNumber(1))).lease()
	equal(r, "the lease", address, "198.18.0.100")
	matches(r, "the config", r.run(r.box, r.bootd.Command("export", "dhcpd")...),
		`(?s)range 198.18.0.101 198.18.0.199;.*`+macNumber(1)+`; fixed-address 198.18.0.100; option host-name "w1"`)
}

func TestExportedZonesHoldWhatBootdAnswers(t *testing.T) {
	r := newExportRig(t)
	dir := r.TempDir()
	r.run(r.box, r.bootd.Command("export", "bind", "--out", dir)...)
	r.judges(filepath.Join(dir, "named.conf.bootd"), "db.okd", "db.gone", "named-checkconf", "-z", "{}")
	r.judges(filepath.Join(dir, "db.okd.example.com"), reservedIP, "198.18.0.256", "named-checkzone", "-i", "local", "okd.example.com", "{}")

	var names []string
	zones, err := filepath.Glob(filepath.Join(dir, "db.*"))
	r.must(err)
	for _, zone := range zones {
		origin := strings.TrimPrefix(filepath.Base(zone), "db.")
		loaded := map[string][]string{}
		for line := range strings.Lines(r.run(r.box, "named-checkzone", "-i", "local", "-k", "fail", "-D", origin, zone)) {
			if f := strings.Fields(line); len(f) == 5 && (f[3] == "A" || f[3] == "PTR") {
				question := strings.Replace(f[0], "*", "any", 1) + " " + f[3]
				loaded[question] = append(loaded[question], f[4])
			}
		}
		for question, answers := range loaded {
			own := strings.Fields(r.run(r.box, strings.Fields("dig +short @"+server+" "+question)...))
			equal(r, question, fmt.Sprint(slices.Sorted(slices.Values(answers))), fmt.Sprint(slices.Sorted(slices.Values(own))))
			names = append(names, strings.Fields(question)[0])
		}
	}
	slices.Sort(names)
	equal(r, "the names", strings.Join(names, " "), "100.0.18.198.in-addr.arpa. 11.0.18.198.in-addr.arpa. 12h.okd.example.com. 13.0.18.198.in-addr.arpa. "+
		"14.100.51.198.in-addr.arpa. 2.0.18.198.in-addr.arpa. any.apps.example.org. any.apps.okd.example.com. api-int.okd.example.com. "+
		"api.okd.example.com. cp0.example.net. ignore.okd.example.com. w0.okd.example.com.")
}

func TestExportedHAProxyReachesAWorker(t *testing.T) {
	r := newExportRig(t)
	haproxy, config := r.unpacked("haproxy", "usr/sbin/haproxy"), r.export("haproxy")
	r.judges(config, "balance source", "balance sauce", haproxy, "-c", "-dW", "-f", "{}")

	page := r.file("from the worker")
	r.start(r.host(r.network, reservedIP+"/24"), busyboxPath, "httpd", "-f", "-h", filepath.Dir(page), "-p", "80")
	// Its log would go to this machine's.
	r.start(r.host(r.network, "198.18.0.2/24"), "sh", "-c", `sed -i 's,/dev/log,stderr,' "$1"; exec "$0" -db -f "$1"`, haproxy, config)
	r.eventually("the worker's page", func() bool {
		got, _ := r.box.Run(r.ctx, "curl", "--disable", "--silent", "--max-time", "1", "--noproxy", "*", "http://198.18.0.2/file")
		return strings.Contains(got, "from the worker")
	})
}

func TestExportedHAProxyAdmitsOnlyNodesToPort22623(t *testing.T) {
	r := newExportRig(t)
	haproxy, config := r.unpacked("haproxy", "usr/sbin/haproxy"), r.export("haproxy")
	r.configServer()
	r.start(r.host(r.network, "198.18.0.2/24"), "sh", "-c", `sed -i 's,/dev/log,stderr,' "$1"; exec "$0" -db -f "$1"`, haproxy, config)
	worker, stranger := r.host(r.network, reservedIP+"/24"), r.host(r.network, "198.18.0.77/24")
	r.eventually("the worker's config", func() bool { return r.getsConfig(worker, "198.18.0.2") })
	equal(r, "a stranger is admitted", r.getsConfig(stranger, "198.18.0.2"), false)
	equal(r, "the box is admitted", r.getsConfig(r.box, "198.18.0.2"), false)
	equal(r, "the worker is admitted", r.getsConfig(worker, "198.18.0.2"), true)
}

func TestAnsibleTakesTheInventoryAndRunsNoMachinesText(t *testing.T) {
	r := newExportRig(t)
	ansible := func(command string) []string {
		return strings.Fields("env HOME=" + r.TempDir() + " LC_ALL=C.UTF-8 ANSIBLE_INVENTORY_UNPARSED_FAILED=1 ANSIBLE_INVENTORY_ENABLED=yaml /usr/bin/" + command)
	}
	path := r.export("ansible")
	r.must(os.Rename(path, path+".yaml"))
	listing := path + ".json"
	r.judges(path+".yaml", "  children:", "children: [", ansible("ansible-inventory --list -i {} --output "+listing)...)
	data, err := os.ReadFile(listing)
	r.must(err)
	var groups map[string]struct{ Hosts []string }
	r.must(json.Unmarshal(data, &groups))
	equal(r, "the groups", fmt.Sprint(groups["bootstrap"], groups["control_plane"], groups["worker"], groups["group_gpu_a"]),
		"{[ignore]} {[cp0.example.net]} {[12h w0]} {[12h]}")

	hardware := &inventory.Inventory{
		System: inventory.System{Vendor: "{{ 6 * 7 }}", Product: "{% if 1 %}x{% endif %}", Serial: "00123", UUID: "a\"\n- b: é"},
		Disks:  []inventory.Disk{{Name: "vda", Serial: "{{ 6 * 7 }}"}},
	}
	result, err := export.Write("ansible", export.Site{Config: &config.Config{}, Hosts: []export.Host{{MACs: make([]boot.MAC, 1), Role: boot.RoleWorker, Hostname: "w0", Inventory: hardware}}}, export.Options{})
	r.must(err)
	r.must(os.WriteFile(path+".yaml", []byte(result.Files[0].Text), 0o644))
	got := r.run(r.box, append(ansible("ansible w0 --one-line -c local -m debug -i "+path+".yaml -a"),
		`{"msg": "{{ [bootd_vendor, bootd_product, bootd_serial, bootd_uuid, bootd_disks[0].serial] | join('|') }}"}`)...)
	if want := `{{ 6 * 7 }}|{% if 1 %}x{% endif %}|00123|a\"\n- b: é|{{ 6 * 7 }}`; !strings.Contains(got, want) {
		t.Errorf("no %s in %s", want, got)
	}
}
