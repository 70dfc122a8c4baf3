//go:build real

package clients

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bootd/bootd/internal/loader"
	"github.com/bootd/bootd/lab"
)

// startUnder starts bootd serve as the last arguments of a command line.
func (r *rig) startUnder(wrapper ...string) *lab.Program {
	r.Helper()
	return r.start(r.box, slices.Concat(wrapper, r.bootd.Command("serve"))...)
}

func (r *rig) serveUnder(wrapper ...string) *lab.Program {
	r.Helper()
	serve := r.startUnder(wrapper...)
	r.expect(serve.Log, `"message":"serving"`)
	return serve
}

// only leaves root with no capability but these.
func only(capabilities string) []string {
	return []string{"setpriv", "--inh-caps=-all", "--bounding-set=-all" + capabilities}
}

func (r *rig) refuses(serve *lab.Program, pattern string) {
	r.Helper()
	status, lines := r.wait(serve)
	equal(r, "the exit status", status, 1)
	equal(r, "lines of output", len(lines), 1)
	matches(r, "the error", lines[0], pattern)
}

func TestServesWithTwoCapabilitiesAndStopsCleanly(t *testing.T) {
	r := newRig(t, serverMode)
	r.host(r.network, "198.18.0.100/24")
	other := r.dnsmasq()
	serve := r.serveUnder(only(",+net_bind_service,+net_raw")...)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", serve.Pid))
	r.must(err)
	matches(r, "the capabilities", string(status), `CapEff:\s+0+2400\n`)

	r.expect(serve.Log, rival)
	equal(r, "warnings of the static address", serve.Count("a device without a lease"), 1)
	host := r.machine(r.network, reservedMAC)
	r.ip(other, "link set eth0 down")
	address, _ := startUdhcpc(r, host).lease()
	equal(r, "the lease", address, reservedIP)
	r.atftp(host, loader.BIOS)
	r.run(host, "curl", "--disable", "--fail", "--noproxy", "*", "http://"+server+":8080/healthz")

	r.must(serve.Signal(syscall.SIGTERM))
	exit, lines := r.wait(serve)
	equal(r, "the exit status", exit, 0)
	for _, line := range lines {
		var entry struct {
			Level, Message string
			Time           time.Time
		}
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Level == "" || entry.Message == "" || entry.Time.IsZero() {
			t.Errorf("not a JSON log entry (%v): %s", err, line)
		}
	}
	matches(r, "the last line", lines[len(lines)-1], `"message":"stopped"`)
}

func TestMissingCapability(t *testing.T) {
	const cure = ".*setcap cap_net_bind_service,cap_net_raw"
	r := newRig(t, serverMode)
	r.refuses(r.startUnder(only(",+net_raw")...), "no permission to open DHCP port 67"+cure)
	r.refuses(r.startUnder(only(",+net_bind_service")...), "cannot probe addresses on eth0"+cure)
}

func TestSecondServe(t *testing.T) {
	r := newRig(t, serverMode)
	r.serve()
	r.refuses(r.startUnder(), "already running in "+r.bootd.Dir+": stop it first")
	_, err := r.bootd.Show(r.ctx, "w0")
	r.must(err)
}

func TestBusyPort(t *testing.T) {
	const dnsmasq = "dnsmasq --no-daemon --conf-file=/dev/null --leasefile-ro "
	for port, c := range map[string]struct{ holder, want string }{
		"67":   {"--port=0 --dhcp-range=198.18.0.200,198.18.0.220", "DHCP port 67 is in use: stop .*`dhcp.mode: off`"},
		"69":   {"--port=0 --enable-tftp --tftp-root=" + t.TempDir(), "TFTP port 69 is in use: stop the other TFTP server"},
		"8080": {"--port=8080 --no-resolv --no-hosts", "HTTP port 8080 is in use: stop .*`http.port`"},
	} {
		t.Run(port, func(t *testing.T) {
			r := newRig(t, serverMode)
			r.expect(r.start(r.box, strings.Fields(dnsmasq+c.holder)...).Log, "started")
			r.refuses(r.startUnder(), c.want)
		})
	}
}
