package appliance_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/loopback"
)

// denied checks that a request in m's name is refused, and that m's timeline says so.
func denied(t *testing.T, m, impostor *loopback.Machine, method, url string, message any) {
	t.Helper()
	before := m.Detail()
	status, answer := impostor.Do(method, url, marshal(t, message))
	if status != http.StatusForbidden || strings.Contains(answer, loopback.RoleSecret) || strings.Contains(answer, "/install/") {
		t.Fatalf("%s %s from an impostor got %d: %s", method, url, status, answer)
	}
	after := m.Detail()
	last := after.Timeline[len(after.Timeline)-1]
	if last.Kind != timeline.KindDenied || !strings.Contains(last.Text, impostor.Address.String()) {
		t.Errorf("after %s the timeline ends with %+v", url, last)
	}
	if after.State != before.State || after.IP != before.IP {
		t.Errorf("%s made a host that was %s at %s %s at %s", url, before.State, before.IP, after.State, after.IP)
	}
}

func announceURL(s *loopback.Site, mac boot.MAC) string {
	return s.URL + "/hosts/" + mac.Dashes() + "/announce"
}

// awaitDenial announces an impostor until the host's timeline has a refusal with some text.
func awaitDenial(s *loopback.Site, m, impostor *loopback.Machine, text string) {
	s.Eventually("the impostor is refused", func() bool {
		impostor.Announce()
		return slices.ContainsFunc(m.Detail().Timeline, func(e timeline.Entry) bool {
			return e.Kind == timeline.KindDenied && strings.Contains(e.Text, text)
		})
	})
}

func TestAnotherAddressOnTheLinkGetsNothing(t *testing.T) {
	s, m := start(t)
	impostor := s.NewMachine()
	m.Drop("role: bootstrap\n", boot.StatePending)
	s.Settle()
	denied(t, m, impostor, http.MethodGet, s.URL+boot.ScriptPath(m.MAC), nil)
	denied(t, m, impostor, http.MethodPost, announceURL(s, m.MAC), inventory.Announcement{})

	// It has seen the install's URL on the wire, and has the machine's inventory.
	url := m.BootInstaller()
	denied(t, m, impostor, http.MethodGet, url+"/live.ign", nil)
	denied(t, m, impostor, http.MethodPost, url+"/guard", m.Hardware)
	m.Write(url)
	denied(t, m, impostor, http.MethodPost, url+"/guard", m.Hardware)
	denied(t, m, impostor, http.MethodGet, url+"/config.ign", nil)
	denied(t, m, impostor, http.MethodPost, url+"/result", inventory.Result{OK: true})

	// Not even its MAC gets the config to a second address, nor does a restart of bootd.
	impostor.MAC = m.MAC
	s.Start()
	denied(t, m, impostor, http.MethodGet, url+"/config.ign", nil)
	denied(t, m, impostor, http.MethodPost, url+"/result", inventory.Result{OK: true})
	if status, _ := impostor.Do(http.MethodPost, url+"/guard", marshal(t, m.Hardware)); status != http.StatusConflict {
		t.Errorf("a copy of the guard's request got %d", status)
	}

	if !strings.Contains(get(t, m, url+"/config.ign", http.StatusOK), loopback.RoleSecret) {
		t.Error("the machine did not get its config")
	}
	m.Report(url, inventory.Result{OK: true})
	if d := m.Await(boot.StateInstalled, ""); d.Identified != "neighbour" {
		t.Errorf("it was identified by %q", d.Identified)
	}
}

func marshal(t *testing.T, message any) []byte {
	t.Helper()
	body, err := json.Marshal(message)
	must(t, err)
	return body
}

func TestAHostOnTheLinkIsNotSoughtBehindARouter(t *testing.T) {
	s, m := start(t)
	m.Discover()
	m.Drop(worker, boot.StatePending)
	impostor := s.NewMachine()
	impostor.Routed = true
	denied(t, m, impostor, http.MethodGet, s.URL+boot.ScriptPath(m.MAC), nil)
	denied(t, m, impostor, http.MethodPost, announceURL(s, m.MAC), inventory.Announcement{})
}

func TestBehindARouterTheGuardMustMatchDiscovery(t *testing.T) {
	s, m := start(t)
	m.Routed, m.Hardware.System.Serial = true, "REAL-1"
	m.Drop(worker, boot.StatePending)
	m.Discover()
	s.Eventually("it is told to restart", func() bool { return m.Announce().Reboot })

	impostor := s.NewMachine()
	impostor.Routed, impostor.MAC = true, m.MAC
	impostor.Hardware.Interfaces = m.Hardware.Interfaces
	url := impostor.BootInstaller()
	s.Settle()
	for _, serial := range []string{"", "OTHER-2"} {
		impostor.Hardware.System.Serial = serial
		status, answer := impostor.Do(http.MethodPost, url+"/guard", marshal(t, impostor.Hardware))
		if status != http.StatusConflict || strings.Contains(answer, "REAL-1") {
			t.Errorf("with the serial %q the impostor's guard got %d: %s", serial, status, answer)
		}
	}
	get(t, impostor, url+"/config.ign", http.StatusServiceUnavailable)

	// Its stamp does not make the host installed, and it is never told to restart as the host.
	impostor.Hardware.System.Serial = "OTHER-3"
	impostor.Hardware.Disks[0].Contents = inventory.CoreOS
	impostor.Hardware.Disks[0].Stamp = &inventory.Stamp{InstallID: "forged", Role: "worker", ClusterID: loopback.ClusterID}
	awaitDenial(s, m, impostor, "OTHER-3")
	if standing := impostor.Announce(); standing.Reboot || standing.State != string(boot.StatePending) {
		t.Errorf("the impostor was told %+v", standing)
	}

	m.Install()
	if d := m.Detail(); d.Identified != "hardware" || d.Inventory.System.Serial != "REAL-1" || d.Reason != "" {
		t.Errorf("it was identified by %q, as %+v: %s", d.Identified, d.Inventory.System, d.Reason)
	}
}

func TestListingAHostsMACTakesNothingOfIt(t *testing.T) {
	s, unseen := start(t)
	discovered := s.NewMachine()
	discovered.Discover()
	for _, m := range []*loopback.Machine{unseen, discovered} {
		m.Drop("role: worker\n", boot.StatePending)
		impostor := s.NewMachine()
		impostor.Hardware.Interfaces = append(impostor.Hardware.Interfaces, m.Hardware.Interfaces...)
		impostor.Discover()
		impostor.Await(boot.StateDiscovered, "bootd replace "+m.MAC.String())
		denied(t, m, impostor, http.MethodGet, s.URL+boot.ScriptPath(m.MAC), nil)
		m.Install()
	}
}

func TestASecondClaimantIsAStandingProblem(t *testing.T) {
	s, first := start(t)
	first.Drop("role: bootstrap\n", boot.StatePending)
	first.Write(first.BootInstaller())

	second := s.NewMachine()
	second.MAC, second.Hardware.Interfaces = first.MAC, first.Hardware.Interfaces
	second.Hardware.System.Serial = "REAL-1"
	second.Install()
	s.Start()
	second.Await(boot.StateInstalled, "bootd cluster reset")
	status, err := s.Admin.Status(t.Context())
	must(t, err)
	if !slices.ContainsFunc(status.Problems, func(p site.Problem) bool {
		return strings.Contains(p.Message, first.Address.String()) && strings.Contains(p.Message, "rotate the pull secret")
	}) {
		t.Errorf("the problems are %+v", status.Problems)
	}
}
