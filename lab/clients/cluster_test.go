//go:build real

package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootd/bootd/lab"
)

const cluster = "cluster: {name: okd, base_domain: example.com, control_planes: 1"

// nameServer is a dnsmasq that answers from its arguments alone.
func (r *rig) nameServer(host *lab.Host, records ...string) *lab.Program {
	r.Helper()
	program := r.start(host, append([]string{"dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-hosts", "--no-resolv", "--local=/example.com/"}, records...)...)
	r.expect(program.Log, "started")
	return program
}

func TestDigFindsTheClustersNames(t *testing.T) {
	r := newRig(t, serverMode+"network: {forwarders: 198.18.0.53}\n"+cluster+"}\n")
	r.nameServer(r.host(r.network, "198.18.0.53/24"), "--host-record=www.example.com,203.0.113.80")
	r.serve()
	node, stranger := r.host(r.network, "198.18.0.50/24"), r.host(r.network, "198.51.100.9/24")
	r.ip(stranger, "route add 198.18.0.0/24 dev eth0")
	r.ip(r.box, "route add 198.51.100.0/24 dev eth0")
	dig := func(host *lab.Host, question string) string {
		return strings.TrimSpace(r.run(host, strings.Fields("dig @"+server+" "+question)...))
	}

	for question, want := range map[string]string{
		"API.okd.Example.COM": server, "+tcp api-int.okd.example.com": server, "console.apps.okd.example.com": server,
		"w0.okd.example.com": reservedIP, "-x " + reservedIP: "w0.okd.example.com.", "www.example.com": "203.0.113.80",
	} {
		equal(r, question, dig(node, "+short "+question), want)
	}
	matches(r, "a missing host", dig(node, "w1.okd.example.com"), "NXDOMAIN")
	matches(r, "a stranger's question", dig(stranger, "www.example.com"), "REFUSED")
	r.must(r.bootd.Write("profiles/w0.yaml", "mac: "+reservedMAC+"\nrole: worker\nhostname: w1\nip: 198.18.0.12\n"))
	r.eventually("the edit", func() bool { return dig(node, "+short w1.okd.example.com") == "198.18.0.12" })
}

func TestTheSitesOwnDNSAndBalancerAreCheckedFirst(t *testing.T) {
	r := newRig(t, serverMode+"network: {gateway: 198.18.0.254, dns: 198.18.0.2}\n"+cluster+", api_address: 198.18.0.2, ingress_address: 198.18.0.2}\n")
	images := r.TempDir()
	for _, part := range []string{"kernel.x86_64", "initramfs.x86_64.img", "rootfs.x86_64.img"} {
		r.run(r.box, "cp", r.file(part), images+"/scos-1-live-"+part)
	}
	r.run(r.box, r.bootd.Command("assets", "import", "scos", images)...)
	for i, role := range []string{"bootstrap", "control-plane"} {
		r.must(r.bootd.Write(fmt.Sprintf("profiles/02-00-00-00-00-0%d.yaml", i), fmt.Sprintf("role: %s\nhostname: n%d\nip: 198.18.0.2%[2]d\n", role, i)))
	}
	infra := r.host(r.network, "198.18.0.2/24")
	r.serve()
	says := func(host, state, reason string) {
		r.Helper()
		r.eventually(host+" to be "+state+" with "+reason, func() bool {
			got, err := r.bootd.Show(r.ctx, host)
			return err == nil && got.State == state && strings.Contains(got.Reason, reason)
		})
	}

	says("n0", "held", "the DNS server 198.18.0.2 does not answer")
	says("n1", "held", "n0 is held")
	records := []string{"--host-record=api.okd.example.com,198.18.0.2", "--address=/apps.okd.example.com/198.18.0.2", "--host-record=n0.okd.example.com,198.18.0.20"}
	incomplete := r.nameServer(infra, append(records, "--address=/n1.okd.example.com/198.18.0.21")...)
	says("n0", "held", "198.18.0.2 lacks A api-int.okd.example.com = 198.18.0.2, lacks PTR 198.18.0.21 = n1.okd.example.com:")
	r.must(incomplete.Kill())
	r.wait(incomplete)
	r.nameServer(infra, append(records, "--host-record=n1.okd.example.com,198.18.0.21", "--host-record=api-int.okd.example.com,198.18.0.2")...)

	listen := func(port string) { r.start(infra, busyboxPath, "httpd", "-f", "-h", images, "-p", port) }
	listen("6443")
	listen("443")
	says("n0", "held", "nothing answers at 198.18.0.2:22623, 198.18.0.2:80:")
	listen("22623")
	listen("80")
	says("n0", "pending", "")
	says("n1", "pending", "")
}

// configServer starts a control-plane host at 198.18.0.100 whose port 22623 gives a page.
func (r *rig) configServer() {
	r.start(r.host(r.network, "198.18.0.100/24"), busyboxPath, "httpd", "-f", "-h", filepath.Dir(r.file("the pull secret")), "-p", "22623")
}

func (r *rig) getsConfig(from *lab.Host, balancer string) bool {
	got, _ := from.Run(r.ctx, "curl", "--disable", "--silent", "--max-time", "5", "--noproxy", "*", "http://"+balancer+":22623/file")
	return strings.Contains(got, "the pull secret")
}

func TestPort22623AdmitsOnlyTheClustersHosts(t *testing.T) {
	for mode, settings := range map[string]string{"server": serverMode, "off": "dhcp: {mode: off}\n"} {
		t.Run(mode, func(t *testing.T) {
			r := newRig(t, settings+cluster+"}\n")
			r.must(r.bootd.Write("profiles/cp0.yaml", "mac: "+firstNIC+"\nrole: control-plane\nhostname: cp0\nip: 198.18.0.100\n"))
			r.configServer()
			r.serve()
			worker, second := r.host(r.network, reservedIP+"/24"), r.machine(r.network, macNumber(1))
			r.eventually("the worker's config", func() bool { return r.getsConfig(worker, server) })

			address := "198.18.0.77" // as another DHCP server might give
			if mode == "server" {
				address, _ = startUdhcpc(r, second).lease()
			}
			r.ip(second, "address replace "+address+"/24 dev eth0")
			equal(r, "the box is admitted", r.getsConfig(r.box, server), false)
			for range 10 {
				equal(r, "a stranger is admitted", r.getsConfig(second, server), false)
			}
			r.expect(r.bootd.Log, "does not admit.*"+address+"|"+address+".*does not admit")

			profile := "mac: " + macNumber(1) + "\nhostname: w1\nrole: "
			r.must(r.bootd.Write("profiles/w1.yaml", profile+"worker\n"))
			r.eventually("the new profile", func() bool { return r.getsConfig(second, server) })
			r.must(r.bootd.Write("profiles/w1.yaml", profile+"discovery\n"))
			r.eventually("the loss of the role", func() bool { return !r.getsConfig(second, server) })
			matches(r, "the timeline", r.run(r.box, r.bootd.Command("show", macNumber(1))...), address+" asked for a node's config on port 22623")
			r.must(os.Remove(filepath.Join(r.bootd.Dir, "profiles/w0.yaml")))
			r.eventually("the removal", func() bool { return !r.getsConfig(worker, server) })
		})
	}
}
