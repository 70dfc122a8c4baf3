package appliance_test

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/loopback"
)

const worker = "role: worker\nhostname: w0\n"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T) (*loopback.Site, *loopback.Machine) {
	t.Helper()
	t.Parallel()
	s := loopback.NewSite(t)
	s.Start()
	return s, s.NewMachine()
}

func get(t *testing.T, m *loopback.Machine, url string, want int) string {
	t.Helper()
	status, body := m.Get(url)
	if status != want {
		t.Fatalf("GET %s: %d %s, want %d", path.Base(url), status, body, want)
	}
	return body
}

func guard(t *testing.T, m *loopback.Machine, url string, want int) {
	t.Helper()
	if status, _ := m.Guard(url); status != want {
		t.Fatalf("the guard got %d, want %d (%+v)", status, want, m.Detail().Host)
	}
}

func bootsDisk(t *testing.T, m *loopback.Machine) {
	t.Helper()
	if script := m.Boot(); script != boot.DiskScript {
		t.Fatalf("the machine is not left to its disk:\n%s", script)
	}
}

func order(t *testing.T, s *loopback.Site, m *loopback.Machine) {
	t.Helper()
	_, err := s.Admin.Order(t.Context(), m.MAC.String(), admin.Agreement{})
	must(t, err)
}

func TestFromUnknownToInstalled(t *testing.T) {
	s, m := start(t)
	m.Discover()
	m.Await(boot.StateDiscovered, "")
	draftPath := filepath.Join(s.Dir, "discovered", m.MAC.Dashes()+".yaml")
	var draft []byte
	s.Eventually("the draft is there", func() bool { draft, _ = os.ReadFile(draftPath); return draft != nil })
	if !strings.Contains(string(draft), "DISK1") || !strings.Contains(string(draft), "480") || m.Announce().Reboot {
		t.Fatalf("an unassigned host is rebooted, or its draft lacks the disk:\n%s", draft)
	}

	s.StopClock()
	s.Write("profiles/"+m.MAC.Dashes()+".bu", "variant: fcos\nversion: 1.4.0\nstorage:\n  files:\n    - path: /etc/from-butane\n")
	m.Drop(worker, boot.StatePending)
	if !m.Announce().Reboot {
		t.Error("a host with a role is not told to restart")
	}
	s.Eventually("the draft is gone", func() bool { _, err := os.Stat(draftPath); return err != nil })

	script := m.Boot()
	if !strings.Contains(script, "coreos.inst.install_dev="+boot.InstallDevice+" ") {
		t.Errorf("the script names a real device:\n%s", script)
	}
	for _, url := range assetURL.FindAllString(script, -1) {
		get(t, m, url, http.StatusOK)
	}
	url := m.BootInstaller()
	if live := get(t, m, url+"/live.ign", http.StatusOK); strings.Contains(live, loopback.RoleSecret) {
		t.Error("the live config has the role's secrets")
	}
	get(t, m, url+"/config.ign", http.StatusServiceUnavailable)
	guard(t, m, url, http.StatusServiceUnavailable)
	if d := m.Detail(); d.State != boot.StatePending || d.Attempts != 0 {
		t.Fatalf("fetches moved the host to %s, attempt %d", d.State, d.Attempts)
	}

	m.Write(url)
	m.Await(boot.StateInstalling, "")
	config := get(t, m, url+"/config.ign", http.StatusOK)
	for _, want := range []string{"/etc/from-worker", "/etc/from-butane", "/etc/hostname", `"version":"3.3.0"`} {
		if !strings.Contains(config, want) {
			t.Errorf("the config lacks %s:\n%s", want, config)
		}
	}
	midway, _ := json.Marshal(m.Detail())
	for range 2 {
		if status := m.Report(url, inventory.Result{OK: true}); status != http.StatusOK {
			t.Errorf("the result got %d", status)
		}
	}

	d := m.Await(boot.StateInstalled, "")
	bootsDisk(t, m)
	get(t, m, url+"/live.ign", http.StatusGone)
	get(t, m, url+"/config.ign", http.StatusGone)
	guard(t, m, url, http.StatusConflict)
	for _, kind := range []timeline.Kind{timeline.KindScript, timeline.KindKernel, timeline.KindInitrd, timeline.KindRootfs, timeline.KindLive, timeline.KindGoAhead, timeline.KindConfig, timeline.KindInstalled} {
		if !slices.ContainsFunc(d.Timeline, func(e timeline.Entry) bool { return e.Kind == kind }) {
			t.Errorf("the timeline has no %s", kind)
		}
	}
	for _, secret := range []string{path.Base(url), loopback.RoleSecret} {
		if strings.Contains(s.Log()+string(midway), secret) {
			t.Errorf("the log or the API has the secret %s", secret)
		}
	}
}

func TestOnlyASignedURLWorks(t *testing.T) {
	_, m := start(t)
	m.Drop(worker, boot.StatePending)
	url := m.BootInstaller()
	m.Write(url)
	for i := strings.LastIndex(url, "/") + 1; i < len(url); i += 5 {
		other := map[bool]string{true: "1", false: "0"}[url[i] == '0']
		get(t, m, url[:i]+other+url[i+1:]+"/config.ign", http.StatusNotFound)
	}
}

func TestAnEditReachesTheNextBootAndNotThisOne(t *testing.T) {
	s, m := start(t)
	m.Drop(worker, boot.StatePending)
	stale := m.BootInstaller()
	m.Drop("role: worker\nhostname: w1\n", boot.StatePending)
	s.Eventually("the edit is in force", func() bool { return m.Detail().Hostname == "w1" })
	s.Settle()
	get(t, m, stale+"/live.ign", http.StatusOK)
	guard(t, m, stale, http.StatusConflict)

	url := m.BootInstaller()
	m.Write(url)
	frozen := get(t, m, url+"/config.ign", http.StatusOK)
	get(t, m, stale+"/config.ign", http.StatusServiceUnavailable)
	s.Write("profiles/"+m.MAC.Dashes()+".yaml", "role: bootstrap\n")
	s.Start()
	if get(t, m, url+"/config.ign", http.StatusOK) != frozen {
		t.Error("an edit and a restart changed the config of a running install")
	}
	m.Report(url, inventory.Result{OK: true})
	if d := m.Await(boot.StateInstalled, "drift"); d.Role != boot.RoleWorker || d.Hostname != "w1" {
		t.Errorf("installed as %+v", d.Host)
	}
}

func TestNothingButAnOrderWipesAnInstall(t *testing.T) {
	for name, upset := range map[string]func(*testing.T, *loopback.Site, *loopback.Machine){
		"state is deleted": func(t *testing.T, s *loopback.Site, _ *loopback.Machine) {
			s.Stop()
			must(t, os.RemoveAll(filepath.Join(s.Dir, "state")))
			s.Start()
		},
		"the host is forgotten": func(t *testing.T, s *loopback.Site, _ *loopback.Machine) {
			_, err := s.Admin.Forget(t.Context(), "w0")
			must(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, m := start(t)
			m.Drop(worker+"overwrite: true\n", boot.StatePending)
			old := m.Install()
			upset(t, s, m)
			s.Settle()
			if status, _ := m.Get(old + "/live.ign"); status < 400 || status >= 500 {
				t.Errorf("the old URL gives %d", status)
			}
			guard(t, m, m.BootInstaller(), http.StatusConflict)
			m.Await(boot.StateInstalled, "")
			bootsDisk(t, m)
		})
	}
}

func TestAnOrderInstallsOnceAndNoBackupBringsItBack(t *testing.T) {
	s, m := start(t)
	m.Drop(worker, boot.StatePending)
	first := m.Install()
	order(t, s, m)
	s.Stop()
	state, backup := filepath.Join(s.Dir, "state"), filepath.Join(t.TempDir(), "state")
	must(t, exec.Command("cp", "-a", state, backup).Run())
	s.Start()

	m.Report(first, inventory.Result{OK: true})
	m.Await(boot.StatePending, "reinstall")
	if m.Install() == first {
		t.Error("two installs share a URL")
	}
	bootsDisk(t, m)

	s.Stop()
	must(t, os.RemoveAll(state))
	must(t, exec.Command("cp", "-a", backup, state).Run())
	s.Start()
	bootsDisk(t, m)
}

func TestAnOrderLapses(t *testing.T) {
	s, m := start(t)
	m.Drop(worker, boot.StatePending)
	m.Install()
	order(t, s, m)
	url := m.BootInstaller()
	s.Skip(host.OrderLifetime)
	get(t, m, url+"/live.ign", http.StatusOK)
	guard(t, m, url, http.StatusConflict)
	bootsDisk(t, m)
}

func TestARefusedHostGoesToDiscoveryAndCanBeAdopted(t *testing.T) {
	s, m := start(t)
	m.Hardware.Disks[0].Contents = inventory.CoreOS
	m.Drop(worker, boot.StatePending)
	s.Settle()
	guard(t, m, m.BootInstaller(), http.StatusConflict)
	m.Discover()
	if standing := m.Announce(); standing.State != "held" || standing.Reboot {
		t.Errorf("got %+v", standing)
	}
	m.Drop(worker+"adopt: true\n", boot.StateInstalled)
	if !m.Announce().Reboot {
		t.Error("an adopted host stays in discovery")
	}
	s.Write("profiles/"+m.MAC.Dashes()+".yaml", worker)
	s.Start()
	bootsDisk(t, m)
}

func TestWhatTheSiteLacksHoldsAHost(t *testing.T) {
	s, m := start(t)
	s.Stop()
	must(t, os.RemoveAll(filepath.Join(s.Dir, "assets", "scos")))
	must(t, os.Remove(filepath.Join(s.Dir, "cluster", "master.ign")))
	s.Start()
	m.Drop("role: master\n", boot.StateHeld)
	m.Await(boot.StateHeld, "bootd assets import scos")
	s.Import(assets.SCOS, "scos-2-live-kernel.x86_64", "scos-2-live-initramfs.x86_64.img", "scos-2-live-rootfs.x86_64.img")
	m.Await(boot.StateHeld, "cluster/master.ign")
	s.Write("cluster/master.ign", `{"ignition":{"version":"3.2.0"}}`)
	m.Await(boot.StatePending, "")

	rootfs, _ := filepath.Glob(filepath.Join(s.Dir, "assets/scos/*/*/*rootfs*"))
	must(t, os.Remove(rootfs[0]))
	m.Await(boot.StateHeld, "SCOS image")
}

func TestAnInstalledHostKeepsItsNameAndAddressFromOthers(t *testing.T) {
	s, m := start(t)
	m.Drop(worker+"ip: 127.0.0.11\n", boot.StatePending)
	if script := m.Boot(); !strings.Contains(script, "ip=127.0.0.11::127.0.0.254:255.0.0.0:w0::none") {
		t.Errorf("no static address in:\n%s", script)
	}
	m.Install()
	must(t, os.Remove(filepath.Join(s.Dir, "profiles", m.MAC.Dashes()+".yaml")))
	s.Eventually("the profile is gone", func() bool { return m.Detail().Profile == "" })

	other := s.NewMachine()
	other.Drop(worker, boot.StateHeld)
	other.Await(boot.StateHeld, "installed with the hostname w0")
	other.Drop("role: worker\nip: 127.0.0.11\n", boot.StateHeld)
	other.Await(boot.StateHeld, "installed with the address")
	_, err := s.Admin.Forget(t.Context(), m.MAC.String())
	must(t, err)
	other.Await(boot.StatePending, "")
}

func TestABrokenProfileKeepsItsLastGoodVersion(t *testing.T) {
	s, m := start(t)
	m.Drop(worker, boot.StatePending)
	m.Drop(worker+"rolle: x\n", boot.StatePending)
	m.Await(boot.StatePending, m.MAC.Dashes()+".yaml:3")
	s.Start()
	if d := m.Await(boot.StatePending, ".yaml:3"); d.Hostname != "w0" {
		t.Errorf("got %+v", d.Host)
	}
}

func TestAnUnreadableStoreOffersNoBootUntilItIsMended(t *testing.T) {
	s, m := start(t)
	m.Drop(worker, boot.StatePending)
	url := m.BootInstaller()
	s.Stop()
	s.Write("state/bootd.db", strings.Repeat("damage", 10000))
	s.Start()
	m.Await(boot.StatePending, "bootd.db")
	bootsDisk(t, m)
	guard(t, m, url, http.StatusServiceUnavailable)
	if _, err := s.Admin.Order(t.Context(), "w0", admin.Agreement{}); err == nil {
		t.Error("an order was taken")
	}

	must(t, os.Remove(filepath.Join(s.Dir, "state", "bootd.db")))
	s.Eventually("the store is back", func() bool { return m.Detail().Reason == "" })
	m.Install()
}

func TestASecondNICMakesNoSecondHost(t *testing.T) {
	s, m := start(t)
	first, second := m.MAC, boot.MAC{2, 0, 0, 0, 0, 2}
	// Some BMCs show every server a USB NIC with the same MAC.
	shared := inventory.Interface{Name: "usb0", MAC: "be:3a:f2:b6:05:9f"}
	m.Hardware.Interfaces = append(m.Hardware.Interfaces, inventory.Interface{Name: "eth1", MAC: second.String()}, shared)
	m.Discover()
	m.Drop(worker, boot.StatePending)
	m.MAC = second
	m.Install()
	m.MAC = first
	bootsDisk(t, m)

	neighbour := s.NewMachine()
	neighbour.Hardware.Interfaces = append(neighbour.Hardware.Interfaces, shared)
	neighbour.Discover()
	s.Start()
	hosts, err := s.Admin.Hosts(t.Context())
	must(t, err)
	want := []boot.State{boot.StateInstalled, boot.StateDiscovered}
	if !slices.EqualFunc(hosts, want, func(h admin.Host, state boot.State) bool { return h.State == state }) {
		t.Errorf("got %+v", hosts)
	}
}

func TestADraftThatIsBeingEditedIsLeftAlone(t *testing.T) {
	s, m := start(t)
	name := "discovered/" + m.MAC.Dashes() + ".yaml"
	draftHas := func(name, text string) func() bool {
		return func() bool {
			data, _ := os.ReadFile(filepath.Join(s.Dir, name))
			return strings.Contains(string(data), text)
		}
	}
	for _, serial := range []string{"OLD", "NEW"} {
		m.Hardware.Disks[0].Serial = serial
		m.Discover()
		s.Eventually("the draft has "+serial, draftHas(name, serial))
	}
	s.Write(name, "role: worker # mine\n")
	m.Hardware.Disks[0].Serial = "NEWER"
	m.Discover()
	later := s.NewMachine()
	later.Discover()
	s.Eventually("a later draft is written", draftHas("discovered/"+later.MAC.Dashes()+".yaml", "DISK2"))
	s.Stop()
	if !draftHas(name, "# mine")() {
		t.Error("the operator's edit was overwritten")
	}
}

func TestMachinesWithOneUUIDAndSerialStayApart(t *testing.T) {
	s, first := start(t)
	second := s.NewMachine()
	for _, m := range []*loopback.Machine{first, second} {
		m.Hardware.System = inventory.System{Serial: "To be filled by O.E.M.", UUID: "03000200-0400-0500-0006-000700080009"}
		m.Discover()
	}
	first.Drop(worker, boot.StatePending)
	second.Await(boot.StateDiscovered, "")
}

func TestTheMACsOfOneProfileShareOneInstall(t *testing.T) {
	s, m := start(t)
	s.Write("profiles/node.yaml", worker+"mac: [\"02:00:00:00:00:02\", \""+m.MAC.String()+"\"]\n")
	m.Await(boot.StatePending, "")
	m.Install()
	m.MAC = boot.MAC{2, 0, 0, 0, 0, 2}
	bootsDisk(t, m)
}

func TestAProfileDoesNotFollowACardToAnotherMachine(t *testing.T) {
	s, m := start(t)
	const card = "02:00:00:00:00:02"
	s.Write("profiles/other.yaml", worker+"mac: [\"02:00:00:00:00:01\", \""+card+"\"]\n")
	s.Eventually("the profile is in force", func() bool { _, err := s.Admin.Host(t.Context(), "w0"); return err == nil })
	m.Hardware.Interfaces = append(m.Hardware.Interfaces, inventory.Interface{MAC: card})
	m.Discover()
	m.Await(boot.StateDiscovered, "")
}

func TestTheAgentSuitsTheKernelThatBooted(t *testing.T) {
	s, m := start(t)
	s.Import(assets.SCOS, "scos-9.0.1-0-live-kernel.aarch64", "scos-9.0.1-0-live-initramfs.aarch64.img", "scos-9.0.1-0-live-rootfs.aarch64.img")
	m.Drop(worker, boot.StatePending)
	var script string
	s.Eventually("the image is there", func() bool {
		_, script = m.Get(s.URL + boot.ScriptPath(m.MAC) + "?arch=arm64")
		return strings.Contains(script, "live.ign")
	})
	_, rest, _ := strings.Cut(script, "ignition.config.url=")
	url, _, _ := strings.Cut(rest, "/live.ign")
	if live := get(t, m, url+"/live.ign", http.StatusOK); !strings.Contains(live, "/agent/arm64") {
		t.Errorf("got %s", live)
	}

	m.Hardware.BootID, m.Hardware.CPU.Architecture = "b", "aarch64"
	m.Write(url)
	m.Report(url, inventory.Result{Error: "cannot fetch " + url})
	if d := m.Await(boot.StateInstalling, "cannot fetch"); strings.Contains(d.Reason+s.Log(), path.Base(url)) {
		t.Errorf("the secret came out in %q", d.Reason)
	}
}

func TestAProfilesOwnScriptIsServedOnce(t *testing.T) {
	const script = "#!ipxe\nchain http://198.18.0.9/other\n"
	s, m := start(t)
	s.StopClock()
	s.Write("profiles/"+m.MAC.Dashes()+".ipxe", script)
	m.Drop("hostname: other\n", boot.StateHeld)
	m.Discover()
	m.Await(boot.StatePending, "own script")
	get(t, m, s.URL+boot.ScriptPath(m.MAC), http.StatusServiceUnavailable)
	s.Settle()
	m.Do(http.MethodHead, s.URL+boot.ScriptPath(m.MAC), nil)
	if !m.Announce().Reboot || m.Boot() != script {
		t.Error("the machine is not restarted into its script")
	}
	s.Start()
	bootsDisk(t, m)
}
