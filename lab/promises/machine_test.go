package promises

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/inventory"
)

// machine is what lies outside the site, and is frozen with it.
type machine struct {
	MAC      boot.MAC            `json:"mac"`
	Address  netip.Addr          `json:"address"`
	Hardware inventory.Inventory `json:"hardware"`
	// Install is the path of the last install URL that it was given.
	Install string `json:"install,omitempty"`
	// Erase is the path of the URL of an erase that is under way.
	Erase string `json:"erase,omitempty"`
	// Config is the Ignition config of a write that is under way.
	Config string `json:"config,omitempty"`
}

var installPath = regexp.MustCompile(`ignition\.config\.url=\S+(/install/\w+)/live\.ign`)

// send makes a machine's request on the boot port, and wants a status.
func (s *server) send(m *machine, want int, method, path, body string) string {
	s.Helper()
	status, text := s.request(m.Address, method, s.bootPort+path, body)
	if status != want {
		s.Fatalf("%s: %s %s gives %d, want %d: %s", m.MAC, method, path, status, want, text)
	}
	return text
}

// boot starts a new boot, and gives its script.
func (s *server) boot(m *machine) string {
	s.Helper()
	s.pass(time.Minute)
	m.Hardware.BootID = fmt.Sprintf("boot-%d", s.now().Unix())
	return s.send(m, http.StatusOK, http.MethodGet, boot.ScriptPath(m.MAC), "")
}

func (s *server) discover(m *machine) {
	s.Helper()
	if script := s.boot(m); !strings.Contains(script, boot.ServerArg) {
		s.Fatalf("%s got no discovery script:\n%s", m.MAC, script)
	}
	m.Hardware.Time = s.now().Add(time.Second)
	hardware := encode(s.T, m.Hardware)
	l, err := net.Listen("tcp4", netip.AddrPortFrom(m.Address, s.agentPort).String())
	s.must(err)
	agent := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, hardware) })}
	go func() { _ = agent.Serve(l) }()
	defer agent.Close()
	s.eventually("bootd has the inventory of "+m.MAC.String(), func() bool {
		s.send(m, http.StatusOK, http.MethodPost, "/hosts/"+m.MAC.Dashes()+"/announce", encode(s.T, inventory.Announcement{BootID: m.Hardware.BootID}))
		inv := s.detail(m).Inventory
		return inv != nil && inv.BootID == m.Hardware.BootID
	})
}

func (s *server) bootInstaller(m *machine) {
	s.Helper()
	match := installPath.FindStringSubmatch(s.boot(m))
	if match == nil {
		s.Fatalf("%s got no install script: %+v", m.MAC, s.detail(m).Host)
	}
	m.Install = match[1]
	s.send(m, http.StatusOK, http.MethodGet, m.Install+"/live.ign", "")
}

func (s *server) guard(m *machine, want int) string {
	s.Helper()
	s.pass(host.ProfileDebounce)
	m.Hardware.Time = s.now().Add(time.Second)
	return s.send(m, want, http.MethodPost, m.Install+"/guard", encode(s.T, m.Hardware))
}

func (s *server) report(m *machine, result inventory.Result) {
	s.Helper()
	s.send(m, http.StatusOK, http.MethodPost, m.Install+"/result", encode(s.T, result))
}

// write goes from the guard to the stamp and the result.
func (s *server) write(m *machine) {
	s.Helper()
	goAhead := decode[inventory.GoAhead](s.T, s.guard(m, http.StatusOK))
	s.send(m, http.StatusOK, http.MethodGet, m.Install+"/config.ign", "")
	m.Hardware.Disks[0].Contents, m.Hardware.Disks[0].Stamp = inventory.CoreOS, &goAhead.Stamp
	s.report(m, inventory.Result{OK: true})
	s.is(m, boot.StateInstalled)
}

var erasePath = regexp.MustCompile(regexp.QuoteMeta(boot.EraseArg) + `=\S+(/erase/\w+)`)

// beginErase leaves an operation that waits for a disk which is half erased.
func (s *server) beginErase(m *machine) {
	s.Helper()
	s.discover(m)
	op, err := client.Client{Dir: s.dir}.Erase(s.Context(), m.MAC.String(), admin.EraseRequest{})
	s.must(err)
	s.awaitManualRestart(op.ID)
	match := erasePath.FindStringSubmatch(s.boot(m))
	if match == nil {
		s.Fatalf("%s got no erase script: %+v", m.MAC, s.detail(m).Host)
	}
	m.Erase = match[1]
	s.send(m, http.StatusOK, http.MethodPost, m.Erase+"/guard", encode(s.T, m.Hardware))
	s.reportErase(m, inventory.DiskProgress{Percent: 50})
}

// awaitManualRestart returns once an operation has left the restart to the operator. It
// takes no further step until the machine boots.
func (s *server) awaitManualRestart(id string) {
	s.Helper()
	s.eventually("the operation waits for its machine", func() bool {
		return strings.Contains(s.ask("/api/v1/operations/"+id), "`install.reboot` is manual")
	})
}

func (s *server) reportErase(m *machine, progress inventory.DiskProgress) {
	s.Helper()
	progress.Device, progress.Method = m.Hardware.Disks[0].Path(), inventory.Overwrite
	report := inventory.EraseReport{BootID: m.Hardware.BootID, Disks: []inventory.DiskProgress{progress}}
	s.send(m, http.StatusOK, http.MethodPost, m.Erase+"/report", encode(s.T, report))
}

// finishErase wants the operation to end with the erase.
func (s *server) finishErase(m *machine) {
	s.Helper()
	id := s.detail(m).Operation.ID
	s.reportErase(m, inventory.DiskProgress{Percent: 100, Verified: true})
	s.eventually("the erase's operation is done", func() bool {
		return decode[ops.Progress](s.T, s.ask("/api/v1/operations/"+id)).State == ops.Done
	})
}

func (s *server) detail(m *machine) admin.Detail {
	s.Helper()
	return decode[admin.Detail](s.T, s.ask("/api/v1/hosts/"+m.MAC.String()))
}

func (s *server) is(m *machine, state boot.State) {
	s.Helper()
	if d := s.detail(m); d.State != state {
		s.Fatalf("%s is %s (%s), want %s", m.MAC, d.State, d.Reason, state)
	}
}
