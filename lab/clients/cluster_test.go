//go:build real

package clients

import (
	"fmt"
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
	r := newRig(t, serverMode+"network: {forwarders: 192.0.2.53}\n"+cluster+"}\n")
	r.nameServer(r.host(r.network, "192.0.2.53/24"), "--host-record=www.example.com,203.0.113.80")
	r.serve()
	node, stranger := r.host(r.network, "192.0.2.50/24"), r.host(r.network, "198.51.100.9/24")
	r.ip(stranger, "route add 192.0.2.0/24 dev eth0")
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
	r.must(r.bootd.Write("profiles/w0.yaml", "mac: "+reservedMAC+"\nrole: worker\nhostname: w1\nip: 192.0.2.12\n"))
	r.eventually("the edit", func() bool { return dig(node, "+short w1.okd.example.com") == "192.0.2.12" })
}

func TestTheSitesOwnDNSAndBalancerAreCheckedFirst(t *testing.T) {
	r := newRig(t, serverMode+"network: {dns: 192.0.2.2}\n"+cluster+", api_address: 192.0.2.2, ingress_address: 192.0.2.2}\n")
	images := r.TempDir()
	for _, part := range []string{"kernel.x86_64", "initramfs.x86_64.img", "rootfs.x86_64.img"} {
		r.run(r.box, "cp", r.file(part), images+"/scos-1-live-"+part)
	}
	r.run(r.box, r.bootd.Command("assets", "import", "scos", images)...)
	for i, role := range []string{"bootstrap", "control-plane"} {
		r.must(r.bootd.Write(fmt.Sprintf("profiles/02-00-00-00-00-0%d.yaml", i), fmt.Sprintf("role: %s\nhostname: n%d\nip: 192.0.2.2%[2]d\n", role, i)))
	}
	infra := r.host(r.network, "192.0.2.2/24")
	r.serve()
	says := func(host, state, reason string) {
		r.Helper()
		r.eventually(host+" to be "+state+" with "+reason, func() bool {
			got, err := r.bootd.Show(r.ctx, host)
			return err == nil && got.State == state && strings.Contains(got.Reason, reason)
		})
	}

	says("n0", "held", "the DNS server 192.0.2.2 does not answer")
	says("n1", "held", "n0 is held")
	records := []string{"--host-record=api.okd.example.com,192.0.2.2", "--address=/apps.okd.example.com/192.0.2.2", "--host-record=n0.okd.example.com,192.0.2.20"}
	incomplete := r.nameServer(infra, append(records, "--address=/n1.okd.example.com/192.0.2.21")...)
	says("n0", "held", "192.0.2.2 lacks A api-int.okd.example.com = 192.0.2.2, lacks PTR 192.0.2.21 = n1.okd.example.com:")
	r.must(incomplete.Kill())
	r.wait(incomplete)
	r.nameServer(infra, append(records, "--host-record=n1.okd.example.com,192.0.2.21", "--host-record=api-int.okd.example.com,192.0.2.2")...)

	listen := func(port string) { r.start(infra, busyboxPath, "httpd", "-f", "-h", images, "-p", port) }
	listen("6443")
	listen("443")
	says("n0", "held", "nothing answers at 192.0.2.2:22623, 192.0.2.2:80:")
	listen("22623")
	listen("80")
	says("n0", "pending", "")
	says("n1", "pending", "")
}
