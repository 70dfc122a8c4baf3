package site

import (
	"strings"
	"testing"

	"github.com/bootd/bootd/rootfs"
)

const allBu = "profiles/groups/all.bu"

func motd(text string) string {
	return butane + "storage:\n  files:\n    - path: /etc/motd\n      contents:\n        inline: " + text + "\n"
}

func (f *fixture) says(snap *Snapshot, n int, want string) {
	f.Helper()
	if got := configs(f.ready(snap, n)); !strings.Contains(got, `"data:,`+want+`"`) {
		f.Fatalf("host %d has %s, want %s", n, got, want)
	}
}

func TestAMissingVariableHoldsOnlyItsHosts(t *testing.T) {
	f := newSite(t, allBu, motd("hi"), fileA, worker(1), fileB, worker(2, "vars: {rack: b}"))
	for _, snap := range []*Snapshot{f.edit(allBu, motd("{{ .rack }}")), f.restart()} {
		f.problem(snap, allBu+`:7: the variable "rack" is not set`, 1)
		f.blocked(snap, allBu+":7:")
		f.says(snap, 2, "b")
	}
	before := f.ready(f.Snapshot(), 2)
	snap := f.edit(fileA, worker(1, "vars: {rack: b}"))
	if f.ready(snap, 2) != before || &f.ready(snap, 1).Ignition[0].JSON[0] != &before.Ignition[0].JSON[0] {
		t.Error("the same result was translated twice")
	}
	if f.ready(f.edit(fileB, worker(2, "vars: {rack: c}")), 2).Hash == before.Hash {
		t.Error("a variable did not move the hash")
	}
}

func TestABrokenTemplateKeepsTheLastGood(t *testing.T) {
	for broken, want := range map[string]string{motd("{{ .role"): ":7: is not a valid template", motd("{{ .role }}") + "storag: {}": ":8: storag"} {
		f := newSite(t, allBu, motd("{{ .role }}"), fileA, worker(1), fileB, worker(2))
		for _, snap := range []*Snapshot{f.edit(allBu, broken), f.restart(), f.restart()} {
			f.problem(snap, allBu+want, 1, 2)
			f.says(snap, 1, "worker")
		}
		f.says(f.edit(allBu, motd("a {{ .role }}")), 1, "a worker")
	}
}

func TestATemplatesLocalFilesAreFollowed(t *testing.T) {
	f := newSite(t, fileA, worker(1, "hostname: a"), "profiles/a.bu", strings.Replace(withMOTD, "files/motd", `"files/{{ .hostname }}"`, 1))
	f.blocked(f.Snapshot(), `profiles/a.bu:3: the local file "files/a" cannot be found`)
	await := f.run(fastTick, func(*Snapshot) {})
	for _, text := range []string{"one", "two"} {
		f.write("profiles/files/a", text)
		await(func(s *Snapshot) bool { return strings.Contains(configs(s.Profiles[0]), text) })
	}
}

func TestScripts(t *testing.T) {
	const own = "profiles/a.ipxe"
	f := newSite(t, fileA, "mac: 525400000001\nboot: always\ngroup: g", "profiles/groups/g.ipxe", "#!ipxe\nchain {{ .mac }}")
	first := f.ready(f.Snapshot(), 1)
	if first.Script != "#!ipxe\nchain 52:54:00:00:00:01\n" || !first.BootAlways {
		t.Errorf("got %+v", first)
	}
	for _, snap := range []*Snapshot{f.edit(own, "\ufeff#!ipxe\r\nshell\r\n"), f.edit(own, "shell"), f.restart()} {
		if p := f.ready(snap, 1); p.Script != "#!ipxe\nshell\n" || p.Hash == first.Hash {
			t.Errorf("got %+v", p)
		}
	}
}

func TestWhichKeysShapeAnInstall(t *testing.T) {
	f := newSite(t, fileA, worker(1))
	plain := f.ready(f.Snapshot(), 1).Hash
	for line, moves := range map[string]bool{
		"disk: auto": true, "disk: {rotational: false}": true, "waive: cpu": true, "network: {mtu: 9000}": true, "network: {bond: auto}": true,
		"bmc: {username: a}": false, "labels: {a: b}": false, "taints: a:NoExecute": false, "secure_boot: true": false, "loader: a.efi": false,
	} {
		if p := f.ready(f.edit(fileA, worker(1, line)), 1); (p.Hash != plain) != moves || len(f.Snapshot().Problems) > 0 {
			t.Errorf("%s: got %+v", line, p)
		}
	}
}

func TestHostsThatDifferOnlyInFilesShareAMergeAndGetTheirOwnConfig(t *testing.T) {
	f := newSite(t, "cluster/worker.ign", ignition, allBu, motd("{{ .hostname }}"), fileA, worker(1, "hostname: one"), fileB, worker(2, "hostname: two"))
	snap := f.Snapshot()
	if f.ready(snap, 1).merge != f.ready(snap, 2).merge {
		t.Error("each host has a merge of its own")
	}
	for _, p := range snap.Profiles {
		parts, err := snap.IgnitionParts(p, Machine{Booted: p.MACs[0]})
		f.must(err)
		config, err := rootfs.HostConfig(parts)
		if err != nil || !strings.Contains(string(config), `"source":"data:,`+p.Hostname+`"`) {
			t.Errorf("%s got %s, %v", p.Hostname, config, err)
		}
	}
	if templated := f.ready(snap, 1).Hash; f.ready(f.edit(allBu, motd("one")), 1).Hash != templated {
		t.Error("the same config has another hash as a plain file")
	}
}

func TestEachHostsPlanHasItsOwnDisks(t *testing.T) {
	f := newSite(t, allBu, motd("{{ .disk }}")+"  disks: [{device: '/dev/{{ .disk }}'}]\n", fileA, worker(1, "vars: {disk: sdb}"), fileB, worker(2, "vars: {disk: sdc}"))
	for _, p := range f.Snapshot().Profiles {
		merged, err := p.Merged()
		if err != nil || merged.Storage.Disks[0].Device != "/dev/"+p.Vars["disk"] {
			t.Errorf("%s got %+v, %v", p.File, merged, err)
		}
	}
}

func TestAHostsOwnTextIsCheckedForItsHostname(t *testing.T) {
	named := strings.Replace(motd("{{ .name }}"), "/etc/motd", "/etc/hostname", 1)
	f := newSite(t, allBu, named, fileA, worker(1, "hostname: a", "vars: {name: x}"), fileB, worker(2, "hostname: b", "vars: {name: b}"))
	f.blocked(f.Snapshot(), allBu+`:5: hostname: this file sets "x"`)
	f.ready(f.Snapshot(), 2)
}

func TestEachHostsUnitsAreReadForDisksAndHostnames(t *testing.T) {
	f := newSite(t, allBu, butane+`systemd: {units: [{name: a.service, contents: "[Service]\nExecStart=/bin/{{ .run }}\n"}]}`,
		fileA, worker(1, "vars: {run: hostnamectl hostname other}"), fileB, worker(2, "vars: {run: wipefs -a /dev/sdb}"),
		"profiles/c.yaml", worker(3, "vars: {run: echo c}"), "profiles/d.yaml", worker(4, "vars: {run: echo d}"))
	snap := f.Snapshot()
	f.blocked(snap, `hostname: this file sets "other"`)
	for n, commands := range map[int]int{2: 1, 3: 0, 4: 0} {
		if merged, err := f.ready(snap, n).Merged(); err != nil || len(merged.Storage.Commands) != commands {
			t.Errorf("host %d has %+v, %v", n, merged, err)
		}
	}
	if f.ready(snap, 3).merge != f.ready(snap, 4).merge || !strings.Contains(configs(f.ready(snap, 4)), "echo d") {
		t.Error("harmless units need a merge each, or a host lacks its own")
	}
}
