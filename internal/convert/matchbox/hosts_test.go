package matchbox

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vincent-petithory/dataurl"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/rootfs"
)

func TestTheGroupIsMatchboxsChoice(t *testing.T) {
	m := newMove(t)
	m.okd("a", "a.ign", pointerTo("okd", "master", ""))
	m.okd("b", "b.ign", pointerTo("okd", "worker", ""))
	m.group("default", "b", 0, "", "")
	m.group("by-uuid", "b", 0, `"uuid":"7"`, "")
	// Most selectors win.
	m.group("1-few", "b", 1, "", "")
	m.group("1-many", "a", 1, `"uuid":"1"`, "")
	// On a tie, "mac=...,uuid=" sorts after "mac=...,serial=", whatever the files are called.
	m.group("2-a", "a", 2, `"uuid":"2"`, "")
	m.group("2-z", "b", 2, `"serial":"S2"`, "")
	// No machine sends a label of the site's own unless it is told to.
	m.group("3-plain", "a", 3, "", "")
	m.group("3-rescue", "b", 3, `"stage":"rescue"`, "")
	// The default group installs, and the second stage says what.
	m.group("4-installed", "a", 4, `"os":"installed"`, `"domain_name":"cp4.okd.test"`)
	// The config's URL has labels of its own.
	m.profile("by-url", "b.ign", "/k", "coreos.inst.ignition_url=http://${next-server}:8080/ignition?role=master&cluster=okd")
	m.group("5", "by-url", 5, "", `"hostname":"cp5"`)
	m.group("masters", "a", 0, `"role":"master","cluster":"okd"`, `"hostname":"shared"`)
	// It boots by the group with more selectors, and that URL sends no serial.
	m.group("6-plain", "a", 6, "", "")
	m.group("6-serial", "b", 6, `"serial":"S6"`, "")
	m.run()

	var groups []string
	for i, h := range m.report.Hosts {
		groups = append(groups, stem(h.Group))
		m.is(m.host(byte(i+1)).Role, "control-plane")
	}
	m.is(groups, "[1-many 2-a 3-plain 4-installed 5 6-plain]")
	m.is(m.host(4).Hostname+" "+m.host(5).Hostname, "cp4.okd.test cp5")
	m.lists("groups/default.json", "default group", "groups/by-uuid.json", "selects by uuid", "groups/1-few.json", "not the group",
		"groups/2-z.json", "not the group", "groups/1-many.json", "also selects by uuid")
	// No imported host is a worker, and the default group's machines will be.
	m.is(m.get("cluster/worker.ign"), pointerTo("okd", "worker", ""))
}

func TestASharedSecondStageIsOnlyForThoseThatAskForIt(t *testing.T) {
	m := newMove(t)
	m.okd("master", "master.ign", pointerTo("okd", "master", ""))
	m.okd("worker", "worker.ign", pointerTo("okd", "worker", ""))
	// Butane compresses a file this long.
	m.put("ignition/install.yaml", butaneHead+`storage: {files: [{path: /i, contents: {inline: "`+
		strings.Repeat("true; ", 99)+`curl http://m.test/ignition?os=installed | coreos-installer"}}]}`)
	m.profile("install", "install.yaml", "/k", "ignition.config.url="+ignitionURL)
	m.group("installed", "worker", 0, `"os":"installed"`, `"site":"a"`)
	m.group("1", "master", 1, "", "")
	m.group("2", "install", 2, "", `"rack":"r2"`)
	m.run()
	m.is([]any{m.host(1).Role, m.host(2).Role, m.host(2).Vars, len(m.host(2).Ignition)}, "[control-plane worker map[os:installed rack:r2 site:a] 0]")
	m.lists("ignition/install.yaml", "config of the installer")
}

func TestKernelArgumentsBecomeSettings(t *testing.T) {
	m := newMove(t)
	master := pointerTo("okd", "master", "")
	m.okd("1", "master.ign", master, "coreos.inst.install_dev=sda console=ttyS1 token="+secret,
		"ip=198.18.0.11::198.18.0.254:255.255.255.0:cp0.okd.test:bond0.100:none:9000", "nameserver=198.18.0.53",
		"bond=bond0:eno1,eno2:mode=4,lacp_rate=fast", "vlan=bond0.100:bond0", "ip=198.51.100.7:::24::eno3:none", "ip=[2001:db8::7]:::64::eno4:none")
	m.okd("2", "master.ign", master, "ip=eno1:dhcp:1400", "bond=bond0:eno1,eno2", "coreos.inst.install_dev=/dev/disk/by-path/pci-0000:00:17.0-ata-1")
	m.okd("3", "master.ign", master, "ip=::::cp2:eno1:dhcp", "bond=bond0:eno1:mode=fastest", "coreos.inst.install_dev=/dev/sda1")
	m.group("1", "1", 1, "", `"hostname":"other","ip":"198.18.0.99"`)
	m.group("2", "2", 2, "", `"ip":"198.18.0.12","hostname":"cp1\noverwrite: true","rack":"a: #7","slot":3,"keys":["a"]`)
	m.group("3", "3", 3, "", "")
	m.run()

	first, second := m.host(1), m.host(2)
	m.is([]any{first.Hostname, first.IP, first.IPFromDHCP, first.Disk.Path, first.Network.VLAN, first.Network.MTU}, "[cp0.okd.test 198.18.0.11 false /dev/sda 100 9000]")
	m.is(*first.Network.Bond, "{Members:[eno1 eno2] Mode:802.3ad Options:map[lacp_rate:fast miimon:100] Early:false}")
	m.is([]any{second.Hostname, second.IP, second.IPFromDHCP, second.Disk.Path, second.Network.MTU, second.Network.Bond.Mode, second.Vars["rack"], second.Vars["slot"]},
		"[control-plane-aabb02 198.18.0.12 true /dev/disk/by-path/pci-0000:00:17.0-ata-1 1400 balance-rr a: #7 3]")
	m.is(m.host(3).Hostname, "cp2")
	m.lists("profiles/1.json", "(console, token)", "profiles/1.json", "ip=198.51.100.7", "profiles/1.json", "ip=[2001:db8::7]",
		"profiles", "gateway 198.18.0.254", "profiles", "198.18.0.53", "groups/2.json", "is not a hostname", "groups/2.json", "(keys)",
		"profiles/3.json", "is a partition", "profiles/3.json", "fastest")
}

// effective gives the plain files of the config that bootd would install, and
// the sources that it merges.
func (m *move) effective(n byte) map[string]string {
	m.Helper()
	p := m.host(n)
	config, err := rootfs.HostConfig(rootfs.Host{Role: m.site.Cluster.Ignition[p.Role], Fragments: p.Ignition, Hostname: p.Hostname})
	m.must(err)
	o := outlineOf(config)
	files := map[string]string{}
	for _, merged := range o.Ignition.Config.Merge {
		files["merge"] += *merged.Source + " "
	}
	for _, file := range o.Storage.Files {
		url, err := dataurl.DecodeString(*file.Contents.Source)
		m.must(err)
		files[file.Path] = string(url.Data)
	}
	return files
}

func TestTheEffectiveConfigHoldsWhatMatchboxServed(t *testing.T) {
	const head = butaneHead + "ignition: {config: {merge: [{source: \"https://api-int.okd.test:22623/config/worker\"}]}}\nstorage:\n  files:\n    - path: /etc/site\n"
	inline := func(text string) string { return head + "      contents:\n        inline: " + text + "\n" }
	m := newMove(t)
	cases := []struct{ template, metadata, served, file string }{
		{inline(`"{{.rack}} {{.mac}}"`), `"rack":"r1"`, "r1 52:54:00:aa:bb:01", "groups/matchbox-t0.bu"},
		{inline(`"{{.rack}} {{.mac}}"`), `"rack":"r2","mac":"overridden"`, "r2 52:54:00:aa:bb:02", "groups/matchbox-t0.bu"},
		// bootd would drop the spaces.
		{inline(`"{{.rack}} {{.mac}}"`), `"rack":" r3 "`, " r3  52:54:00:aa:bb:03", "52-54-00-aa-bb-03.bu"},
		{inline(`"{{range .peers}}{{.}};{{end}}{{.site.name}}"`), `"peers":["a","b"],"site":{"name":"x"}`, "a;b;x", "52-54-00-aa-bb-04.bu"},
		// In bootd, .role is the host's own, and "false" is text and so true.
		{inline(`"{{.role}}"`), `"role":"storage"`, "storage", "52-54-00-aa-bb-05.bu"},
		{inline(`"{{if .gpu}}yes{{else}}no{{end}}"`), `"gpu":false`, "no", "52-54-00-aa-bb-06.bu"},
		{inline(`"{{.request.query.mac}} {{"{{"}}x}}"`), "", "52:54:00:aa:bb:07 {{x}}", "52-54-00-aa-bb-07.bu"},
		// Matchbox lets a value add structure, and passes over a warning.
		{head + "      {{.more}}\n", `"more":"contents: {inline: added}"`, "added", "52-54-00-aa-bb-08.bu"},
		{inline("{{.n}}") + "misspelt: 1\n", `"n":"` + secret + `"`, secret, "52-54-00-aa-bb-09.ign"},
	}
	var templates []string
	for i, c := range cases {
		if !slices.Contains(templates, c.template) {
			templates = append(templates, c.template)
		}
		name := fmt.Sprint("t", slices.Index(templates, c.template))
		m.okd(name, name+".yaml", c.template)
		m.group(fmt.Sprint(i), name, byte(i+1), "", c.metadata)
	}
	m.run()
	for i, c := range cases {
		files := m.effective(byte(i + 1))
		m.is(files["/etc/site"], c.served)
		m.is(files["merge"], "https://api-int.okd.test:22623/config/worker ")
		m.is(m.host(byte(i + 1)).Ignition[0].File, "profiles/"+c.file)
	}
	m.is(m.get("profiles/groups/matchbox-t0.bu"), cases[0].template)
	m.lists("ignition/t4.yaml", "request variables", "ignition/t1.yaml", "its own rendering")
}

func TestRoleFilesGoToTheCluster(t *testing.T) {
	m := newMove(t)
	named := func(name string) string {
		return pointerTo("okd", "master", `,"passwd":{},"storage":{"files":[{"path":"/etc/hostname","contents":{"source":"data:,`+name+`"}}]}`)
	}
	m.okd("1", "first.ign", bootstrapIgn)
	m.okd("2", "cp0.ign", named("cp0"))
	m.okd("3", "cp1.ign", named("cp1"))
	m.put("assets/w.ign", pointerTo("okd", "worker", ""))
	m.profile("4", "", "/k", "coreos.inst.ignition_url=http://matchbox.test/assets/w.ign")
	m.okd("5", "5.yaml", butaneHead+"ignition: {config: {merge: [{source: \"http://matchbox.test/assets/w.ign\"}]}}\nstorage: {files: [{path: /a, contents: {inline: b}}]}")
	m.okd("6", "older.ign", strings.Replace(bootstrapIgn, secret, "other", 1))
	for n := range byte(6) {
		m.group(fmt.Sprint(n+1), fmt.Sprint(n+1), n+1, "", "")
	}
	m.run()

	m.is(m.get("cluster/bootstrap.ign"), bootstrapIgn)
	m.is(m.get("cluster/worker.ign"), pointerTo("okd", "worker", ""))
	m.is(sameJSON([]byte(m.get("cluster/master.ign")), []byte(pointerTo("okd", "master", ""))), "true")
	m.is([]boot.Role{m.host(1).Role, m.host(2).Role, m.host(4).Role}, "[bootstrap control-plane worker]")
	m.is(m.host(3).Hostname, "cp1")
	m.is(m.effective(3), "map[/etc/hostname:cp1 merge:https://api-int.okd.test:22623/config/master ]")
	m.is(m.effective(5), "map[/a:b /etc/hostname:worker-aabb05\n merge:https://api-int.okd.test:22623/config/worker ]")
	m.skipped(6)
	m.lacks("assets/w.ign")
	m.lists("ignition/older.ign", "one config for role bootstrap", "assets/w.ign", "secret", "ignition", "kubeconfig")
}

func TestASiteHasOneCluster(t *testing.T) {
	m := newMove(t)
	m.okd("a", "a.ign", pointerTo("a", "master", ""))
	m.okd("b", "b.ign", pointerTo("b", "worker", ""))
	m.okd("c", "c.ign", pointerTo("b", "master", ""))
	m.group("a", "a", 1, "", "")
	m.group("b", "b", 2, "", "")
	m.group("c", "c", 3, "", "")
	m.run()
	m.skipped(1, 2, 3)
	m.lacks("cluster")

	own := strings.Replace(pointerTo("b", "worker", ""), `"version"`, `"security":{"tls":{"certificateAuthorities":[{"source":"data:,newer"}]}},"version"`, 1)
	m.save(m.to, "cluster/worker.ign", own)
	m.run()
	m.skipped(1)
	m.is([]boot.Role{m.host(2).Role, m.host(3).Role}, "[worker control-plane]")
	m.is(m.get("cluster/worker.ign"), own)
	m.lacks("cluster/master.ign")
	m.lists("ignition/a.ign", "several clusters", "ignition/b.ign", "differs from the site's", "ignition/c.ign", "another install")
}

func TestANameGivesARoleOnlyForOKD(t *testing.T) {
	m := newMove(t)
	const fcos, plain = "/assets/fedora-coreos-kernel", `{"ignition":{"version":"3.4.0"}}`
	m.put("ignition/plain.ign", plain)
	m.put("ignition/master.ign", plain)
	m.put("ignition/worker.yaml", butaneHead+"systemd: {units: [{name: kubelet.service}]}")
	m.profile("1", "master.ign", fcos)
	m.profile("okd-worker", "plain.ign", fcos)
	m.profile("3", "", fcos, "coreos.inst.ignition_url=http://web.test/bootstrap.ign")
	m.profile("k8s-worker", "plain.ign", fcos)
	m.profile("5", "worker.yaml", fcos)
	m.profile("6", "master.ign", "/assets/flatcar/vmlinuz")
	m.profile("okd-master-install", "plain.ign", fcos, "ignition.config.url="+ignitionURL)
	for i, profile := range []string{"1", "okd-worker", "3", "k8s-worker", "5", "6", "okd-master-install"} {
		m.group(fmt.Sprint(i), profile, byte(i+1), "", "")
	}
	m.run()
	for i, want := range []boot.Role{boot.RoleControlPlane, boot.RoleWorker, boot.RoleBootstrap, "", "", "", ""} {
		if p := m.host(byte(i + 1)); want != "" && p.Role != want || (want == "") != (p.Script != "") {
			t.Errorf("host %d: role %s, script %q", i+1, p.Role, p.Script)
		}
	}
	m.is(m.get("cluster/master.ign"), plain)
}

func TestOtherSystemsKeepTheirScripts(t *testing.T) {
	m := newMove(t)
	m.put("assets/debian/linux", "kernel")
	m.put("assets/debian/initrd.gz", "initrd")
	m.put("profiles/debian.json", `{"id":"debian","cloud_id":"c.yaml","generic_id":"g","boot":{"kernel":"assets/debian/linux",
		"initrd":["--name main /assets/debian/initrd.gz"],"args":["initrd=main","mac=${mac:hexhyp}","x={{y}}"]}}`)
	m.put("ignition/install.yaml", butaneHead+`storage: {files: [{path: /i, contents: {inline: "curl http://m.test/ignition.sig?os=installed"}}]}`)
	m.put("ignition/final.yaml", butaneHead+"passwd: {users: [{name: {{.user}}}]}")
	m.put("ignition/old.yaml", "passwd: {users: [{name: core}]}")
	m.profile("install", "install.yaml", "/assets/flatcar/gone", "flatcar.config.url="+ignitionURL+"&key="+secret)
	m.profile("final", "final.yaml", "")
	m.profile("old", "old.yaml", "http://m.test:8080/assets/debian/linux", "coreos.config.url="+ignitionURL)
	m.group("1", "debian", 1, "", "")
	m.group("2", "install", 2, "", "")
	m.group("2-installed", "final", 2, `"os":"installed"`, `"user":"ops"`)
	m.group("3", "old", 3, "", "")
	m.run()

	m.is(m.host(1).Script, "#!ipxe\nkernel /assets/debian/linux initrd=main mac=${mac:hexhyp} x={{y}}\ninitrd --name main /assets/debian/initrd.gz\nboot\n")
	m.is([]boot.Role{m.host(1).Role, m.host(2).Role, m.host(3).Role}, "[discovery ignore ignore]")
	m.is(m.get("profiles/matchbox/52-54-00-aa-bb-02-installed.ign"), `{"ignition":{"version":"3.4.0"},"passwd":{"users":[{"name":"ops"}]}}`)
	m.is(outlineOf([]byte(m.get("profiles/matchbox/52-54-00-aa-bb-02.ign"))).Storage.Files[0].Path, "/i")
	m.lists("cloud/c.yaml", "cloud config", "generic/g", "generic config", "profiles/install.json", "/ignition, which bootd refuses",
		"profiles/install.json", "/assets/flatcar/gone", "ignition/install.yaml", "signature", "ignition/old.yaml", "Container Linux Config",
		"profiles/old.json", `"m.test:8080"`)
}
