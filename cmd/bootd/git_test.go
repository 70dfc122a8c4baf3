package main

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/inventory"
)

func TestEveryCommandTakesJSON(t *testing.T) {
	for _, cmd := range everyCommand(newRoot()) {
		if !cmd.HasSubCommands() && cmd.Flags().Lookup("json") == nil {
			t.Errorf("%s has no --json", cmd.CommandPath())
		}
	}
	sh, site := serving(t)
	m := site.NewMachine()
	m.Discover()
	for _, line := range []string{"version --licences", "completion bash", "schema group", "forget " + m.MAC.String()} {
		if out := sh.ok(line + " --json"); !json.Valid([]byte(out)) {
			t.Errorf("%s printed %s", line, out)
		}
	}
	status, out, errs := sh.run("cluster", "wait", "--timeout", "50ms", "--no-gather", "--json")
	for line := range strings.Lines(out) {
		if !json.Valid([]byte(line)) {
			t.Errorf("wait printed %s", line)
		}
	}
	if status != exitFailure || out == "" || errs == "" {
		t.Errorf("wait: %d, %q, %q", status, out, errs)
	}
}

func TestAssignChangesOneKey(t *testing.T) {
	sh, site := serving(t)
	m := site.NewMachine()
	m.Hardware.Disks[0].Contents = inventory.Data
	m.Discover()
	m.Drop("role: worker\nhostname: w0\n", boot.StateHeld)
	sh.ok("assign w0 --ip "+m.Address.String(), "is held")
	sh.ok("assign w0 --hostname w1 --disk DISK1", "is held")
	_, out, errs := sh.run("assign", "w1", "--overwrite")
	if d := m.Detail(); d.State != boot.StatePending || d.Role != boot.RoleWorker || d.IP != m.Address || errs != "" {
		t.Errorf("%s%s%+v", out, errs, d.Host)
	}
	sh.ok("assign w1 --overwrite=false", "is held")
	sh.fails("assign w1 wroker --ip 198.18.0.9", "unknown role")
	_, _, errs = sh.run("assign", "02:00:00:00:09:09", "worker")
	sh.has(errs, "never seen 02:00:00:00:09:09")
}

func TestNewFilesPointToCurrentSchemas(t *testing.T) {
	sh := shell{T: t, dir: t.TempDir()}
	if out := sh.ok("init --no-probe --json"); !json.Valid([]byte(out)) {
		t.Errorf("init printed %s", out)
	}
	sh.stdin = "mac,role\n02:00:00:00:00:01,ignore\n"
	sh.ok("import csv -")
	running, site := serving(t)
	site.Stop()
	site.Write("schemas/profile.json", "{}")
	site.Start()
	running.ok("assign 02:00:00:00:00:02 ignore")
	m := site.NewMachine()
	m.Discover()
	draft := filepath.Join(site.Dir, "discovered", m.MAC.Dashes()+".yaml")
	site.Eventually("there is a draft", func() bool {
		_, err := os.Stat(draft)
		return err == nil
	})
	for file, kind := range map[string]string{
		filepath.Join(sh.dir, "bootd.yaml"): "settings", filepath.Join(sh.dir, "profiles/02-00-00-00-00-01.yaml"): "profile",
		filepath.Join(site.Dir, "profiles/02-00-00-00-00-02.yaml"): "profile", draft: "profile",
	} {
		text, err := os.ReadFile(file)
		sh.must(err)
		match := regexp.MustCompile(`(?m)^# yaml-language-server: \$schema=(.*)$`).FindSubmatch(text)
		if match == nil {
			t.Fatalf("%s points to no schema:\n%s", file, text)
		}
		schema, err := os.ReadFile(filepath.Join(filepath.Dir(file), string(match[1])))
		if err != nil || string(schema) != sh.ok("schema "+kind) {
			t.Errorf("%s does not point to the schema of %s: %v", file, kind, err)
		}
	}
}

func TestPlanFromACheckout(t *testing.T) {
	sh, site := serving(t)
	const butane = "variant: fcos\nversion: 1.5.0\nstorage: {files: [{path: /etc/key, contents: {local: files/a.key}}]}\n"
	site.Write("profiles/groups/files/a.key", "secret")
	site.Write("profiles/groups/worker.bu", butane)
	site.Write("profiles/spare.yaml", "mac: 02:00:00:00:08:01\nrole: ignore\nhostname: spare\n")
	node, full := site.NewMachine(), site.NewMachine()
	node.Discover()
	node.Drop("role: worker\nhostname: w0\n", boot.StatePending)
	node.Install()
	full.Hardware.Disks[0].Contents, full.Hardware.Disks[0].Filesystem.Type = inventory.Data, "xfs"
	full.Discover()

	clone := shell{T: t, dir: t.TempDir()}
	sh.fails("plan --from "+clone.dir, "neither bootd.yaml nor profiles")
	own := "profiles/" + node.MAC.Dashes() + ".yaml"
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(site.Dir, name))
		sh.must(err)
		return string(text)
	}
	for _, name := range []string{"bootd.yaml", own, "profiles/spare.yaml", "profiles/groups/worker.bu"} {
		clone.write(name, read(name))
	}
	clone.write(".gitignore", "*.key\n")
	from := "plan --from " + clone.dir
	sh.ok(from, "No host would start to install", "No host and no setting would change", "profiles/groups/files/a.key")

	clone.write("bootd.yaml", read("bootd.yaml")+"install: {reboot: manual}\n")
	clone.write(own, "role: worker\nhostname: renamed\n")
	clone.write("profiles/groups/pool.yaml", "hostname: pool-{n}\n")
	clone.write("profiles/full.yaml", "mac: "+full.MAC.String()+"\nrole: worker\ngroup: pool\noverwrite: true\n")
	clone.write("profiles/new.yaml", "mac: 02:00:00:00:08:02\nrole: worker\ngroup: none\n")
	clone.write("profiles/broken.yaml", "\nrole: boss\n")
	sh.must(os.Remove(filepath.Join(clone.dir, "profiles/spare.yaml")))
	// Drafts and records follow the machines on their own, so the API stands in for those.
	everything := func() map[string]string {
		all := map[string]string{"hosts": sh.ok("hosts --json"), "events": sh.ok("events --json")}
		sh.must(fs.WalkDir(os.DirFS(site.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
			if name == "discovered" {
				return fs.SkipDir
			}
			if err == nil && entry.Type().IsRegular() && filepath.Dir(name) != "state" {
				all[name] = read(name)
			}
			return err
		}))
		return all
	}
	sh.ok("plan")
	before := everything()
	status, out, _ := sh.run(strings.Fields(from)...)
	sh.has(out, "What is on vda is given up", "XFS", `there is no group "none"`, "New drift", "w0 -> renamed",
		"loses its profile, and would be gone", "install.reboot changes", "profiles/broken.yaml:2")
	if status != exitFailure || !strings.HasPrefix(out, "pool-1 ("+full.MAC.String()+") would start to install") {
		t.Errorf("status %d:\n%s", status, out)
	}
	if !maps.Equal(before, everything()) {
		t.Error("the plan has changed the site")
	}

	clone.write("bootd.yaml", read("bootd.yaml")+"http: {port: 9}\n")
	var plan admin.CheckoutPlan
	_, out, _ = sh.run(strings.Fields(from + " --json")...)
	sh.must(json.Unmarshal([]byte(out), &plan))
	if len(plan.Disks) != 1 || !plan.Disks[0].Confirm || strings.Join(plan.RestartDue, ",") != "http.port" {
		t.Errorf("%s", out)
	}
	// An address is judged by the checkout's own networks.
	clone.write("profiles/new.yaml", "mac: 02:00:00:00:08:02\nrole: worker\nip: 198.51.100.9\n")
	_, out, _ = sh.run(strings.Fields(from)...)
	sh.has(out, "profiles/new.yaml:3")
	clone.write("bootd.yaml", strings.Replace(read("bootd.yaml"), "mode: off", "mode: off, subnets: [{cidr: 198.51.100.0/24, gateway: 198.51.100.1}]", 1))
	_, out, _ = sh.run(strings.Fields(from)...)
	sh.has(out, "dhcp.subnets changes")
	sh.hasNot(out, "profiles/new.yaml:3")
	clone.write("bootd.yaml", "dhcp: {mode: relay}\n")
	_, out, _ = sh.run(strings.Fields(from)...)
	sh.has(out, "bootd.yaml:1: dhcp.mode", "last good settings")
	sh.must(os.Symlink(filepath.Join(site.Dir, "bootd.yaml"), filepath.Join(clone.dir, "profiles/link.yaml")))
	sh.fails(from, "profiles/link.yaml")
}
