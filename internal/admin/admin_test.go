package admin_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/host"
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

// site is a running bootd, and a way to its API.
type site struct {
	*loopback.Site
	t         *testing.T
	transport *http.Transport
}

// prepare adds to the usual settings.
func prepare(t *testing.T, settings string) site {
	t.Parallel()
	s := site{loopback.NewSite(t), t, &http.Transport{DisableKeepAlives: true}}
	usual, err := os.ReadFile(filepath.Join(s.Dir, "bootd.yaml"))
	must(t, err)
	s.Write("bootd.yaml", string(usual)+settings)
	return s
}

func start(t *testing.T) site {
	s := prepare(t, "")
	s.Start()
	return s
}

type reply struct {
	status int
	header http.Header
	body   string
}

// open takes a request such as "GET /metrics", and headers such as "Host: a".
// It sends the token unless they have an Authorization of their own.
func (s site) open(request, body string, headers ...string) *http.Response {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.AdminURL+path, strings.NewReader(body))
	must(s.t, err)
	req.Header.Set("Authorization", "Bearer "+s.Token)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	req.Host = req.Header.Get("Host")
	resp, err := s.transport.RoundTrip(req)
	must(s.t, err)
	s.t.Cleanup(func() { _ = resp.Body.Close() })
	return resp
}

func (s site) expect(status int, request, body string, headers ...string) reply {
	s.t.Helper()
	resp := s.open(request, body, headers...)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	must(s.t, err)
	if resp.StatusCode != status {
		s.t.Errorf("%s with %q: %d %s, want %d", request, headers, resp.StatusCode, answer, status)
	}
	return reply{resp.StatusCode, resp.Header, string(answer)}
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestAHostsRowAndChecks(t *testing.T) {
	s := start(t)
	m := s.NewMachine()
	m.Hardware.System, m.Hardware.MemoryBytes = inventory.System{Vendor: "Acme", Product: "R1", Serial: "<b>1"}, 4<<30
	m.Hardware.Interfaces[0].LLDP = inventory.Neighbour{Switch: "tor1", Port: "Eth7"}
	m.Hardware.Interfaces = slices.Insert(m.Hardware.Interfaces, 0, inventory.Interface{MAC: "02:00:00:00:00:09", LLDP: inventory.Neighbour{Switch: "other"}})
	m.Hardware.Disks = append(m.Hardware.Disks, inventory.Disk{Name: "sda", SizeBytes: 8e9, Removable: true, Contents: inventory.Data})
	m.Discover()
	d := m.Detail()
	if *d.Hardware != (admin.Hardware{Vendor: "Acme", Product: "R1", Serial: "<b>1", Threads: 8, MemoryBytes: 4 << 30, Disks: 1, DiskBytes: 480e9}) ||
		*d.Switch != (admin.Switch{Name: "tor1", Port: "Eth7"}) || d.Checks != nil {
		t.Errorf("discovered: %+v, %+v, %+v", d.Hardware, d.Switch, d.Checks)
	}

	checksAre := func(d admin.Detail, want map[string]host.CheckStatus) {
		t.Helper()
		for name, status := range want {
			if !slices.ContainsFunc(d.Checks, func(c host.Result) bool { return string(c.Name) == name && c.Status == status }) || d.Disk != "vda" {
				t.Errorf("%s is not %s, or the disk is not vda: %q, %+v", name, status, d.Disk, d.Checks)
			}
		}
	}
	checksAre(m.Drop(worker, boot.StateHeld), map[string]host.CheckStatus{"memory": host.Failed, "cpu": host.Passed, "clock": host.Warned})
	s.Write("profiles/groups/small.yaml", "waive: [memory]\n")
	checksAre(m.Drop(worker+"group: small\n", boot.StatePending), map[string]host.CheckStatus{"memory": host.Waived, "old-install": host.Passed})
	m.Install()
	checksAre(m.Detail(), map[string]host.CheckStatus{"memory": host.Waived, "disk": host.Passed})
	d, err := s.Admin.Order(t.Context(), "W0", admin.Agreement{})
	if err != nil || !d.Ordered || d.Group != "small" {
		t.Errorf("ordered: %+v, %v", d.Host, err)
	}
}

func TestARequestThatIsNotUnderstoodChangesNothing(t *testing.T) {
	s := start(t)
	m := s.NewMachine()
	m.Drop(worker, boot.StatePending)
	for _, request := range []string{"POST /api/v1/hosts/w0/order", "POST /api/v1/hosts/w0/rediscovery", "POST /api/v1/hosts/w0/reboot", "DELETE /api/v1/hosts/w0"} {
		has(t, s.expect(400, request, `{"dry_run":true}`).body, "nothing was done")
		s.expect(400, request, "dry_run=true")
		s.expect(400, request+"?dry_run=true", "")
	}
	s.expect(400, "POST /api/v1/hosts/w0/order", `{"plan":null}`)
	s.expect(400, "POST /api/v1/hosts/w0/order", `{"plan":""}`)
	if m.Detail().Ordered {
		t.Error("a reinstall was ordered")
	}
	s.expect(200, "POST /api/v1/hosts/w0/order", "{}")
	s.expect(200, "POST /api/v1/hosts/w0/order", "")

	s.expect(400, "PATCH /api/v1/hosts/02:00:00:00:00:01/profile", "{}")
	has(t, s.expect(400, "PATCH /api/v1/hosts/02:00:00:00:00:01/profile", "{"+strings.Repeat(" ", 16<<20)).body, "too large")
	s.expect(404, "GET /api/v1/hosts/02:00:00:00:00:01", "")
}

func TestStatus(t *testing.T) {
	s := prepare(t, "")
	for _, name := range []string{"gpu.yaml", "gpu.bu", "master.yml", ".gpu.yaml.swp", "files/motd"} {
		s.Write("profiles/groups/"+name, "")
	}
	s.Write("profiles/a.yaml", "role: boss\n")
	s.Write("state/ssh.key", "damaged")
	s.Write("state/bootd.db", strings.Repeat("damaged", 2000))
	s.Start()
	status, err := s.Admin.Status(t.Context())
	must(t, err)
	if status.Interface != "lo" || status.DHCPMode != "off" || !slices.Equal(status.Groups, []string{"control-plane", "gpu"}) {
		t.Errorf("%+v", status)
	}
	has(t, s.expect(200, "GET /api/v1/status", "").body, "profiles/a.yaml", "no machine gets a boot file", "not a usable SSH key")
	has(t, s.expect(200, "GET /metrics", "").body, "bootd_store_up 0")
}

func TestTimelineOverAllHosts(t *testing.T) {
	s := start(t)
	var macs []boot.MAC
	for range 9 {
		m := s.NewMachine()
		m.MAC[5] = 100 - m.MAC[5] // the latest has the lowest
		m.Boot()
		macs = append(macs, m.MAC)
	}
	entries, err := s.Admin.Timeline(t.Context(), "", 2)
	if err != nil || len(entries) != 2 || entries[0].MAC != macs[7] || entries[1].MAC != macs[8] {
		t.Errorf("the latest two: %+v, %v", entries, err)
	}
	entries, err = s.Admin.Timeline(t.Context(), macs[3].Dashes(), 0)
	if err != nil || len(entries) != 1 || entries[0].MAC != macs[3] || entries[0].Kind != timeline.KindScript {
		t.Errorf("one host's: %+v, %v", entries, err)
	}
	for _, limit := range []string{"0", "-1", "x", "10001"} {
		has(t, s.expect(400, "GET /api/v1/timeline?limit="+limit, "").body, "from 1 to 10000")
	}
}

func TestTheResetOfALargeClusterCanBeConfirmed(t *testing.T) {
	s := start(t)
	row := admin.Host{MAC: boot.MAC{2}, Hardware: &admin.Hardware{}}
	_, err := s.Admin.Reset(t.Context(), admin.Reset{Hosts: slices.Repeat([]admin.Host{row}, 2000)})
	has(t, fmt.Sprint(err), "changed meanwhile")
}

func TestErrorsHaveKinds(t *testing.T) {
	s := start(t)
	m := s.NewMachine()
	m.Boot()
	_, noHost := s.Admin.Host(t.Context(), "nobody")
	_, refused := s.Admin.Replace(t.Context(), m.MAC.String(), admin.Replacement{By: "02:00:00:00:00:01"})
	s.Stop()
	_, stopped := s.Admin.Hosts(t.Context())
	kinds := []error{client.ErrNoHost, client.ErrRefused, client.ErrNotRunning}
	for i, err := range []error{noHost, refused, stopped} {
		for j, kind := range kinds {
			if errors.Is(err, kind) != (i == j) {
				t.Errorf("%v: errors.Is(%v) is %t", err, kind, i != j)
			}
		}
	}
}
