package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/doctor"
	"github.com/bootd/bootd/lab/loopback"
)

const (
	checkedSettings = "interface: nope0\nnetwork: {cidr: 198.18.0.0/24, gateway: 198.18.0.254}\n"
	checkedCluster  = checkedSettings + "cluster: {name: okd, base_domain: example.com"
	checkedWorker   = "mac: 52:54:00:00:00:01\nrole: worker\nhostname: alpha\nip: 198.18.0.11\n"
	emptyButane     = "variant: fcos\nversion: 1.5.0\n"
)

// checked is a site with the worker profiles/w1.yaml, the control-plane host profiles/cp.yaml, and some more files.
func checked(t *testing.T, namesAndTexts ...string) shell {
	sh := shell{T: t, dir: t.TempDir()}
	sh.write("bootd.yaml", checkedSettings)
	sh.write("profiles/w1.yaml", checkedWorker)
	sh.write("profiles/cp.yaml", "mac: 52:54:00:00:00:02\nrole: control-plane\n")
	for pair := range slices.Chunk(namesAndTexts, 2) {
		sh.write(pair[0], pair[1])
	}
	return sh
}

// finds compares a pattern with all that `check` finds. Each problem is a line that ends
// in the last byte of each MAC that it hurts, and each warning a line that starts with "warning: ".
func (s shell) finds(pattern string) {
	s.Helper()
	status, stdout, stderr := s.run("check", "--json")
	var result doctor.Validation
	if err := json.Unmarshal([]byte(stdout), &result); err != nil {
		s.Fatalf("%v: %s%s", err, stdout, stderr)
	}
	var lines []string
	for _, p := range result.Problems {
		hurt := []byte{}
		for _, mac := range p.MACs {
			hurt = append(hurt, mac[5])
		}
		slices.Sort(hurt)
		lines = append(lines, fmt.Sprintf("%s %d", p, hurt))
	}
	for _, p := range result.Warnings {
		lines = append(lines, "warning: "+p.String())
	}
	if got := strings.Join(lines, "\n"); !regexp.MustCompile("^" + pattern + "$").MatchString(got) {
		s.Errorf("got:\n%s\nwant:\n%s", got, pattern)
	}
	strict, _, _ := s.run("check", "--strict")
	if status != min(len(result.Problems), 1) || strict != min(len(lines), 1) {
		s.Errorf("status %d, and %d with --strict, for %q", status, strict, lines)
	}
}

func writing(path, contents string) string {
	return emptyButane + fmt.Sprintf("storage:\n  files:\n    - path: %s\n      contents: {inline: %q}\n", path, contents)
}

func embedding(local string) string {
	return emptyButane + "storage: {files: [{path: /etc/x, contents: {local: " + local + "}}]}\n"
}

func TestCheckNamesWhatIsPassedOver(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]string{
		"profiles/groups/workers.bu":          `rename it to profiles/groups/worker.bu; .*group: workers.* \[1\]`,
		"profiles/groups/wroker.ign":          `profiles/groups/worker.ign.* \[1\]`,
		"profiles/groups/masters.bu":          `profiles/groups/control-plane.bu.* \[2\]`,
		"profiles/groups/controlplane.bu":     `profiles/groups/control-plane.bu.* \[2\]`,
		"profiles/groups/al.bu":               `profiles/groups/all.bu.* \[1 2\]`,
		"profiles/groups/worker.butane":       `profiles/groups/worker.bu \[1\]`,
		"profiles/groups/worker":              `profiles/groups/worker.yaml \[1\]`,
		"profiles/groups/worker/luks.bu":      `profiles/groups/worker.bu \[1\]`,
		"profiles/group/worker.yaml":          `profiles/groups/worker.yaml \[1\]`,
		"groups/worker.bu":                    `profiles/groups/worker.bu \[1\]`,
		"profiles/worker.bu":                  `profiles/groups/worker.bu \[1\]`,
		"profiles/w1.butane":                  `profiles/w1.bu \[1\]`,
		"profiles/W-1.bu":                     `profiles/w1.bu \[1\]`,
		"profiles/w1.bu.txt":                  `profiles/w1.bu \[1\]`,
		"profiles/alpha.bu":                   `profiles/w1.bu \[1\]`,
		"profiles/52-54-00-00-00-01.bu":       `profiles/w1.bu \[1\]`,
		"profiles/w.butane":                   `profiles/w.bu \[\]`,
		"profiles/x.yam":                      `profiles/x.yaml \[\]`,
		"profiles/w.yaml.txt":                 `profiles/w.yaml \[\]`,
		"profiles/rack1/w3.yaml":              `profiles/w3.yaml \[\]`,
		"manifests/99-luks.butane":            `manifests/99-luks.bu \[\]`,
		"manifests/a.YAML":                    `manifests/a.yaml \[\]`,
		"manifests/extra/a.json":              `manifests/a.json \[\]`,
		"cluster/manifests/a.yaml":            `to manifests/a.yaml \[\]`,
		"bootd.yml":                           `into bootd.yaml, and remove it \[\]`,
		"install-config.yml":                  `to install-config.yaml \[\]`,
		"warning: profiles/w2.bu":             `no profiles/w2.yaml.*`,
		"warning: profiles/old/w1.yaml":       `profiles/w1.yaml is.*`,
		"warning: profiles/w3.yaml.off":       `profiles/w3.yaml;.*`,
		"warning: profiles/notes.txt":         `profiles/notes.yaml;.*`,
		"warning: profiles/groups/worker2.bu": `group: worker2.*profiles/groups/worker.bu`,
		"warning: manifests/notes.txt":        `is no manifest.*`,
	} {
		t.Run(file, func(t *testing.T) {
			text := emptyButane
			if strings.HasSuffix(file, ".ign") {
				text = `{"ignition":{"version":"3.2.0"}}`
			}
			checked(t, strings.TrimPrefix(file, "warning: "), text).finds(regexp.QuoteMeta(file) + ": .*" + want)
		})
	}
	inGroup := func(name string) string { return checkedWorker + "group: " + name + "\n" }
	checked(t, "profiles/w1.yaml", inGroup("storage"), "profiles/groups/storage.yaml", "", "profiles/groups/storge.bu", emptyButane).
		finds(`profiles/groups/storge.bu: .*profiles/groups/storage.bu.* \[1\]`)
	checked(t, "profiles/w1.yaml", inGroup("rack-a"), "profiles/groups/rack-a.yaml", "", "profiles/groups/rack-b.yaml", "").
		finds(`warning: profiles/groups/rack-b.yaml: no host is in this group.*`)
}

func TestAFileForSomethingElseHoldsNoHost(t *testing.T) {
	t.Parallel()
	const ignition = `{"ignition":{"version":"3.2.0"}}`
	checked(t, "profiles/w1.butane", emptyButane, "profiles/w1.ign", ignition).finds(`warning: profiles/w1.butane: is not read, and profiles/w1.ign is.*`)
	checked(t, "profiles/groups/src/worker.bu", emptyButane, "profiles/groups/worker.ign", ignition).finds(`warning: profiles/groups/src/worker.bu: .*`)
	checked(t, "profiles/groups/workers.bu", emptyButane, "profiles/groups/worker.ign", ignition).finds(`profiles/groups/workers.bu: .* \[1\]`)
	// A profile that is deleted leaves its Butane behind.
	checked(t, "profiles/nodeb.yaml", "mac: 52:54:00:00:00:03\nrole: worker\n", "profiles/nodea.bu", emptyButane).finds(`warning: profiles/nodea.bu: no host uses.*`)
	checked(t, "profiles/groups/workee.bu", emptyButane).finds(`profiles/groups/workee.bu: .* \[1\]`)
}

func TestCheckCallsNoFileUnusedThatIsInUse(t *testing.T) {
	t.Parallel()
	sh := checked(t,
		"profiles/.a.yaml", "{", "profiles/.old/a.yaml", "{", "profiles/w1.yaml~", "", "profiles/#w1.yaml#", "", "profiles/4913", "",
		"profiles/w1.yaml.bak", "", "profiles/w1.bu.swp", "", "profiles/README.md", "", "bootd.yaml.orig", "",
		"bootd.yaml", checkedSettings+"admin: {token_file: profiles/token}\n", "profiles/token", "a-token-of-some-length",
		"profiles/cp.yaml", "mac: 52:54:00:00:00:02\ngroup: workers\nbmc: {password_file: profiles/cp.pw}\n", "profiles/cp.pw", "pw",
		"profiles/groups/workers.bu", embedding("files/worker.yaml"), "profiles/groups/files/worker.yaml", "",
		"profiles/w1.bu", emptyButane+"ignition: {config: {merge: [{local: worker.ign}]}}\nstorage: {trees: [{local: tree}]}\n"+
			"passwd: {users: [{name: a, ssh_authorized_keys_local: [a.pub]}]}\n",
		"profiles/worker.ign", `{"ignition":{"version":"3.2.0"}}`, "profiles/tree/etc/w1.bu", "", "profiles/a.pub", "ssh-ed25519 AAAA",
		"profiles/groups/worker.bu", embedding(`"motd/{{ .hostname }}"`), "profiles/groups/motd/alpha", "", "profiles/groups/motd/worker-000003", "",
		"profiles/groups/motd/later", "",
		"profiles/store/b.yaml", "mac: 52:54:00:00:00:03\nrole: bootstrap\nthen: worker\n", "profiles/groups/bootstrap.bu", emptyButane,
		"manifests/a.bu", strings.NewReplacer("/etc/x", "/etc/y", emptyButane,
			"variant: openshift\nversion: 4.19.0\nmetadata: {name: a, labels: {machineconfiguration.openshift.io/role: worker}}\n").Replace(embedding("files/a.yaml")),
		"manifests/files/a.yaml", "")
	if err := os.Symlink("store/b.yaml", filepath.Join(sh.dir, "profiles/b.yaml")); err != nil {
		t.Fatal(err)
	}
	sh.finds("")

	// A broken file still uses what it names.
	sh.write("profiles/cp.yaml", "mac: 52:54:00:00:00:02\ngroup: workers\nbmc: {password_file: profiles/cp.pw}\nrole: [\n")
	sh.write("profiles/groups/workers.bu", embedding("files/worker.yaml")+"[")
	sh.finds(`profiles/cp.yaml:.* \[2\]\nprofiles/groups/workers.bu:.* \[\]`)
}

func TestANearMissHoldsOnlyHostsThatAreYetToInstall(t *testing.T) {
	sh, site := serving(t)
	installed, next, other := site.NewMachine(), site.NewMachine(), site.NewMachine()
	for _, m := range []*loopback.Machine{installed, next, other} {
		m.Discover()
	}
	installed.Drop("role: worker\n", boot.StatePending)
	installed.Install()
	next.Drop("role: worker\n", boot.StatePending)
	other.Drop("role: bootstrap\n", boot.StatePending)
	onDisk := installed.Boot()

	site.Write("profiles/groups/workers.bu", emptyButane)
	next.Await(boot.StateHeld, "rename it to profiles/groups/worker.bu")
	installed.Await(boot.StateInstalled, "")
	other.Await(boot.StatePending, "")
	if got := installed.Boot(); got != onDisk {
		t.Errorf("the installed host now gets:\n%s", got)
	}

	// It is a group of its own for as long as a profile names it.
	site.Write("profiles/x.yaml", "mac: 52:54:00:00:00:09\ngroup: workers\n")
	next.Await(boot.StatePending, "")
	site.Write("profiles/x.yaml", "mac: 52:54:00:00:00:09\n")
	next.Await(boot.StateHeld, "workers.bu")
	if err := os.Rename(filepath.Join(sh.dir, "profiles/groups/workers.bu"), filepath.Join(sh.dir, "profiles/groups/worker.bu")); err != nil {
		t.Fatal(err)
	}
	next.Await(boot.StatePending, "")
}

func TestCheckComparesButaneWithTheProfile(t *testing.T) {
	t.Parallel()
	const (
		own     = "profiles/w1.bu"
		keyfile = "/etc/NetworkManager/system-connections/eno1.nmconnection"
		renamed = `hostname: this file sets "omega", and profiles/w1.yaml gives the host "alpha".*`
		moved   = `address: this file sets 198.18.0.12, and profiles/w1.yaml gives the host 198.18.0.11.* \[1\]`
	)
	for name, c := range map[string]struct {
		files []string
		want  string
	}{
		"hostname":      {[]string{own, writing("/etc/hostname", "omega\n")}, own + `:5: ` + renamed + ` \[1\]`},
		"in a group":    {[]string{"profiles/groups/worker.bu", writing("/etc/hostname", "omega")}, `profiles/groups/worker.bu:5: ` + renamed + ` \[1\]`},
		"in Ignition":   {[]string{"profiles/w1.ign", `{"ignition":{"version":"3.2.0"},"storage":{"files":[{"path":"/etc/hostname","contents":{"source":"data:,omega"}}]}}`}, `profiles/w1.ign:1: ` + renamed},
		"by a unit":     {[]string{own, emptyButane + `systemd: {units: [{name: a.service, contents: "[Service]\nExecStart=/usr/bin/hostnamectl set-hostname omega\n"}]}`}, own + `:3: ` + renamed},
		"waived":        {[]string{own, writing("/etc/hostname", "omega"), "profiles/w1.yaml", checkedWorker + "waive: hostname\n"}, "warning: " + own + `:5: ` + renamed},
		"the same name": {[]string{own, writing("/etc/hostname", "# mine\nAlpha\n")}, ""},
		"a template":    {[]string{"profiles/groups/all.bu", writing("/etc/hostname", "{{ .hostname }}")}, ""},
		"replaced":      {[]string{"profiles/groups/worker.bu", writing("/etc/hostname", "omega"), own, writing("/etc/hostname", "alpha")}, ""},
		"keyfile":       {[]string{own, writing(keyfile, "[ipv4]\naddress1=198.18.0.12/24\n")}, own + `:6: ` + moved},
		"ifcfg":         {[]string{own, writing("/etc/sysconfig/network-scripts/ifcfg-eno1", "IPADDR=198.18.0.12\n")}, own + `:6: ` + moved},
		"argument":      {[]string{own, emptyButane + "kernel_arguments: {should_exist: ['ip=198.18.0.12::198.18.0.254:24::eno1:none']}"}, own + `:3: ` + moved},
		"another route": {[]string{own, writing(keyfile, "[ipv4]\naddress1=198.19.0.5/24,198.19.0.1\n")}, own + `:6: address: .*198.19.0.5.*`},
		"storage":       {[]string{own, writing(keyfile, "[ipv4]\naddress1=198.19.0.5/24\n")}, ""},
		"no default":    {[]string{own, writing(keyfile, "[ipv4]\naddress1=198.19.0.5/24,198.19.0.1\nnever-default=true\n")}, ""},
		"its own":       {[]string{own, writing(keyfile, "[ipv4]\naddress1={{ .ip }}/24,198.18.0.254\n")}, ""},
		"with no ip":    {[]string{"profiles/cp.bu", writing(keyfile, "[ipv4]\naddress1=198.18.0.12/24\n")}, "warning: profiles/cp.bu:6: .*add `ip: 198.18.0.12` to profiles/cp.yaml"},
	} {
		t.Run(name, func(t *testing.T) { checked(t, c.files...).finds(c.want) })
	}
}

func TestCheckKnowsTheSitesNetworkOrSaysThatItDoesNot(t *testing.T) {
	t.Parallel()
	const outside = `profiles/w1.yaml:4: address: 198.18.0.11 is outside 127.0.0.0/8.* \[1\]`
	sh := shell{T: t, dir: t.TempDir()}
	sh.ok("init --interface lo --no-probe")
	settings, _ := os.ReadFile(filepath.Join(sh.dir, "bootd.yaml"))
	sh.has(string(settings), "\n  cidr: 127.0.0.0/8")
	sh.write("profiles/w1.yaml", checkedWorker)
	sh.finds(outside)
	sh.write("bootd.yaml", "interface: lo\n")
	sh.finds(outside)

	// This computer lacks the first interface, and its own of the second name is on another network.
	for _, name := range []string{"nope0", "lo"} {
		sh.write("bootd.yaml", "interface: "+name+"\nnetwork: {gateway: 198.18.0.254}\n")
		sh.ok("check --strict", "not checked: whether addresses are in the site's network", "set network.cidr", "not checked: whether other devices answer")
	}
}

func TestCheckAsksARunningBootdWhoHasAnAddress(t *testing.T) {
	sh, site := serving(t)
	m := site.NewMachine()
	m.Discover()
	m.Drop("role: worker\nip: 127.0.0.77\n", boot.StatePending)
	m.Install()
	site.Write("profiles/"+m.MAC.Dashes()+".yaml", "role: worker\nip: 127.0.0.78\n")
	site.Write("profiles/b.yaml", "mac: 52:54:00:00:00:09\nrole: worker\nip: 127.0.0.77\n")
	site.Eventually("check fails", func() bool {
		status, stdout, _ := sh.run("check")
		return status == 1 && strings.Count(stdout, "profiles/b.yaml: address: "+m.MAC.String()+" is installed with the address 127.0.0.77") == 1
	})
}

func TestAStrictCheckFailsWhereThereIsNoSite(t *testing.T) {
	t.Parallel()
	shell{T: t, dir: t.TempDir()}.finds(`warning: bootd.yaml: is missing or empty, and there is no profile either.*`)
}

func TestCheckFindsTwoBootstrapHosts(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{checkedSettings, checkedCluster + ", control_planes: 1}\n"} {
		checked(t, "bootd.yaml", settings, "profiles/b1.yaml", "mac: 52:54:00:00:00:03\nrole: bootstrap\n", "profiles/b2.yaml", "mac: 52:54:00:00:00:04\nrole: bootstrap\n").
			finds(`profiles/b2.yaml: 2 hosts have the role bootstrap.*`)
	}
}

func TestCheckFindsMissingSecretsUnlessItIsACheckout(t *testing.T) {
	t.Parallel()
	sh := checked(t, "bootd.yaml", checkedCluster+", control_planes: 1, pull_secret: pull-secret.json}\n",
		"profiles/groups/all.yaml", "adopt: true\nbmc: {username: a, password_file: secrets/bmc}\n")
	sh.finds(`warning: bootd.yaml:3: cluster.pull_secret: cannot be read.*\nwarning: profiles/groups/all.yaml:2: bmc.password_file: .*secrets/bmc.*`)
	sh.ok("check --strict --no-secrets", "not checked: the files that hold secrets")
	sh.write("pull-secret.json", `{"auths":{}}`)
	sh.write("secrets/bmc", "pw\n")
	sh.finds("")
}

func TestBrokenSettingsBringNoFalseFindings(t *testing.T) {
	t.Parallel()
	settings := checkedSettings + "clusters: [{name: lab, base_domain: example.com, control_planes: 1, pull_secret: profiles/pull.json}]\n"
	sh := checked(t, "bootd.yaml", settings, "profiles/pull.json", "{}", "profiles/groups/all.yaml", "cluster: lab\n",
		"profiles/w1.bu", writing("/etc/hostname", "alpha.lab.example.com"), "manifests/lab/a.yaml", "apiVersion: v1\nkind: Namespace\n")
	sh.finds("")
	sh.write("bootd.yaml", settings+"nic: eth1\n")
	sh.write("install-config.yaml", "apiVersion: v1\n")
	sh.finds(`bootd.yaml:4: unknown key "nic".*`)
	sh.write("profiles/groups/workers.bu", emptyButane)
	sh.finds(`bootd.yaml:4: .*\nprofiles/groups/workers.bu: .* \[1\]`)
}

func TestANoBreakSpaceIsReadOrNamed(t *testing.T) {
	t.Parallel()
	good := writing("/etc/motd", "hi")
	for text, want := range map[string]string{
		strings.Replace(good, "  files", "\u00a0\u00a0files", 1):  `profiles/w1.bu:4: has a no-break.* \[1\]`,
		strings.Replace(good, "version: ", "version:\u00a0", 1):   `profiles/w1.bu:2: has a no-break.* \[1\]`,
		strings.Replace(good, "motd", "motd\u00a0", 1):            `warning: profiles/w1.bu:5: has a no-break.*`,
		strings.Replace(good, "hi", "{{ .role }}\u00a0", 1):       `warning: profiles/w1.bu:6: has a no-break.*`,
		strings.Replace(good, "hi", "hi\u00a0", 1) + "storag: {}": `profiles/w1.bu:7: storag.*`,
		good + "# a\u00a0comment\n":                               ``,
	} {
		checked(t, "profiles/w1.bu", text).finds(want)
	}
	config := strings.ReplaceAll("networking:\n  machineNetwork:\n    - cidr: 198.19.0.0/24\n", " ", "\u00a0")
	checked(t, "bootd.yaml", checkedCluster+", control_planes: 1}\n", "install-config.yaml", config).finds(`install-config.yaml: machineNetwork lacks the address.*`)
}

func TestCheckNamesWhatPastingBrings(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{"```yaml\na: b\n```\n": "1: a Markdown code fence.*", "a:\n\tb: c\n": "2: is indented with a tab.*"} {
		checked(t, "profiles/w1.bu", text).finds("profiles/w1.bu:" + want)
		checked(t, "install-config.yaml", text).finds("install-config.yaml: line " + want)
	}
	checked(t, "install-config.yaml", "").finds("install-config.yaml: it is empty.*")
}

func TestOneSuggestedWaiverLiftsEveryFailedCheck(t *testing.T) {
	_, site := serving(t)
	m := site.NewMachine()
	m.Hardware.CPU.Threads, m.Hardware.MemoryBytes = 1, 1<<30
	m.Discover()
	reasons := condition.Join(m.Drop("role: worker\nwaive: clock\n", boot.StateHeld).Reasons)
	waivers := regexp.MustCompile("`(waive: .*?)`").FindAllStringSubmatch(reasons, -1)
	if len(waivers) != 1 || waivers[0][1] != "waive: [clock, cpu, memory]" {
		t.Fatalf("got %s", reasons)
	}
	m.Drop("role: worker\n"+waivers[0][1]+"\n", boot.StatePending)
}
