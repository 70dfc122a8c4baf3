package promises

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/dhcp"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/core"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/loopback"
)

// siteFiles are the operator's, beside the Ignition files and images of lab/loopback.
var siteFiles = map[string]string{
	"bootd.yaml": `interface: lo
network: {gateway: 127.213.0.254, forwarders: [127.213.0.253]}
dhcp:
  mode: server
  range: 127.213.0.100-127.213.0.199
  lease_time: 7d
  subnets: [{cidr: 127.214.0.0/24, range: 127.214.0.50-127.214.0.99, gateway: 127.214.0.1}]
discovery: {image: kickstart}
ssh_authorized_keys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f fixture]
install: {reboot: manual, build: 9.0.1-0}
cluster: {name: okd, base_domain: example.com, control_planes: 1, apps_domain: apps.example.org}
`,
	"profiles/groups/all.yaml":    "labels: {site: frozen}\nvars: {rack: r1}\n",
	"profiles/groups/worker.yaml": "hostname: worker-{n:02}\nip: 127.213.0.21-127.213.0.60\n",
	"profiles/groups/storage.yaml": "role: worker\ntaints: dedicated=storage:NoSchedule\nwaive: [clock]\n" +
		"network: {mtu: 9000, bond: {members: [eth0, eth1], mode: active-backup, options: {miimon: 50}}}\n",
	"profiles/groups/storage.bu": "variant: fcos\nversion: 1.5.0\nstorage:\n  files:\n" +
		"    - {path: /etc/rack, mode: 0644, contents: {inline: '{{ .rack }} {{ .hostname }}'}}\n" +
		"    - {path: /etc/motd, contents: {local: files/motd}}\n",
	"profiles/groups/files/motd": "frozen\n",

	"profiles/52-54-00-aa-bb-01.yaml": "role: bootstrap\nip: 127.213.0.10\n",
	"profiles/cp0.yaml": "mac: [52:54:00:aa:bb:02, 5254.00aa.cc02]\nrole: master\nhostname: cp0\nip: 127.213.0.11\n" +
		"rootDeviceHints: {serialNumber: DISK2, minSizeGigabytes: 100}\n" +
		"bmc: {address: 'ipmi://127.213.0.250', username: admin, password_file: bmc-password}\n",
	"profiles/cp0.bu":     "variant: fcos\nversion: 1.5.0\nkernel_arguments: {should_exist: [mitigations=auto]}\n",
	"profiles/cp0.ign":    `{"ignition":{"version":"3.2.0"},"storage":{"directories":[{"path":"/var/frozen"}]}}`,
	"bmc-password":        "made-for-this-fixture\n",
	"profiles/other.yaml": "mac: 52:54:00:aa:bb:0b\nboot: always\n",
	"profiles/other.ipxe": "#!ipxe\necho {{ .mac }} in {{ .rack }}\n",
}

// workers come one by one and against the order of their names, so that only
// the allocations know their numbers.
var workers = []struct{ part, profile string }{
	{"pending", "role: worker\n"},
	{"ordered", "role: worker\noverwrite: true\n"},
	{"installing", "group: storage\nvars: {rack: r2}\ndisk: auto\n"},
	{"held", "role: worker\n"},
	{"forgotten", "role: worker\n"},
	{"failed", "role: worker\ndisk: /dev/disk/by-path/pci-0000:00:04.0\n"},
	{"adopted", "role: worker\nadopt: true\n"},
}

func newMachines() map[string]*machine {
	machines := map[string]*machine{}
	for i, part := range []string{"bootstrap", "installed", "ordered", "installing", "pending", "failed", "forgotten", "held", "adopted", "discovered", "custom", "new", "erasing"} {
		n := byte(i + 1)
		mac, second := boot.MAC{0x52, 0x54, 0, 0xaa, 0xbb, n}, boot.MAC{0x52, 0x54, 0, 0xaa, 0xcc, n}
		machines[part] = &machine{MAC: mac, Hardware: inventory.Inventory{
			SchemaVersion: inventory.SchemaVersion, MemoryBytes: 32 << 30, TPM: "2.0",
			System:   inventory.System{Vendor: "Lab", Product: "Frozen", Serial: fmt.Sprint("SYS", n)},
			CPU:      inventory.CPU{Architecture: "x86_64", Threads: 8, Cores: 4, Level: 3},
			Firmware: inventory.Firmware{Mode: "uefi", SecureBoot: new(false)},
			Interfaces: []inventory.Interface{
				{Name: "eth0", MAC: mac.String(), Carrier: new(true), LLDP: inventory.Neighbour{Switch: "tor1", Port: fmt.Sprint(n)}},
				{Name: "eth1", MAC: second.String(), Carrier: new(true)},
			},
			Disks: []inventory.Disk{{
				Name: "vda", Serial: fmt.Sprint("DISK", n), SizeBytes: 480e9, Contents: inventory.Empty, Links: []string{"/dev/disk/by-path/pci-0000:00:04.0"},
			}},
		}}
	}
	held := &machines["held"].Hardware.Disks[0]
	held.Contents, held.Partitions = inventory.Data, []inventory.Partition{{Number: 1, SizeBytes: 1e9, Filesystem: inventory.Filesystem{Type: "xfs", Label: "data"}}}
	machines["adopted"].Hardware.Disks[0].Contents = inventory.CoreOS
	return machines
}

// freeze lives through a site's history with today's code, and keeps the site,
// a backup and what both must hold in a new directory.
func freeze(t *testing.T, to string) {
	if err := os.Mkdir(to, 0o755); err != nil {
		t.Fatalf("a frozen site is never written again: %v", err)
	}
	files, machines := loopback.NewSite(t), newMachines()
	s := newServer(t, files.Dir, time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC))
	for name, contents := range siteFiles {
		files.Write(name, contents)
	}
	s.start()
	for i, w := range workers {
		mac, name := machines[w.part].MAC.String(), fmt.Sprintf("worker-%02d", i+1)
		files.Write("profiles/"+w.part+".yaml", "mac: "+mac+"\n"+w.profile)
		s.eventually(mac+" is "+name, func() bool {
			d, _ := files.Admin.Host(t.Context(), mac)
			return d.Hostname == name
		})
	}
	s.behindTheWire(func(_ *core.Core, leases dhcp.Leases) { s.handOutLeases(leases, machines) })

	s.start()
	s.discover(machines["discovered"])
	for _, part := range []string{"bootstrap", "installed"} {
		s.bootInstaller(machines[part])
		s.write(machines[part])
	}
	for _, part := range []string{"ordered", "held", "adopted"} {
		s.discover(machines[part])
	}
	s.behindTheWire(func(state *core.Core, _ dhcp.Leases) {
		for _, m := range []cluster.Milestone{"prepared", "released", "api-answered", cluster.BootstrapComplete} {
			s.pass(time.Minute)
			s.must(state.Clusters.Record(t.Context(), state.Fleet.Site().Cluster, m))
		}
	})
	s.start()
	s.installWorkers(machines)
	s.boot(machines["custom"])
	s.boot(machines["new"])
	s.beginErase(machines["erasing"])
	// There is no cluster to drain the node in.
	_, err := files.Admin.Order(t.Context(), machines["ordered"].MAC.String(), admin.Agreement{Force: true})
	s.must(err)
	s.awaitManualRestart(s.detail(machines["ordered"]).Operation.ID)
	s.must(os.Remove(filepath.Join(s.dir, "profiles/forgotten.yaml")))
	_, err = files.Admin.Forget(t.Context(), machines["forgotten"].MAC.String())
	s.must(err)

	s.behindTheWire(func(state *core.Core, _ dhcp.Leases) {
		s.must(state.Clusters.ChangeDowntime(t.Context(), state.Fleet.Site().Cluster, func(d *cluster.Downtime) {
			d.Shutdown = &cluster.Shutdown{Since: s.now(), StartBy: s.now().AddDate(1, 0, 0), Complete: true}
			d.Cordoned = []string{"cp0"}
		}))
	})

	// From here on, only state/last-good has this profile.
	files.Write("profiles/cp0.yaml", siteFiles["profiles/cp0.yaml"]+"hostnmae: typo\n")
	facts := s.observe()
	for part, state := range map[string]boot.State{
		"bootstrap": boot.StateInstalled, "installed": boot.StateInstalled, "adopted": boot.StateInstalled, "ordered": boot.StatePending,
		"installing": boot.StateInstalling, "pending": boot.StatePending, "failed": boot.StateFailed, "held": boot.StateHeld,
		"discovered": boot.StateDiscovered, "new": boot.StateNew,
	} {
		s.is(machines[part], state)
	}
	var archive bytes.Buffer
	s.must(files.Admin.Backup(t.Context(), &archive, true))
	s.stop()

	expected, err := json.MarshalIndent(record{Time: s.now(), Machines: machines, Facts: facts}, "", " ")
	s.must(err)
	s.must(os.RemoveAll(filepath.Join(s.dir, "state", "admin.sock")))
	// It would keep most of the site out of this repository.
	s.must(os.Remove(filepath.Join(s.dir, ".gitignore")))
	s.must(os.CopyFS(filepath.Join(to, siteDir), os.DirFS(s.dir)))
	s.must(os.WriteFile(filepath.Join(to, backupFile), archive.Bytes(), 0o644))
	s.must(os.WriteFile(filepath.Join(to, recordFile), append(expected, '\n'), 0o644))
}

// handOutLeases also leaves one behind a relay, one released and one declined.
func (s *server) handOutLeases(leases dhcp.Leases, machines map[string]*machine) {
	lease := func(r dhcp.Request) dhcp.Request {
		offer, err := leases.Offer(r)
		s.must(err)
		r.Address = offer.Address.Addr()
		_, err = leases.Grant(s.Context(), r)
		s.must(err)
		return r
	}
	for _, part := range slices.Sorted(maps.Keys(machines)) {
		m := machines[part]
		m.Address = lease(dhcp.Request{MAC: m.MAC, Client: &dhcp.Client{Firmware: boot.UEFIAMD64}}).Address
	}
	lease(dhcp.Request{MAC: boot.MAC{2, 0, 0, 0, 0, 1}, Relay: netip.MustParseAddr("127.214.0.1")})
	leases.Decline(s.Context(), lease(dhcp.Request{MAC: boot.MAC{2, 0, 0, 0, 0, 2}}))
	leases.Release(s.Context(), lease(dhcp.Request{MAC: boot.MAC{2, 0, 0, 0, 0, 3}}))
}

func (s *server) installWorkers(machines map[string]*machine) {
	for _, part := range []string{"ordered", "forgotten"} {
		s.bootInstaller(machines[part])
		s.write(machines[part])
	}
	for range host.MaxAttempts {
		m := machines["failed"]
		s.bootInstaller(m)
		s.guard(m, http.StatusOK)
		s.report(m, inventory.Result{Error: "the disk gave an I/O error"})
	}
	m := machines["installing"]
	s.bootInstaller(m)
	s.guard(m, http.StatusOK)
	m.Config = s.send(m, http.StatusOK, http.MethodGet, m.Install+"/config.ign", "")
	s.bootInstaller(machines["pending"])
}
