package appliance_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/loopback"
)

const onFirstDisk = worker + "disk: {serial: DISK1}\n"

// addDisk fits a second disk, which holds a filesystem unless format is "".
func addDisk(m *loopback.Machine, format string) {
	d := inventory.Disk{Name: "vdb", Serial: "SECOND", SizeBytes: 480e9, Contents: inventory.Empty, Links: []string{"/dev/disk/by-id/virtio-SECOND"}}
	if format != "" {
		d.Contents, d.Filesystem.Type = inventory.Data, format
	}
	m.Hardware.Disks = append(m.Hardware.Disks, d)
}

func TestEveryConfigThatWritesASecondDiskHoldsTheHost(t *testing.T) {
	for file, text := range map[string]string{
		"profiles/groups/worker.bu": "variant: fcos\nversion: 1.4.0\nboot_device: {layout: x86_64, mirror: {devices: [/dev/vda, /dev/vdb]}}\n",
		"manifests/var.yaml": `apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: {name: 98-var, labels: {machineconfiguration.openshift.io/role: worker}}
spec: {config: {ignition: {version: 3.2.0}, storage: {disks: [{device: /dev/vdb, wipeTable: true}]}}}
`,
		"manifests/etcd.yaml": `apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: {name: 98-etcd, labels: {machineconfiguration.openshift.io/role: worker}}
spec: {config: {ignition: {version: 3.2.0}, systemd: {units: [{name: a.service, contents: "[Service]\nExecStart=/usr/sbin/mkfs.xfs -f /dev/vdb"}]}}}
`,
	} {
		t.Run(file, func(t *testing.T) {
			s, m := start(t)
			addDisk(m, "xfs")
			m.Drop(onFirstDisk, boot.StatePending)
			s.Write(file, text)
			plan, err := s.Admin.Plan(t.Context(), "w0")
			if must(t, err); !plan.Blind {
				t.Errorf("a machine that was never seen has the plan %+v", plan)
			}
			s.Settle()
			guard(t, m, m.BootInstaller(), http.StatusConflict)
			m.Await(boot.StateHeld, `"SECOND") holds data (XFS)`)
			order(t, s, m)
			m.Install()
		})
	}
}

func TestAMirrorsConfigNamesTheDisksThatTheGuardJudged(t *testing.T) {
	_, m := start(t)
	addDisk(m, "")
	m.Hardware.Disks[0].Links = []string{"/dev/disk/by-id/virtio-DISK1"}
	m.Discover()
	m.Drop(worker+"disk: {mirror: true}\nencrypt: tpm2\n", boot.StateHeld)
	m.Await(boot.StateHeld, "TPM 2.0")
	m.Hardware.TPM = "2.0"
	m.Discover()
	url := m.BootInstaller()
	m.Write(url)
	config := get(t, m, url+"/config.ign", http.StatusOK)
	for _, want := range []string{`"/dev/disk/by-id/virtio-DISK1"`, `"/dev/disk/by-id/virtio-SECOND"`, `"md-root"`, `"tpm2":true`} {
		if !strings.Contains(config, want) {
			t.Errorf("the config lacks %s:\n%s", want, config)
		}
	}
	if _, answer := m.Guard(url); !slices.Equal(answer.Mirrors, []string{"/dev/vdb"}) {
		t.Errorf("got %+v", answer)
	}
}

func TestATangHostReachesItsServerAtEveryBoot(t *testing.T) {
	const tang = worker + "ip: 127.0.0.11\nencrypt: {tang: [{url: 'http://127.0.0.5', thumbprint: PLjNyRdGw03zlRoGjQYMahSZGu9}]}\n"
	_, m := start(t)
	m.Drop(tang+"network: {vlan: 7}\n", boot.StateHeld)
	m.Await(boot.StateHeld, "comes up only after that")
	m.Drop(tang, boot.StatePending)
	url := m.BootInstaller()
	m.Write(url)
	if config := get(t, m, url+"/config.ign", http.StatusOK); !strings.Contains(config, `"ip=127.0.0.11::127.0.0.254:255.0.0.0:w0::none"`) {
		t.Errorf("the initramfs gets no address:\n%s", config)
	}
}

func TestAnOrderIsForThePlanThatWasShown(t *testing.T) {
	s, m := start(t)
	addDisk(m, "ntfs")
	m.Drop(onFirstDisk, boot.StatePending)
	m.Install()
	shown, err := s.Admin.Plan(t.Context(), "w0")
	must(t, err)

	toData := admin.Assignment{DiskSerial: "SECOND"}
	_, err = s.Admin.Assign(t.Context(), "w0", toData)
	must(t, err)
	if _, err := s.Admin.Order(t.Context(), shown.MAC.String(), admin.Agreement{Plan: shown.ID}); !errors.Is(err, client.ErrRefused) || m.Detail().Ordered {
		t.Fatalf("an old plan was taken: %v", err)
	}
	_, err = s.Admin.Assign(t.Context(), "w0", admin.Assignment{DiskSerial: "DISK1"})
	must(t, err)
	d, err := s.Admin.Order(t.Context(), shown.MAC.String(), admin.Agreement{Plan: shown.ID})
	if must(t, err); d.Order.Plan.ID() != string(shown.ID) {
		t.Errorf("the order has the plan %+v", d.Order.Plan)
	}

	_, err = s.Admin.Assign(t.Context(), "w0", toData)
	must(t, err)
	s.Start()
	m.Await(boot.StateHeld, "holds NTFS, and the order does not list it")
}

func TestAPreviewSavesNothingAndBindsTheSave(t *testing.T) {
	s, m := start(t)
	s.Write("profiles/groups/scratch.yaml", "role: worker\noverwrite: true\n")
	m.Hardware.Disks[0].Contents = inventory.Data
	m.Discover()
	s.Eventually("the draft is there", func() bool {
		_, err := os.Stat(filepath.Join(s.Dir, "discovered", m.MAC.Dashes()+".yaml"))
		return err == nil
	})
	name, change := m.MAC.String(), admin.Assignment{Group: "scratch"}
	if safe, err := s.Admin.Preview(t.Context(), name, admin.Assignment{Role: boot.RoleWorker}); err != nil || safe.Confirm {
		t.Errorf("with no overwrite: %+v, %v", safe, err)
	}
	plan, err := s.Admin.Preview(t.Context(), name, change)
	if must(t, err); !plan.Confirm || plan.Disks[0].Action != host.ActionInstall || m.Detail().Profile != "" {
		t.Fatalf("got %+v", plan)
	}
	m.Hardware.Disks[0].Serial = "ANOTHER"
	m.Discover()
	change.Plan = plan.ID
	if _, err := s.Admin.Assign(t.Context(), name, change); !errors.Is(err, client.ErrRefused) || m.Detail().Profile != "" {
		t.Errorf("it was saved for another disk: %v", err)
	}

	m.Hardware.Disks[0].Serial = "DISK1"
	m.Discover()
	_, err = s.Admin.Assign(t.Context(), name, change)
	must(t, err)
	m.Hardware.Disks[0].Serial = "ANOTHER"
	s.Settle()
	guard(t, m, m.BootInstaller(), http.StatusConflict)
	m.Await(boot.StateHeld, "not what was confirmed")
}

func TestAScriptAtEveryBootNeverReachesAnInstallThatBootdHasLost(t *testing.T) {
	for name, lose := range map[string]func(*testing.T, *loopback.Site){
		"forgotten": func(t *testing.T, s *loopback.Site) {
			_, err := s.Admin.Forget(t.Context(), "w0")
			must(t, err)
		},
		"state lost": func(t *testing.T, s *loopback.Site) {
			s.Stop()
			must(t, os.RemoveAll(filepath.Join(s.Dir, "state")))
			s.Start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, m := start(t)
			m.Drop(worker, boot.StatePending)
			m.Install()
			s.Write("profiles/groups/all.ipxe", "#!ipxe\nshell\n")
			s.Write("profiles/groups/all.yaml", "boot: always\n")
			s.Start()
			lose(t, s)
			s.Settle()
			m.Discover()
			m.Await(boot.StateInstalled, "")
			bootsDisk(t, m)
		})
	}
}

// An edit in place stands for any that the watcher has not yet got to.
func TestNoGoAheadUnderAProfileThatHasChangedOnDisk(t *testing.T) {
	s, m := start(t)
	m.Hardware.Disks[0].Contents = inventory.Data
	m.Drop(worker+"overwrite: true\n", boot.StatePending)
	url := m.BootInstaller()
	s.Settle()
	must(t, os.WriteFile(filepath.Join(s.Dir, "profiles", m.MAC.Dashes()+".yaml"), []byte(worker), 0o644))
	if status, answer := m.Guard(url); status == http.StatusOK {
		t.Errorf("the guard got %+v", answer)
	}
}

func TestABuildThatWouldFailAfterTheWriteHoldsTheHost(t *testing.T) {
	s, m := start(t)
	s.Import(assets.SCOS, "scos-9.0.20250510-0-live-kernel.x86_64", "scos-9.0.20250510-0-live-initramfs.x86_64.img", "scos-9.0.20250510-0-live-rootfs.x86_64.img")
	s.Write("profiles/"+m.MAC.Dashes()+".ign", `{"ignition":{"version":"3.6.0"}}`)
	m.Drop(worker+"secure_boot: true\n", boot.StateHeld)
	m.Await(boot.StateHeld, "ignition-spec: ")
	m.Await(boot.StateHeld, "secure-boot: ")
	m.Drop(worker+"secure_boot: true\nwaive: [ignition-spec, secure-boot]\n", boot.StatePending)
}
