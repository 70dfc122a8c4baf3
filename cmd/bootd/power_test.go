package main

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/bmc"
	"github.com/bootd/bootd/lab/loopback"
)

func TestRebootAndRediscover(t *testing.T) {
	sh, site := serving(t)
	m := site.NewMachine()
	m.Discover()
	sh.fails("power status "+m.MAC.String(), "has no BMC")
	sh.ok("power on "+m.MAC.String(), "sent Wake-on-LAN", "cannot tell")
	if sh.ok("reboot "+m.MAC.String(), "through its agent"); !m.Announce().Reboot {
		t.Error("the agent is not told")
	}
	if m.Discover(); m.Announce().Reboot {
		t.Error("the next boot is told too")
	}

	m.Drop("role: worker\nhostname: w0\n", boot.StatePending)
	m.Install()
	sh.fails("reboot w0", "cannot restart")
	sh.fails("rediscover w0", "cannot restart", "The rediscovery stands", "bootd rediscover w0 --cancel")
	m.Discover()
	if !m.Announce().Reboot || m.Boot() != boot.DiskScript {
		t.Error("the host does not go back to its disk")
	}
	sh.ok("rediscover w0")
	if sh.ok("rediscover w0 --cancel"); m.Boot() != boot.DiskScript {
		t.Error("the rediscovery was not called off")
	}
}

func TestReplaceMovesTheProfileAndNothingElse(t *testing.T) {
	sh, site := serving(t)
	old, next := site.NewMachine(), site.NewMachine()
	site.Write("profiles/"+old.MAC.Dashes()+".bu", "variant: fcos\nversion: 1.4.0\nstorage: {files: [{path: /etc/mine, contents: {inline: hunter2}}]}\n")
	old.Drop("# rack 1\nmac: \""+old.MAC.String()+"\"\nrole: worker\nhostname: w0\nip: 127.0.0.11\n", boot.StatePending)
	old.Install()
	sh.fails("reinstall w0 --yes", "The order stands")
	next.Hardware.Disks[0].Contents = inventory.Data
	next.Discover()
	sh.fails("replace "+next.MAC.String()+" w0", "no profile")

	sh.ok("replace w0 "+next.MAC.String(), "is held", "holds data")
	if d := next.Detail(); d.Hostname != "w0" || d.IP.String() != "127.0.0.11" || d.Order != nil {
		t.Errorf("the new host is %+v", d)
	}
	if d := old.Await(boot.StateInstalled, "replaced"); d.Order != nil || d.Hostname != "" || old.Boot() == boot.DiskScript {
		t.Errorf("the old host is %+v", d)
	}
	sh.fails("reboot "+old.MAC.String(), "runs no install that bootd can reach")
	files, _ := filepath.Glob(filepath.Join(site.Dir, "profiles", "*.*"))
	data, _ := os.ReadFile(filepath.Join(site.Dir, next.Detail().Profile))
	if sh.has(string(data), "# rack 1"); len(files) != 2 {
		t.Errorf("the files are %v", files)
	}

	shown := sh.ok("show w0 --ignition", "/etc/mine", "profiles/"+next.MAC.Dashes()+".bu", "cluster/worker.ign", " bootd\"")
	if strings.Contains(shown, "hunter2") || strings.Contains(shown, loopback.RoleSecret) {
		t.Errorf("a secret is in:\n%s", shown)
	}
}

func TestAssignSeveralToAPool(t *testing.T) {
	sh, site := serving(t)
	site.Write("profiles/groups/gpu.yaml", "role: worker\nhostname: gpu-{n}\nip: 127.0.0.21-127.0.0.29\nlabels: {rack: a}\n")
	first, second := site.NewMachine(), site.NewMachine()
	first.Discover()
	sh.fails("assign "+first.Address.String()+" typo --group gpu", "typo")
	sh.fails("assign a b worker --hostname x", "one host")
	sh.fails("assign a worker --disk sda", "/dev/sda")
	sh.ok("assign " + first.Address.String() + " " + second.MAC.String() + " --group gpu --disk auto")
	sh.ok("show gpu-1", first.MAC.String(), "127.0.0.21", "rack=a")
	sh.ok("show gpu-2", second.MAC.String(), "127.0.0.22")
	second.Install()
}

func TestPowerThroughRedfish(t *testing.T) {
	const password = "correct-horse"
	sh, site := serving(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	chassis := &bmc.Recorder{}
	t.Cleanup(bmc.Redfish{Login: bmc.Login{Username: "admin", Password: password}, Machines: []bmc.Machine{chassis}}.Serve(listener).Close)
	site.Write("profiles/groups/all.yaml", "bmc: {username: admin, password_file: secrets/bmc, insecure: true}\n")
	m := site.NewMachine()
	m.Drop("role: worker\nhostname: w0\nbmc: {address: 'redfish://"+listener.Addr().String()+"'}\n", boot.StatePending)

	sh.fails("power status w0", "secrets/bmc")
	site.Write("secrets/bmc", password+"\n")
	output := sh.ok("power status w0", "off") + sh.ok("power on w0 --json", `"on": true`)
	m.Install()
	output += sh.ok("reboot w0", "by its BMC") + sh.ok("reinstall w0 --yes", "from the network once") + sh.ok("power off w0", "off: it shut down") + sh.ok("show w0 --json")
	if got, want := strings.Join(chassis.Events(), ", "), "network, off, disk, off, network, shutdown"; got != want {
		t.Errorf("the machine went %s, want %s", got, want)
	}
	if strings.Contains(output+site.Log(), password) {
		t.Error("the password came out")
	}

	// A script's order takes two boots from the network, and the disk may come first.
	site.Write("profiles/"+m.MAC.Dashes()+".ipxe", "#!ipxe\nshell\n")
	sh.ok("reinstall w0 --yes", "from the network once")
	before := len(chassis.Events())
	m.Discover()
	site.Eventually("the BMC starts it from the network again", func() bool {
		if m.Announce().Reboot {
			t.Fatal("the agent is told to restart, which would start the disk")
		}
		return slices.Contains(chassis.Events()[before:], "network")
	})
	site.Settle()
	sh.has(m.Boot(), "shell")

	sh.fails("power on w0 --now", "only with off")
	sh.ok("power off w0 --now --json", `"on": false`, `"stopped": "cut"`)
}

func TestOnlyARestartThatWasTriedFailsTheCommand(t *testing.T) {
	sh, site := serving(t)
	m := site.NewMachine()
	m.Drop("role: worker\nhostname: w0\n", boot.StatePending)
	sh.ok("rediscover w0 --json", `"restart_outcome": "no-way"`)
	sh.ok("rediscover w0 --cancel")
	m.Install()
	status, stdout, stderr := sh.run("reinstall", "w0", "--yes", "--json")
	sh.has(stdout, `"restart_outcome": "failed"`, `"ordered": true`)
	sh.has(stderr, "SSH to", "The order stands", "bootd reboot w0", "bootd reinstall w0 --cancel")
	if status != exitFailure {
		t.Errorf("the status is %d", status)
	}
	sh.fails("reboot w0", "The order stands")

	settings, err := os.ReadFile(filepath.Join(site.Dir, "bootd.yaml"))
	sh.must(err)
	site.Stop()
	site.Write("bootd.yaml", string(settings)+"install: {reboot: manual}\n")
	site.Start()
	sh.ok("reinstall w0 --yes --json", `"restart_outcome": "manual"`)
}

func TestReplaceDropsTheOldMachinesTPMKey(t *testing.T) {
	sh, site := serving(t)
	old, next := site.NewMachine(), site.NewMachine()
	old.Hardware.TPMKey, next.Hardware.TPMKey = []byte("old"), []byte("new")
	next.Discover()
	sh.ok("show "+next.MAC.String(), "by its MAC, on bootd's own network", next.Hardware.TPMFingerprint())
	old.Drop("role: worker\nhostname: w0\ntpm_key: "+old.Hardware.TPMFingerprint()+"\n", boot.StatePending)

	sh.ok("replace w0 "+next.MAC.String(), "is pending", "no longer has `tpm_key: "+old.Hardware.TPMFingerprint())
	if data, _ := os.ReadFile(filepath.Join(site.Dir, next.Detail().Profile)); string(data) != "role: worker\nhostname: w0\n" {
		t.Errorf("the profile is %q", data)
	}
}

func TestCheckFindsTwoProfilesWithOneBMC(t *testing.T) {
	site := loopback.NewSite(t)
	sh := shell{T: t, dir: site.Dir}
	const system = "redfish://bmc.example/redfish/v1/Systems/"
	for addresses, same := range map[[2]string]bool{
		{"redfish://bmc.example", "redfish://BMC.example:443/"}: true,
		{"ipmi://bmc.example", system + "1"}:                    true,
		{system + "1", system + "1/"}:                           true,
		{system + "1", system + "2"}:                            false,
		{"ipmi://bmc.example:6230", "ipmi://bmc.example:6231"}:  false,
	} {
		site.Write("profiles/02-00-00-00-00-01.yaml", "role: discovery\nbmc: {address: '"+addresses[0]+"'}\n")
		site.Write("profiles/02-00-00-00-00-02.yaml", "role: discovery\nbmc: {address: '"+addresses[1]+"'}\n")
		status, stdout, stderr := sh.run("check")
		reported := strings.Contains(stdout+stderr, "02.yaml:2: bmc: profiles/02-00-00-00-00-01.yaml has the same address")
		if reported != same || (status != 0) != same {
			t.Errorf("%s: status %d: %s%s", addresses, status, stdout, stderr)
		}
	}
}

func TestPowerStatusShowsAMismatch(t *testing.T) {
	sh, site := serving(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	sh.must(err)
	t.Cleanup(bmc.Redfish{
		Login: bmc.Login{Username: "admin", Password: "pw"}, Machines: []bmc.Machine{&bmc.Recorder{}, &bmc.Recorder{}},
		Identities: []bmc.Identity{{Serial: "OURS"}, {Serial: "THEIRS"}},
	}.Serve(listener).Close)
	site.Write("password", "pw")
	site.Write("profiles/groups/all.yaml", "bmc: {username: admin, password_file: password, insecure: true}\n")
	for system, serial := range map[string]string{"1": "OURS", "2": "ANOTHER"} {
		m := site.NewMachine()
		m.Hardware.System.Serial = serial
		m.Discover()
		m.Drop("role: worker\nhostname: w"+system+"\nbmc: {address: 'redfish://"+listener.Addr().String()+"/redfish/v1/Systems/"+system+"'}\n", boot.StatePending)
	}
	sh.ok("power status w1 --json", `"verified": true`)
	sh.fails("power status w2", `"THEIRS"`, `"ANOTHER"`, "bmc.address")
}
