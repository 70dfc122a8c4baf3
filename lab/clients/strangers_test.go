//go:build real

package clients

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/bootd/bootd/lab"
)

func (r *rig) curlAsIPXE(host *lab.Host, arguments ...string) string {
	r.Helper()
	return r.run(host, append([]string{"curl", "--disable", "--silent", "--noproxy", "*", "--user-agent", "iPXE/1.21.1"}, arguments...)...)
}

func (r *rig) bootdSays(arguments ...string) string {
	r.Helper()
	output, err := r.bootd.Run(r.ctx, arguments...)
	r.must(err)
	return output
}

func TestUnknownMachinesAreIgnoredOnceTheSettingsSaySo(t *testing.T) {
	r := newRig(t, network+serverMode)
	r.serve()
	asks := func(host *lab.Host) string { return r.run(host, r.udhcpcCommand("-n -q -t 30"+asBIOS)...) }
	matches(r, "the first machine's lease", asks(r.machine(r.network, macNumber(1))), `file=\S+`)
	r.must(r.bootd.Write("bootd.yaml", "interface: eth0\ndiscovery: {unknown: ignore}\n"+network+serverMode))
	r.eventually("the setting is in force", func() bool { return strings.Contains(r.bootdSays("show", macNumber(1)), "discovery.unknown") })

	mac := macNumber(2)
	laptop, url := r.machine(r.network, mac), "http://"+server+":8080/hosts/"+mac
	matches(r, "the lease", asks(laptop), `(?m)lease bound 198.*\nfile=$`)
	r.expect(r.bootd.Log, mac+".*gets no boot file")
	matches(r, "the script", r.curlAsIPXE(laptop, url+"/boot.ipxe"), `exit`)
	matches(r, "GRUB's config", r.curlAsIPXE(laptop, "tftp://"+server+"/hosts/"+mac+"/x86_64.cfg"), `exit`)
	matches(r, "the announcement", r.curlAsIPXE(laptop, "--data", "{}", url+"/announce"), "is not served")
	equal(r, "it is listed", strings.Contains(r.bootdSays("hosts"), mac), false)
	_, report := r.wait(r.start(r.box, r.bootd.Command("doctor", "--no-probe")...))
	matches(r, "doctor", strings.Join(report, "\n"), mac)

	matches(r, "the known machine's lease", asks(r.machine(r.network, reservedMAC)), `file=\S+`)
	r.bootdSays("assign", mac, "discovery")
	matches(r, "the lease with a profile", asks(laptop), `file=\S+`)
}

func TestAnInventoryOverALimitIsRefusedAndItsMachineReleased(t *testing.T) {
	r := newRig(t, network+serverMode)
	r.serve()
	for n, c := range []struct {
		list         string
		count, limit int
	}{{"interfaces", 340_000, 4096}, {"gpus", 50_000, 1024}} {
		mac := macNumber(n + 1)
		machine := r.machine(r.network, mac)
		r.run(machine, r.udhcpcCommand("-n -q -t 30")...)
		listener, err := machine.ListenAt(netip.AddrPortFrom(netip.IPv4Unspecified(), 8080))
		r.must(err)
		agent := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, `{"schema_version":1,%q:[{}%s]}`, c.list, strings.Repeat(",{}", c.count-1))
		})}
		go func() { _ = agent.Serve(listener) }()
		t.Cleanup(func() { _ = agent.Close() })
		announce := func() string {
			return r.curlAsIPXE(machine, "--data", `{"boot_id":"one"}`, "http://"+server+":8080/hosts/"+mac+"/announce")
		}
		matches(r, "the answer", announce(), `"reboot":false`)
		r.eventually("the timeline has the limit", func() bool {
			return strings.Contains(r.bootdSays("show", mac), fmt.Sprintf("more than %d %s", c.limit, c.list))
		})
		r.bootdSays("assign", mac, "ignore")
		matches(r, "the answer once it is ignored", announce(), `"reboot":true`)
	}
}
