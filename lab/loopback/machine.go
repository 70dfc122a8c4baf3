package loopback

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/tpm"
	"github.com/bootd/bootd/inventory"
)

// Machine makes a machine's requests, from an address of its own.
type Machine struct {
	// MAC is the NIC that it boots from.
	MAC      boot.MAC
	Address  netip.Addr
	Hardware inventory.Inventory
	// Routed puts it behind a router, where bootd cannot see which MAC has its address.
	Routed bool
	// Secret, unless nil, proves its requests as a TPM's.
	Secret tpm.Secret

	site   *Site
	client *http.Client
	boots  int
	served atomic.Pointer[[]byte]
}

// NewMachine gives a machine that is large enough for any role, with one empty
// disk.
func (s *Site) NewMachine() *Machine {
	s.machines++
	address := s.TFTP.Addr().As4()
	// Past the site's own 250 addresses, machines take the same part of the next /16.
	address[1] += byte(s.machines / 250)
	address[3] += byte(s.machines%250) + byte(min(1, s.machines/250))
	mac := boot.MAC{0x52, 0x54, 0, 0xaa, 0xbb + byte(s.machines>>8), byte(s.machines)}
	m := &Machine{site: s, MAC: mac, Address: netip.AddrFrom4(address)}
	s.Box.Connect(m.Address, func() boot.MAC {
		if m.Routed {
			return boot.MAC{}
		}
		return m.MAC
	})
	m.Hardware = inventory.Inventory{
		SchemaVersion: inventory.SchemaVersion, CPU: inventory.CPU{Threads: 8}, MemoryBytes: 32 << 30,
		Interfaces: []inventory.Interface{{Name: "eth0", MAC: m.MAC.String()}},
		Disks:      []inventory.Disk{{Name: "vda", Serial: fmt.Sprint("DISK", s.machines), SizeBytes: 480e9, Contents: inventory.Empty}},
	}
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: m.Address.AsSlice()}}
	m.client = &http.Client{
		Transport:     &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}

	l, err := net.Listen("tcp4", netip.AddrPortFrom(m.Address, s.agentPort).String())
	s.must(err)
	agent := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body := m.served.Load(); body != nil && r.URL.Path == "/inventory" {
			_, _ = w.Write(*body)
			return
		}
		http.NotFound(w, r)
	})}
	go func() { _ = agent.Serve(l) }()
	s.t.Cleanup(func() { _ = agent.Close() })
	return m
}

// Do makes a request, and gives the answer's status and body.
func (m *Machine) Do(method, url string, body []byte) (int, string) {
	m.site.t.Helper()
	req, err := http.NewRequest(method, url, bytes.NewReader(body))
	m.site.must(err)
	if strings.HasSuffix(req.URL.Path, "ipxe") {
		req.Header.Set("User-Agent", "iPXE/1.21.1+")
	}
	if m.Secret != nil {
		req.Header.Set(inventory.ProofHeader, m.Secret.Prove(path.Base(url), body))
	}
	resp, err := m.client.Do(req)
	m.site.must(err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	m.site.must(err)
	return resp.StatusCode, string(answer)
}

// Get fetches a URL.
func (m *Machine) Get(url string) (int, string) {
	m.site.t.Helper()
	return m.Do(http.MethodGet, url, nil)
}

// Fetch starts a download, which goes on as its body is read.
func (m *Machine) Fetch(url string) io.ReadCloser {
	m.site.t.Helper()
	resp, err := m.client.Get(url)
	m.site.must(err)
	m.site.t.Cleanup(func() { _ = resp.Body.Close() })
	return resp.Body
}

// Boot starts a new boot, and gives its script.
func (m *Machine) Boot() string {
	m.site.t.Helper()
	m.boots++
	m.Hardware.BootID = fmt.Sprintf("%s-%d", m.Address, m.boots)
	m.served.Store(nil)
	status, script := m.Get(m.site.URL + boot.ScriptPath(m.MAC))
	if status != http.StatusOK {
		m.site.t.Fatalf("the script: %d %s", status, script)
	}
	return script
}

// Announce does what the discovery agent does, once.
func (m *Machine) Announce() (standing inventory.Standing) {
	m.site.t.Helper()
	body := encode(m.site, m.Hardware)
	m.served.Store(&body)
	_, answer := m.Do(http.MethodPost, m.site.URL+"/hosts/"+m.MAC.Dashes()+"/announce", encode(m.site, inventory.Announcement{BootID: m.Hardware.BootID}))
	m.site.must(json.Unmarshal([]byte(answer), &standing))
	return standing
}

// Discover boots into discovery, and stays until bootd has the inventory.
func (m *Machine) Discover() {
	m.site.t.Helper()
	if script := m.Boot(); !strings.Contains(script, boot.ServerArg) {
		m.site.t.Fatalf("not a discovery script:\n%s", script)
	}
	m.site.Eventually("bootd has the inventory", func() bool {
		m.Announce()
		inv := m.Detail().Inventory
		return inv != nil && inv.BootID == m.Hardware.BootID
	})
}

var liveConfig = regexp.MustCompile(`ignition\.config\.url=(\S+)/live\.ign`)

// BootInstaller boots into the installer, and gives the install's URL.
func (m *Machine) BootInstaller() string {
	m.site.t.Helper()
	script := m.Boot()
	match := liveConfig.FindStringSubmatch(script)
	if match == nil {
		m.site.t.Fatalf("not an install script (%+v):\n%s", m.Detail().Host, script)
	}
	return match[1]
}

// Guard asks for a go-ahead, once.
func (m *Machine) Guard(url string) (status int, answer inventory.GoAhead) {
	m.site.t.Helper()
	status, body := m.Do(http.MethodPost, url+"/guard", encode(m.site, m.Hardware))
	m.site.must(json.Unmarshal([]byte(body), &answer))
	return status, answer
}

// Write gets a go-ahead, and writes and stamps the disk.
func (m *Machine) Write(url string) {
	m.site.t.Helper()
	m.site.Settle()
	status, answer := m.Guard(url)
	if status != http.StatusOK {
		m.site.t.Fatalf("the guard got %d (%+v)", status, m.Detail().Host)
	}
	disk := &m.Hardware.Disks[slices.IndexFunc(m.Hardware.Disks, func(d inventory.Disk) bool { return d.Path() == answer.Disk })]
	disk.Contents, disk.Stamp = inventory.CoreOS, &answer.Stamp
}

// HostKey gives the private SSH host key in the config of a write that is under way, or nil.
func (m *Machine) HostKey(url string) []byte {
	m.site.t.Helper()
	_, text := m.Get(url + "/config.ign")
	var config types.Config
	m.site.must(json.Unmarshal([]byte(text), &config))
	for _, file := range config.Storage.Files {
		if file.Path == "/etc/ssh/ssh_host_ed25519_key" {
			contents, err := dataurl.DecodeString(*file.Contents.Source)
			m.site.must(err)
			return contents.Data
		}
	}
	return nil
}

// Report posts a result, and gives the answer's status.
func (m *Machine) Report(url string, result inventory.Result) int {
	m.site.t.Helper()
	status, _ := m.Do(http.MethodPost, url+"/result", encode(m.site, result))
	return status
}

// Install goes through a whole install, and gives its URL.
func (m *Machine) Install() string {
	m.site.t.Helper()
	url := m.BootInstaller()
	m.Write(url)
	m.Report(url, inventory.Result{OK: true})
	m.Await(boot.StateInstalled, "")
	return url
}

// Drop saves the machine's profile, and waits until the host is in a state.
func (m *Machine) Drop(profile string, state boot.State) admin.Detail {
	m.site.t.Helper()
	m.site.Write("profiles/"+m.MAC.Dashes()+".yaml", profile)
	return m.Await(state, "")
}

// Detail gives what bootd says of the machine, or nothing if it is unknown.
func (m *Machine) Detail() admin.Detail {
	d, _ := m.site.Admin.Host(m.site.t.Context(), m.MAC.String())
	return d
}

// Await waits until the host is in a state, with a reason that has some text.
func (m *Machine) Await(state boot.State, reason string) (d admin.Detail) {
	m.site.t.Helper()
	defer func() {
		if m.site.t.Failed() {
			m.site.t.Logf("the host: %+v", d.Host)
		}
	}()
	m.site.Eventually(fmt.Sprintf("%s is %s with %q", m.MAC, state, reason), func() bool {
		d = m.Detail()
		return d.State == state && strings.Contains(condition.Join(d.Reasons), reason)
	})
	return d
}

func encode[T any](s *Site, value T) []byte {
	data, err := json.Marshal(value)
	s.must(err)
	return data
}
