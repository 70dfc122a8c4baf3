//go:build real

package browser

import (
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/kube"
	"github.com/bootd/bootd/lab/loopback"
)

// rack is a cluster whose workers are on their way, with a real API server.
// bootd's clock starts in the past, and has caught up by the end.
type rack struct {
	*loopback.Site
	t   *testing.T
	api *kube.API
	ago time.Duration

	joined, installed, downloading, held *loopback.Machine
}

func newRack(t *testing.T) *rack {
	r := &rack{Site: loopback.NewSite(t), t: t, ago: 48 * time.Minute}
	r.Skip(-r.ago)
	r.Write("bootd.yaml", "interface: lo\ndhcp: {mode: off}\nnetwork: {gateway: 127.0.0.254}\ndiscovery: {image: kickstart}\n"+
		"cluster: {name: okd, base_domain: bootd.invalid}\n")
	r.Write("profiles/groups/storage.yaml", "labels: {pool: storage}\n")
	r.Start()
	r.api = kube.New(t, r.TFTP.Addr().String())
	r.Write("cluster/auth/kubeconfig", r.api.Kubeconfig(kube.Name))
	r.reaches(cluster.PhaseInventory)

	var machines []*loopback.Machine
	for i := range 8 {
		machines = append(machines, r.server(i))
	}
	founders, workers := machines[:4], machines[4:7]
	r.joined, r.installed, r.downloading, r.held = founders[1], workers[0], workers[1], workers[2]
	r.held.Hardware.MemoryBytes = 6 << 30
	r.each(machines, 10*time.Second, func(_ int, m *loopback.Machine) { m.Boot() })
	r.pass(2 * time.Minute)
	r.each(machines, 10*time.Second, func(_ int, m *loopback.Machine) { m.Discover() })
	r.pass(3 * time.Minute)

	names := []string{"bootstrap", "cp0", "cp1", "cp2", "worker0", "worker1", "worker2"}
	for i, role := range []string{"bootstrap", "control-plane", "control-plane", "control-plane", "worker", "worker\ngroup: storage", "worker"} {
		r.Write("profiles/"+names[i]+".yaml", fmt.Sprintf("mac: %s\nrole: %s\nhostname: %s\nip: %s\ndisk: auto\n", machines[i].MAC, role, names[i], machines[i].Address))
	}
	r.reaches(cluster.PhaseBootstrap)
	r.install(founders)
	r.pass(6 * time.Minute)
	r.api.Start()
	r.reaches(cluster.PhaseControlPlane)
	r.pass(3 * time.Minute)
	r.each(founders[1:], 80*time.Second, func(i int, m *loopback.Machine) { r.join(m, names[1+i]) })
	r.pass(5 * time.Minute)
	r.api.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: bootstrap, namespace: kube-system}, data: {status: complete}}")
	r.reaches(cluster.PhaseWorkers)

	r.install(workers[:1])
	r.pass(r.ago - 3*time.Minute)
	r.requestCertificate("csr-7xk2p", "worker9")
	r.downloading.BootInstaller()
	r.download(r.downloading)
	r.pass(r.ago)
	r.held.Announce()
	return r
}

func (r *rack) server(i int) *loopback.Machine {
	m := r.NewMachine()
	hw, up := &m.Hardware, true
	hw.System = inventory.System{Vendor: "Dell", Product: "PowerEdge R650", Serial: fmt.Sprintf("7QX%dK%d3", i+2, 9-i)}
	hw.CPU = inventory.CPU{Architecture: "x86_64", Model: "Xeon Silver 4314", Cores: 16, Threads: 32, Level: 4}
	hw.MemoryBytes = 128 << 30
	if i >= 4 {
		hw.System = inventory.System{Vendor: "Supermicro", Product: "SYS-120U", Serial: fmt.Sprintf("S4118%d7X", i)}
		hw.MemoryBytes = 256 << 30
	}
	hw.Firmware = inventory.Firmware{Version: "1.14.1", Mode: "uefi"}
	hw.Interfaces[0] = inventory.Interface{
		Name: "eno1", MAC: m.MAC.String(), Driver: "ice", SpeedMbps: 25000, Carrier: &up,
		LLDP: inventory.Neighbour{Switch: "tor-a", Port: fmt.Sprint("Ethernet", i+1)},
	}
	hw.Disks = []inventory.Disk{
		{Name: "sda", Model: "MZ7L3480", Serial: fmt.Sprint("S6KSNE0T10", i), SizeBytes: 480e9, Transport: "sata", Contents: inventory.Empty},
		{Name: "nvme0n1", Model: "PM9A3", Serial: fmt.Sprint("S64HNG0R40", i), SizeBytes: 3840e9, Transport: "nvme", Contents: inventory.Empty},
	}
	return m
}

func (r *rack) pass(d time.Duration) {
	r.Skip(d)
	r.ago -= d
}

func (r *rack) each(machines []*loopback.Machine, apart time.Duration, do func(int, *loopback.Machine)) {
	for i, m := range machines {
		do(i, m)
		r.pass(apart)
	}
}

func (r *rack) reaches(phase cluster.PhaseName) {
	r.t.Helper()
	r.Eventually("the phase is "+string(phase), func() bool {
		status, err := r.Admin.Cluster(r.t.Context())
		return err == nil && status.Phase == phase && !status.Phases[0].Started.IsZero()
	})
}

func (r *rack) install(machines []*loopback.Machine) {
	urls := make([]string, len(machines))
	r.each(machines, 20*time.Second, func(i int, m *loopback.Machine) { urls[i] = m.BootInstaller() })
	r.each(machines, 10*time.Second, func(i int, m *loopback.Machine) {
		m.Write(urls[i])
		r.ago -= host.ProfileDebounce
	})
	r.pass(4 * time.Minute)
	r.each(machines, 30*time.Second, func(i int, m *loopback.Machine) { m.Report(urls[i], inventory.Result{OK: true}) })
}

func (r *rack) join(m *loopback.Machine, name string) {
	r.api.Apply("{apiVersion: v1, kind: Node, metadata: {name: " + name + "}, status: {conditions: [{type: Ready, status: 'True'}]}}")
	m.Await(boot.StateJoined, "")
	// The timeline notes it a moment later, and the clock may not skip before that.
	r.Eventually(name+"'s timeline says that it joined", func() bool { return m.Detail().Timeline.Joined() })
}

func (r *rack) requestCertificate(name, node string) {
	_, key, err := ed25519.GenerateKey(nil)
	must(r.t, err)
	der, err := x509.CreateCertificateRequest(nil, &x509.CertificateRequest{
		Subject: pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}},
	}, key)
	must(r.t, err)
	r.api.Apply(fmt.Sprintf(`{apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: %s},
		spec: {signerName: kubernetes.io/kube-apiserver-client-kubelet, usages: [digital signature, client auth], request: %s}}`,
		name, base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}))))
}

// download has a machine read three fifths of a rootfs, and no more.
func (r *rack) download(m *loopback.Machine) {
	const size = 900e6
	const name = "scos-live-rootfs.x86_64.img"
	r.Write("assets/"+name, "")
	must(r.t, os.Truncate(filepath.Join(r.Dir, "assets", name), size))
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: m.Address.AsSlice()}}
	conn, err := dialer.Dial("tcp4", r.URL[len("http://"):])
	must(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "GET /assets/%s HTTP/1.0\r\n\r\n", name)
	must(r.t, err)
	_, err = io.CopyN(io.Discard, conn, size*3/5)
	must(r.t, err)
}
