package loopback

import (
	"encoding/json"
	"net/http"
	"regexp"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

var eraseURL = regexp.MustCompile(regexp.QuoteMeta(boot.EraseArg) + `=(\S+)`)

// BootEraser waits for an order to erase, boots into it, and gives the erase's URL.
func (m *Machine) BootEraser() string {
	m.site.t.Helper()
	m.site.Eventually("an erase is ordered", func() bool {
		order := m.Detail().Order
		return order != nil && order.Plan.Erase != ""
	})
	script := m.Boot()
	match := eraseURL.FindStringSubmatch(script)
	if match == nil {
		m.site.t.Fatalf("not an erase script (%+v):\n%s", m.Detail().Host, script)
	}
	return match[1]
}

// EraseGuard asks for leave to erase, once.
func (m *Machine) EraseGuard(url string) (status int, answer inventory.EraseGoAhead) {
	m.site.t.Helper()
	status, body := m.Do(http.MethodPost, url+"/guard", encode(m.site, m.Hardware))
	m.site.must(json.Unmarshal([]byte(body), &answer))
	return status, answer
}

// ReportErase posts how far some disks have come, and gives the answer's status.
func (m *Machine) ReportErase(url string, disks ...inventory.DiskProgress) int {
	m.site.t.Helper()
	status, _ := m.Do(http.MethodPost, url+"/report", encode(m.site, inventory.EraseReport{BootID: m.Hardware.BootID, Disks: disks}))
	return status
}
