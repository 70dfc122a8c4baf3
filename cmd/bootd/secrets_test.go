package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/bmc"
	"github.com/bootd/bootd/lab/loopback"
)

// notRun has the commands that the test leaves out, each with its reason.
var notRun = map[string]string{
	"bootd serve":               "the site runs the appliance, and keeps its log",
	"bootd dashboard":           "its job is to print the token",
	"bootd cluster gather":      "gatherFrom takes its place",
	"bootd assets fetch":        "it reads none of the site's secrets",
	"bootd assets import":       "it reads none of the site's secrets",
	"bootd import agent-config": "its secrets are those of another file",
	"bootd import matchbox":     "its secrets are those of another directory",
}

func TestSecretsStayWhereTheyBelong(t *testing.T) {
	t.Parallel()
	s := newSecretSite(t)
	finishEvents := s.followEvents()
	bootstrap, master, unassigned := s.site.NewMachine(), s.site.NewMachine(), s.site.NewMachine()
	hosts := []*loopback.Machine{bootstrap, master, unassigned}
	for _, m := range hosts {
		m.Discover()
	}
	s.assignAfterMistakes(bootstrap, master)

	s.postAHold(unassigned)

	journal := s.installAfterFailures(bootstrap, "pull secret", "manifest", "kubeconfig key")
	s.look(hosts...)
	journal += s.installAfterFailures(master, "role's Ignition")
	s.site.Eventually("the cluster's API has answered", func() bool { return strings.Contains(s.ok("cluster status"), "ConfigMap") })
	s.refuses("cluster wait bootstrap-complete --no-gather --timeout 1ms")
	s.refuses("cluster wait install-complete --no-gather --timeout 1ms")
	s.look(hosts...)
	s.gatherFrom(journal)
	s.site.Eventually("there is a draft", func() bool {
		draft, err := os.ReadFile(s.path("discovered/" + unassigned.MAC.Dashes() + ".yaml"))
		s.note("the draft", string(draft))
		return err == nil
	})
	s.note("hosts.json", string(s.read("cluster/hosts.json")))

	archive := filepath.Join(t.TempDir(), "site.tar.gz")
	s.succeeds("backup " + archive)
	s.refuses("restore " + archive)
	data, err := os.ReadFile(archive)
	s.must(err)
	stored := slices.DeleteFunc(slices.Sorted(maps.Keys(s.secrets)), isURL)
	if found := s.secrets.in(data); !slices.Equal(found, stored) {
		t.Errorf("the backup holds %q, want %q", found, stored)
	}
	modes := s.documentedModes()
	s.checkFiles(modes)

	s.refuses("erase n1") // It shows its plan, and gets no answer.
	s.stdin = s.ok("export csv")
	for _, line := range []string{
		"import csv -", "power on n1", "reboot n1", "power off n1", "rediscover n1", "plan", "plan n1", "plan --from " + s.site.Dir, "schema profile", "reinstall n1 --yes --force",
		"replace n0 02:00:00:00:00:08", "remove 02:00:00:00:00:08 --yes", "forget " + unassigned.MAC.String(), "cluster reset --yes",
	} {
		s.succeeds(line)
	}
	s.site.Eventually("operations and phases are posted, and the failing webhook is a warning", func() bool {
		return strings.Contains(s.posted(), `"kind":"operation"`) && strings.Contains(s.posted(), `"kind":"phase"`) && s.hasProblem("notify[1]")
	})
	s.lookAtOperations()
	s.walk(false, hosts...)
	s.checkFiles(modes)
	s.site.Stop()
	finishEvents()
	s.note("what was posted", s.posted())
	s.note("the log", s.site.Log())

	s.has(s.site.Log(), `"level":"debug"`, "cannot fetch")
	s.has(string(s.shown["the event stream"]), "cannot fetch")
	s.checkCoverage(modes, archive)
	for source, text := range s.shown {
		if s.secrets.in(text) == nil {
			continue
		}
		t.Errorf("%s holds: %s", source, strings.Join(s.secrets.in(text), ", "))
		for line := range bytes.Lines(text) {
			if s.secrets.in(line) != nil {
				t.Logf("%.400q", line)
			}
		}
	}
}

func isURL(secret string) bool { return strings.HasPrefix(secret, "URL") }

// assignAfterMistakes names the hosts n0 and n1, and gives them Ignition and a BMC.
func (s *secretSite) assignAfterMistakes(bootstrap, master *loopback.Machine) {
	newBMC := func() string {
		l, err := net.Listen("tcp4", "127.0.0.1:0")
		s.must(err)
		s.Cleanup(bmc.Redfish{Login: bmc.Login{Username: "admin", Password: bmcMarker}, Machines: []bmc.Machine{&bmc.Recorder{}}}.Serve(l).Close)
		return "redfish://" + l.Addr().String()
	}
	const group = "profiles/groups/all"
	settings := "bmc: {address: '" + newBMC() + "', username: admin, password_file: secrets/bmc, insecure: true}\n"
	// n1 has the group's BMC, and n0 may not share it.
	s.site.Write("profiles/"+bootstrap.MAC.Dashes()+".yaml", "role: discovery\nbmc: {address: '"+newBMC()+"'}\n")
	s.succeeds("assign " + master.MAC.String() + " control-plane --hostname n1 --ip " + master.Address.String())
	s.succeeds("assign " + bootstrap.MAC.String() + " bootstrap --hostname n0 --ip " + bootstrap.Address.String())

	for _, file := range []struct {
		name, text string
		slips      [][2]string
	}{
		{group + ".yaml", settings, [][2]string{{"password_file: secrets/bmc", "password: " + bmcMarker}, {"://", "://admin:" + bmcMarker + "@"}}},
		{group + ".bu", markedButane, [][2]string{{"inline: ", "inline: \""}, {"inline: ", "source: "}, {"contents:\n        inline:", "mode:"}, {"inline: ", "inline: *"}, {"[Service]", "[Service"}}},
		{group + ".ign", markedIgnition, [][2]string{{`"` + ignitionMarker, ignitionMarker}, {"passwordHash", "uid"}}},
	} {
		for _, slip := range file.slips {
			s.plant(file.name, strings.Replace(file.text, slip[0], slip[1], 1))
			s.refuses("check")
			s.site.Eventually("bootd has the fault in "+file.name, func() bool { return s.hasProblem(file.name) })
			s.succeeds("hosts")
			s.succeeds("show n1")
			s.plant(file.name, file.text)
			s.site.Eventually("bootd has the mended "+file.name, func() bool { return !s.hasProblem(file.name) })
		}
	}
	for _, wrong := range []string{bmcMarker + "x", bmcMarker + "\nadmin"} {
		s.plant("secrets/bmc", wrong)
		s.refuses("power status n1")
	}
	s.plant("secrets/bmc", bmcMarker)
	s.succeeds("power status n1")
}

// postAHold holds a host for a fault next to a secret, until that has been posted.
func (s *secretSite) postAHold(m *loopback.Machine) {
	stem := "profiles/" + m.MAC.Dashes()
	s.plant(stem+".bu", strings.Replace(markedButane, "inline: ", "source: ", 1))
	m.Drop("role: worker\nhostname: n2\nip: "+m.Address.String()+"\n", boot.StateHeld)
	s.site.Eventually("the hold is posted", func() bool {
		s.site.Skip(200 * time.Millisecond)
		return strings.Contains(s.posted(), "n2 is held") && strings.Contains(s.posted(), stem+".bu")
	})
	s.must(errors.Join(os.Remove(s.path(stem+".yaml")), os.Remove(s.path(stem+".bu"))))
	m.Await(boot.StateDiscovered, "")
}

func (s *secretSite) hasProblem(file string) bool {
	_, status := s.ask(http.MethodGet, "/api/v1/status", tokenMarker, "")
	return strings.Contains(status, file)
}

// installAfterFailures wants the secrets in the host's config, and gives what its journal would hold.
func (s *secretSite) installAfterFailures(m *loopback.Machine, own ...string) (journal string) {
	m.Await(boot.StatePending, "")
	refused := func(method, url, body string) {
		s.Helper()
		status, answer := m.Do(method, url, []byte(body))
		if s.note("the boot port", answer); status == http.StatusOK {
			s.Errorf("%s %s was served", method, url)
		}
	}
	for attempt, ok := range []bool{false, true} {
		url := m.BootInstaller()
		name := fmt.Sprint("URL of ", m.MAC, " in attempt ", attempt)
		s.secrets[name] = []byte(path.Base(url))
		refused(http.MethodGet, url+"/config.ign", "")
		refused(http.MethodGet, url+"00/live.ign", "")
		refused(http.MethodGet, url+"/other.ign", "")
		refused(http.MethodPost, url+"/live.ign", "")
		refused(http.MethodPost, url+"/guard", "{")
		_, live := m.Get(url + "/live.ign")
		if found := s.secrets.in([]byte(live)); !slices.Contains(found, name) || slices.ContainsFunc(found, func(name string) bool { return !isURL(name) }) {
			s.Errorf("live.ign holds %q", found)
		}
		blank := m.Hardware.Disks[0]
		if m.Write(url); !ok {
			m.Hardware.Disks[0] = blank
		}
		_, config := m.Get(url + "/config.ign")
		found := s.secrets.in([]byte(config))
		for _, secret := range append(own, "Butane", "Ignition", "unit's environment") {
			if !slices.Contains(found, secret) {
				s.Errorf("config.ign lacks the %s", secret)
			}
		}
		s.note("the database", string(s.read("state/bootd.db")))
		s.walk(true, m)
		m.Report(url, inventory.Result{OK: ok, Error: "cannot fetch " + url + "/config.ign"})
		refused(http.MethodGet, url+"/config.ign", "")
		journal += "Command line: ignition.config.url=" + url + "/live.ign\n"
	}
	m.Await(boot.StateInstalled, "")
	s.note("the database", string(s.read("state/bootd.db")))
	for _, route := range []string{"/assets/%2e%2e/state/install.key", "/assets/%2e%2e/cluster/bootstrap.ign", "/ipxe/%2e%2e/%2e%2e/bootd.yaml", "/api/v1/hosts", "/metrics"} {
		refused(http.MethodGet, s.site.URL+route, "")
	}
	_, kickstart := m.Get(s.site.URL + "/discovery.ks")
	s.note("the boot port", kickstart+m.Boot())
	return journal
}

// look runs all that only reads.
func (s *secretSite) look(hosts ...*loopback.Machine) {
	s.walk(true, hosts...)
	lines := []string{
		"hosts", "events", "show n0", "show n1", "show n0 --ignition", "show n1 --ignition", "check", "assets list", "cluster status",
		"export dnsmasq", "export kea", "export dhcpd", "export haproxy", "export ansible", "export csv", "export bind --out " + s.TempDir(),
	}
	for _, format := range []string{"", " --json"} {
		for _, line := range lines {
			s.succeeds(line + format)
		}
		for _, verb := range []string{"report", "shutdown --yes", "startup", "approve"} {
			s.refuses("cluster " + verb + format)
		}
		for _, line := range []string{"export keepalived", "failover status", "failover check", "failover accept --yes", "store move etcd", "store move bbolt"} {
			s.refuses(line + format)
		}
		s.refuses("trust n0 --yes" + format)
		// Without an interface it asks nothing of the network.
		s.refuses("doctor --interface nope0" + format)
	}
}

func (s *secretSite) lookAtOperations() {
	s.succeeds("operations")
	var all []struct{ ID string }
	s.must(json.Unmarshal([]byte(s.ok("operations --json")), &all))
	for _, op := range all {
		s.succeeds("operations " + op.ID)
		status, _ := s.ask(http.MethodGet, "/api/v1/operations/"+op.ID, tokenMarker, "")
		s.served["GET /api/v1/operations/{id}"] = status == http.StatusOK
	}
}

// checkCoverage fails when a new command or route has stayed outside the test.
func (s *secretSite) checkCoverage(modes map[string]*documentedMode, archive string) {
	for name, served := range s.served {
		// The backup and the token are for the socket alone, and this site is no group.
		refused := slices.Contains([]string{"GET /api/v1/backup", "GET /api/v1/dashboard", "GET /api/v1/failover"}, name)
		if strings.HasPrefix(name, "GET ") && served == refused {
			s.Errorf("%s: served over TCP: %v", name, served)
		}
	}
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		name := cmd.CommandPath()
		if notRun[name] != "" || slices.Contains([]string{"completion", "version"}, cmd.Name()) {
			return
		}
		if !cmd.HasSubCommands() && !s.ran[name] {
			s.Errorf("the test does not run `%s`", name)
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(newRoot())

	s.checkMode(modes["bootd-backup-*.tar.gz"], archive)
	for pattern, mode := range modes {
		if !mode.seen {
			s.Errorf("docs/security.md has %s, and there was no such file", pattern)
		}
	}
}
