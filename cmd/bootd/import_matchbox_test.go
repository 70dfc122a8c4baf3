package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/loopback"
)

// matchboxDir gives a Matchbox directory with a group for each machine. Its
// profiles are okd, fcos (whose config only Matchbox serves) and debian.
func matchboxDir(t *testing.T, profiles map[*loopback.Machine]string) string {
	t.Helper()
	const install = `"args":["coreos.inst.install_dev=/dev/vda","coreos.inst.ignition_url=http://matchbox.test:8080/ignition?mac=${mac:hexhyp}"]`
	files := map[string]string{
		"assets/linux":        "a kernel",
		"groups/default.json": `{"profile":"okd"}`,
		"ignition/node.yaml": "variant: fcos\nversion: 1.5.0\nstorage: {files: [{path: \"/etc/{{.hostname}}.conf\"}]}\n" +
			"ignition: {config: {merge: [{source: \"https://api-int.okd.test:22623/config/worker\"}]}}\n",
		"ignition/web.ign":     `{"ignition":{"version":"3.4.0"}}`,
		"profiles/okd.json":    `{"id":"okd","ignition_id":"node.yaml","boot":{"kernel":"/assets/linux",` + install + `}}`,
		"profiles/fcos.json":   `{"id":"fcos","ignition_id":"web.ign","boot":{"kernel":"/assets/linux",` + install + `}}`,
		"profiles/debian.json": `{"id":"debian","boot":{"kernel":"/assets/linux","args":["auto=true"]}}`,
	}
	for m, profile := range profiles {
		files["groups/"+m.MAC.Dashes()+".json"] = fmt.Sprintf(`{"profile":%q,"selector":{"mac":%q},"metadata":{"hostname":"node%d"}}`, profile, m.MAC, m.MAC[5])
	}
	sh := shell{T: t, dir: t.TempDir()}
	for file, text := range files {
		if err := os.MkdirAll(filepath.Join(sh.dir, filepath.Dir(file)), 0o755); err != nil {
			t.Fatal(err)
		}
		sh.write(file, text)
	}
	return sh.dir
}

func machineHolding(site *loopback.Site, contents inventory.Contents) *loopback.Machine {
	m := site.NewMachine()
	m.Hardware.Disks[0].Contents = contents
	return m
}

func TestImportedHostsAreNeverReinstalled(t *testing.T) {
	t.Parallel()
	site := loopback.NewSite(t)
	sh := shell{T: t, dir: site.Dir}
	site.Write("profiles/groups/all.yaml", "overwrite: true\nboot: always\n")
	running, data, empty := machineHolding(site, inventory.CoreOS), machineHolding(site, inventory.Data), site.NewMachine()
	fedora, debian, bare := machineHolding(site, inventory.CoreOS), machineHolding(site, inventory.Data), site.NewMachine()
	from := matchboxDir(t, map[*loopback.Machine]string{running: "okd", data: "okd", empty: "okd", fedora: "fcos", debian: "debian", bare: "debian"})
	sh.ok("import matchbox --dry-run "+from, "6 imported", "nothing was written")
	sh.ok("check", "Profiles: 0.")
	sh.ok("import matchbox "+from, "6 imported", "own script", "groups/default.json: is a default group", "To do:")
	sh.ok("check", "Profiles: 6. Problems: 0.")
	site.Start()
	site.Settle()

	for _, m := range []*loopback.Machine{running, data} {
		if status, _ := m.Guard(m.BootInstaller()); status != http.StatusConflict {
			t.Errorf("the guard got %d for a disk with %s", status, m.Hardware.Disks[0].Contents)
		}
	}
	running.Await(boot.StateInstalled, "")
	data.Await(boot.StateHeld, "holds data")
	data.Discover()

	url := empty.BootInstaller()
	empty.Write(url)
	_, config := empty.Get(url + "/config.ign")
	sh.has(config, "/etc/node3.conf", "/etc/from-worker")

	debian.Discover()
	debian.Await(boot.StateHeld, "bootd reinstall")
	debian.Discover()
	bare.Discover()
	bare.Await(boot.StatePending, "once")
	if script := bare.Boot(); script != "#!ipxe\nkernel /assets/linux auto=true\nboot\n" {
		t.Errorf("the script is %q", script)
	}
	_, kernel := bare.Get(site.URL + "/assets/linux")
	sh.has(kernel, "a kernel")

	sh.ok("import matchbox --json "+from, `"result": "kept"`, `"files": []`, `"not_carried"`)
	for _, m := range []*loopback.Machine{running, fedora, bare} {
		if script := m.Boot(); script != boot.DiskScript {
			t.Errorf("%s is not sent to its disk:\n%s", m.MAC, script)
		}
	}
}

func TestAnImportedHostIsAdoptedWithoutImagesOrCluster(t *testing.T) {
	t.Parallel()
	site := loopback.NewSite(t)
	running, empty := machineHolding(site, inventory.CoreOS), site.NewMachine()
	remove := func(name string) {
		if err := os.RemoveAll(filepath.Join(site.Dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	remove("assets/scos")
	shell{T: t, dir: site.Dir}.ok("import matchbox "+matchboxDir(t, map[*loopback.Machine]string{running: "okd", empty: "okd"}), "bootd assets fetch")
	remove("cluster")
	site.Start()

	running.Discover()
	running.Await(boot.StateInstalled, "")
	if !running.Announce().Reboot || running.Boot() != boot.DiskScript {
		t.Error("the adopted host is not sent back to its disk")
	}
	empty.Discover()
	empty.Await(boot.StateHeld, "no SCOS image")
}

func TestAnImportedHostWithItsOwnScriptIsAdopted(t *testing.T) {
	t.Parallel()
	site := loopback.NewSite(t)
	sh, m := shell{T: t, dir: site.Dir}, machineHolding(site, inventory.CoreOS)
	sh.ok("import matchbox "+matchboxDir(t, map[*loopback.Machine]string{m: "debian"}), "own script")
	site.Start()
	site.Settle()

	m.Discover()
	m.Await(boot.StateInstalled, "")
	if !m.Announce().Reboot || m.Boot() != boot.DiskScript {
		t.Error("the adopted host is not sent back to its disk")
	}

	sh.stdin = "yes\n"
	_, _, asked := sh.run("reinstall", m.MAC.String())
	sh.has(asked, "may be written by the profile's own script")
	m.Discover()
	sh.has(m.Boot(), "auto=true")
}

func TestMatchboxsURLs(t *testing.T) {
	sh, site := serving(t)
	m := site.NewMachine()
	m.Drop("role: worker\n", boot.StatePending)
	const labels = "/ipxe?uuid=&domain=&hostname=a;b&serial=100%&"
	script := m.Boot()
	for path, want := range map[string]struct {
		status int
		text   string
	}{
		"/":            {200, "bootd"},
		"/boot.ipxe.0": {200, boot.ChainScript(site.URL)},
		labels + "mac=52-54-00-aa-bb-01&arch=i386": {200, script},
		"/ipxe?mac=52:54:00:AA:BB:01&arch=x86_64":  {200, script},
		"/ipxe?mac=52%3A54%3A00%3Aaa%3Abb%3A01":    {200, script},
		"/ipxe?mac=52-54-00-aa-bb-09&arch=arm64":   {503, "aarch64"},
		"/ipxe?mac=ff-ff-ff-ff-ff-ff":              {400, "not the MAC"},
		"/ipxe?role=master":                        {400, "/ipxe?mac="},
		"/ignition?mac=52-54-00-aa-bb-01":          {410, "not Matchbox"},
		"/metadata":                                {410, "vars"},
		"/boot.ipxe.sig":                           {410, "signs no"},
	} {
		if status, body := m.Get(site.URL + path); status != want.status || !strings.Contains(body, want.text) || strings.Contains(body, loopback.RoleSecret) {
			t.Errorf("%s: %d %s", path, status, body)
		}
	}
	if d := m.Detail(); d.State != boot.StatePending {
		t.Errorf("reading made the host %s", d.State)
	}

	// Only a GET spends the order for a host's own script.
	site.Write("profiles/"+m.MAC.Dashes()+".ipxe", "#!ipxe\nshell\n")
	m.Await(boot.StateHeld, "no guard")
	sh.ok("reinstall --yes " + m.MAC.String())
	m.Discover()
	site.Settle()
	url := site.URL + "/ipxe?mac=" + m.MAC.Dashes()
	m.Do(http.MethodHead, url, nil)
	for _, want := range []string{"#!ipxe\nshell\n", boot.DiskScript} {
		if _, got := m.Get(url); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
