package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/lab/loopback"
)

// shell runs commands on one site.
type shell struct {
	*testing.T
	dir   string
	stdin string
}

func (s shell) run(args ...string) (status int, stdout, stderr string) {
	var out, errs bytes.Buffer
	root := newRoot()
	root.SetArgs(append(args, "--dir", s.dir))
	root.SetIn(strings.NewReader(s.stdin))
	root.SetOut(&out)
	root.SetErr(&errs)
	return execute(s.Context(), root), out.String(), errs.String()
}

func (s shell) ok(command string, want ...string) string {
	s.Helper()
	status, stdout, stderr := s.run(strings.Fields(command)...)
	if status != 0 {
		s.Fatalf("%s: status %d: %s%s", command, status, stdout, stderr)
	}
	s.has(stdout, want...)
	return stdout
}

// fails wants one line, and the status that goes with what it says.
func (s shell) fails(command string, want ...string) {
	s.Helper()
	status, _, stderr := s.run(strings.Fields(command)...)
	due := exitFailure
	if strings.HasSuffix(stderr, " --help`\n") {
		due = exitUsage
	} else if strings.HasPrefix(stderr, "bootd: bootd is not running") {
		due = exitNotRunning
	}
	if status != due || strings.Count(stderr, "\n") != 1 {
		s.Errorf("%s: status %d with %q", command, status, stderr)
	}
	s.has(stderr, want...)
}

func (s shell) has(output string, want ...string) {
	s.Helper()
	for _, text := range want {
		if !strings.Contains(output, text) {
			s.Errorf("no %q in:\n%s", text, output)
		}
	}
}

func (s shell) write(name, contents string) {
	s.Helper()
	path := filepath.Join(s.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(contents), 0o644)); err != nil {
		s.Fatal(err)
	}
}

func serving(t *testing.T) (shell, *loopback.Site) {
	t.Parallel()
	return servingAlone(t)
}

// servingAlone is for tests that set the environment.
func servingAlone(t *testing.T) (shell, *loopback.Site) {
	site := loopback.NewSite(t)
	site.Start()
	return shell{T: t, dir: site.Dir}, site
}

func TestMistakesGetOneLine(t *testing.T) {
	sh := shell{T: t, dir: t.TempDir()}
	for command, want := range map[string]string{
		"hosts":                           "bootd serve",
		"cluster wait bootstrap-complete": "bootd serve",
		"serve":                           "never guesses",
		"serve --interface nope0":         "nope0",
		"show":                            "bootd show HOST",
		"hosst":                           "unknown command",
		"hosts --jsn":                     "--help",
		"cluster wait bootstrap-done":     "unknown command",
		"cluster wait":                    "bootd serve",
		"assign x":                        "role",
		"assign x boss":                   "control-plane",
		"assign x worker --ip 1.2.3":      "not an address",
		"assets import fedora .":          "unknown kind",
		"assets import scos .":            "scos-",
	} {
		sh.fails(command, want)
	}
	sh.write("bootd.yaml", "interface: lo\ndhcp: {mode: srever}\n")
	sh.fails("serve", "bootd.yaml:2", "server")
}

func TestAUserWhoMayNotEnterTheSiteIsToldOfSudo(t *testing.T) {
	sh := shell{T: t, dir: filepath.Join(t.TempDir(), "site")}
	if err := os.Mkdir(sh.dir, 0); err != nil {
		t.Fatal(err)
	}
	// This takes root's rights over files from one thread, which ends with the test.
	runtime.LockOSThread()
	was, _ := unix.SetfsuidRetUid(65534)
	defer func() { _ = unix.Setfsuid(was) }()
	for _, command := range []string{"init", "check", "serve", "hosts", "assets list", "export csv", "import csv -", "backup -", "restore -"} {
		sh.fails(command, "may not look into", "sudo")
	}
	sh.ok("version")
	sh.ok("", "bootd init")
}

func TestInitAndCheck(t *testing.T) {
	sh := shell{T: t, dir: filepath.Join(t.TempDir(), "site")}
	sh.fails("check", "bootd init")
	sh.ok("init --interface eth1")
	sh.fails("init", "exists")
	sh.ok("check --json", `"profiles": []`, `"problems": []`)
	sh.ok("assets list --json", "[]")

	sh.write("profiles/5254.00AA.BB01.yaml", "role: master\nip: 198.18.0.11\ndisk: /dev/sda\n")
	sh.ok("check --json", `"mac": "52:54:00:aa:bb:01"`, `"role": "control-plane"`, `"hostname": "control-plane-aabb01"`, `"ip": "198.18.0.11"`, "/dev/sda")

	sh.write("profiles/other.yaml", "role: worker\nmac: nonsense\n")
	sh.write("bootd.yaml", "nic: eth1\n")
	status, stdout, _ := sh.run("check")
	if sh.has(stdout, "profiles/other.yaml:2", "bootd.yaml:1", "Profiles: 1"); status != 1 {
		t.Errorf("status %d", status)
	}
}

func TestAssignReinstallForget(t *testing.T) {
	sh, site := serving(t)
	sh.ok("hosts --json", "[]")
	m := site.NewMachine()
	m.Discover()
	sh.fails("reinstall 525400AABB01 --yes", "bootd assign")
	sh.fails("assign 525400AABB01 worker --hostname no_good", "no_good")
	sh.ok("assign "+m.Address.String()+" worker --hostname w0 --disk DISK1", "profiles/52-54-00-aa-bb-01.yaml", "is pending")
	m.Install()

	var hosts []map[string]any
	if err := json.Unmarshal([]byte(sh.ok("hosts --json")), &hosts); err != nil || len(hosts) != 1 || hosts[0]["reason"] != "" ||
		hosts[0]["mac"] != "52:54:00:aa:bb:01" || hosts[0]["state"] != "installed" || hosts[0]["hostname"] != "w0" {
		t.Errorf("got %v, %v", hosts, err)
	}
	sh.ok("show W0", "installed", "480 GB", "serial DISK1", "stamped as worker w0", "go-ahead", "Install disk")

	for _, answer := range []string{"", "\n", "no\n"} {
		sh.stdin = answer
		if status, _, asked := sh.run("reinstall", "w0"); status != 1 || !strings.Contains(asked, "DISK1") || m.Detail().Order != nil {
			t.Errorf("the answer %q gave status %d after %q", answer, status, asked)
		}
	}
	sh.stdin = "yes\n"
	_, ordered, complaint := sh.run("reinstall", "w0")
	sh.has(ordered, "is pending")
	sh.has(complaint, "The order stands")
	sh.ok("reinstall w0 --cancel", "is installed")
	sh.fails("reinstall w0 --cancel", "no open order")

	sh.ok("forget w0", "Forgot 52:54:00:aa:bb:01")
	sh.fails("forget 02:00:00:00:00:09", "no such host")
	sh.fails("show nobody", "bootd hosts")
}

func TestAssignKeepsTheOperatorsFile(t *testing.T) {
	sh, site := serving(t)
	site.Write("profiles/rack1.yaml", "# top of the rack\nmac: 02:00:00:00:00:07\nrole: worker\n")
	sh.ok("assign 02:00:00:00:00:07 --role master", "profiles/rack1.yaml")
	data, _ := os.ReadFile(filepath.Join(site.Dir, "profiles", "rack1.yaml"))
	sh.has(string(data), "# top of the rack", "role: control-plane")
	sh.ok("assign 02:00:00:00:00:08 bootstrap", "is pending")
}

func TestMachineTextStaysText(t *testing.T) {
	const hostile = "x\x1b[2J\nrole: worker\u202e\u009b\U000e0001"
	sh, site := serving(t)
	m := site.NewMachine()
	m.Hardware.System.Serial, m.Hardware.Disks[0].Serial, m.Hardware.Disks[0].Model = hostile, hostile, hostile
	m.Discover()
	m.Drop("role: worker\ndisk: {serial: other}\n", boot.StateHeld)
	var console bytes.Buffer
	log := zerolog.New(consoleWriter(&console))
	log.Log().Str("field", hostile).Msg(hostile)
	var hosts []admin.Host
	listed := sh.ok("hosts --json")
	if err := json.Unmarshal([]byte(listed), &hosts); err != nil || hosts[0].Hardware.Serial != hostile {
		t.Errorf("the JSON has lost the serial: %s, %v", listed, err)
	}
	for _, output := range []string{sh.ok("show " + m.MAC.String()), sh.ok("hosts"), listed, sh.ok("export csv"), sh.ok("export ansible"), console.String()} {
		if strings.Contains(output, "\x1b[2J") || strings.Contains(output, "\nrole") || strings.ContainsAny(output, "\u202e\u009b\U000e0001") {
			t.Errorf("control characters in %q", output)
		}
	}
}

// writeUselessKubeconfig names a server that is no cluster's API.
func writeUselessKubeconfig(site *loopback.Site) {
	site.Write("cluster/auth/kubeconfig", `{"apiVersion":"v1","kind":"Config","current-context":"c",
		"contexts":[{"name":"c","context":{"cluster":"c"}}],"clusters":[{"name":"c","cluster":{"server":"`+site.URL+`"}}]}`)
}

func TestOnlyTheAPICompletesBootstrap(t *testing.T) {
	sh, site := serving(t)
	sh.ok("cluster status", "prepare", "kubeconfig")
	writeUselessKubeconfig(site)
	site.Eventually("the step is assign", func() bool { return strings.Contains(sh.ok("cluster status --json"), `"step": "assign"`) })

	first, second := site.NewMachine(), site.NewMachine()
	first.Drop("role: bootstrap\n", boot.StatePending)
	second.Drop("role: control-plane\nhostname: cp0\n", boot.StatePending)
	first.Install()
	second.BootInstaller()
	sh.fails("cluster wait bootstrap-complete --no-gather --timeout 1ms", "step install", "cp0 is pending (fetched its install script)")
	second.Install()
	sh.fails("cluster wait bootstrap-complete --no-gather --timeout 1ms", "step api")
	sh.ok("cluster status --json", `"bootstrap_complete": false`)
}
