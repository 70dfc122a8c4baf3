//go:build real

package clients

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/hall"
)

const (
	hostURL       = "http://" + server + ":8080/hosts/" + reservedMAC
	plantedSecret = "pull-secret-7c1e"
)

// A caller makes a machine's requests from one of the lab's hosts, in w0's name.
type caller struct {
	*rig
	client   http.Client
	hardware inventory.Inventory
}

// caller also answers as a discovery agent.
func (r *rig) caller(host *lab.Host, serial string) *caller {
	c := &caller{rig: r, client: http.Client{Transport: &http.Transport{DialContext: host.Dial, DisableKeepAlives: true}}}
	c.hardware = inventory.Inventory{
		SchemaVersion: inventory.SchemaVersion, BootID: rand.Text(), System: inventory.System{Serial: serial},
		Interfaces: []inventory.Interface{{Name: "eth0", MAC: reservedMAC}},
		Disks:      []inventory.Disk{{Name: "vda", SizeBytes: 480e9, Contents: inventory.Empty}},
	}
	listener, err := host.ListenTCP(inventory.AgentPort)
	r.must(err)
	agent := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(c.hardware) })}
	go func() { _ = agent.Serve(listener) }()
	r.Cleanup(func() { _ = agent.Close() })
	return c
}

// ask posts a message, or without one fetches. It waits out the answers that say to try again.
func (c *caller) ask(want int, url string, message any) (answer string) {
	c.Helper()
	method := http.MethodGet
	if message != nil {
		method = http.MethodPost
	}
	body, err := json.Marshal(message)
	c.must(err)
	var status int
	c.eventually("an answer to "+url, func() bool {
		request, err := http.NewRequestWithContext(c.ctx, method, url, bytes.NewReader(body))
		c.must(err)
		request.Header.Set("User-Agent", "iPXE/1.21.1")
		response, err := c.client.Do(request)
		c.must(err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		c.must(err)
		status, answer = response.StatusCode, string(text)
		return status != http.StatusServiceUnavailable
	})
	if status != want || status != http.StatusOK && strings.Contains(answer, plantedSecret) {
		c.Fatalf("%s %s got %d, want %d: %s", method, url, status, want, answer)
	}
	return answer
}

func (c *caller) installURL() string {
	c.Helper()
	script := c.ask(http.StatusOK, hostURL+"/boot.ipxe", nil)
	match := regexp.MustCompile(`ignition\.config\.url=(\S+)/live\.ign`).FindStringSubmatch(script)
	if match == nil {
		c.Fatalf("not an install script:\n%s", script)
	}
	return match[1]
}

// finish gets the go-ahead, lets each stranger try the rest, and then ends the install.
func (c *caller) finish(url string, strangers ...*caller) {
	c.Helper()
	c.ask(http.StatusOK, url+"/guard", c.hardware)
	for _, stranger := range strangers {
		stranger.ask(http.StatusForbidden, url+"/config.ign", nil)
		stranger.ask(http.StatusForbidden, url+"/result", inventory.Result{OK: true})
	}
	matches(c.rig, "its config", c.ask(http.StatusOK, url+"/config.ign", nil), plantedSecret)
	c.ask(http.StatusOK, url+"/result", inventory.Result{OK: true})
}

// newRoutedRig has a pending w0 without a fixed address, and a network behind a
// router. far gives a host there.
func newRoutedRig(t *testing.T, settings string) (r *rig, far func(address string) *lab.Host) {
	r = newRig(t, "discovery: {image: kickstart}\n"+settings)
	r.must(hall.Furnish(r.ctx, r.bootd, 1, nil))
	r.must(r.bootd.Write("cluster/worker.ign",
		`{"ignition":{"version":"3.2.0"},"storage":{"files":[{"path":"/etc/secret","contents":{"source":"data:,`+plantedSecret+`"}}]}}`))
	r.must(r.bootd.Write("profiles/w0.yaml", "mac: "+reservedMAC+"\nrole: worker\nhostname: w0\n"))
	router, behind := r.host(r.network, "198.18.0.254/24"), r.newNetwork()
	r.must(router.Connect(behind, netip.MustParsePrefix("198.51.100.1/24")))
	r.run(router, "sysctl", "-w", "net.ipv4.ip_forward=1")
	r.ip(r.box, "route add 198.51.100.0/24 via 198.18.0.254")
	r.serve()
	return r, func(address string) *lab.Host {
		host := r.host(behind, address+"/24")
		r.ip(host, "route add default via 198.51.100.1")
		return host
	}
}

func (r *rig) shown() string {
	r.Helper()
	text, err := r.bootd.Run(r.ctx, "show", "w0", "--json")
	r.must(err)
	return text
}

func TestOnlyTheAddressAtTheHostsMACInstalls(t *testing.T) {
	r, far := newRoutedRig(t, "")
	own := r.host(r.network, "198.18.0.50/24")
	r.ip(own, "link set eth0 address "+reservedMAC)
	machine := r.caller(own, "REAL")
	strangers := []*caller{r.caller(r.host(r.network, "198.18.0.66/24"), "REAL"), r.caller(far("198.51.100.66"), "REAL")}

	url := machine.installURL()
	for _, stranger := range strangers {
		stranger.ask(http.StatusForbidden, hostURL+"/boot.ipxe", nil)
		stranger.ask(http.StatusForbidden, hostURL+"/announce", inventory.Announcement{})
		stranger.ask(http.StatusForbidden, url+"/live.ign", nil)
		stranger.ask(http.StatusForbidden, url+"/guard", stranger.hardware)
	}
	matches(r, "the box's own look", r.run(r.box, "curl", "-s", hostURL+"/boot.ipxe"), "bootd's own")
	machine.finish(url, strangers...)
	for _, want := range []string{
		`"state": "installed"`, `"identified": "neighbour"`,
		`198.18.0.66 asked for its install script, but that address is at the MAC`,
		`198.51.100.66 asked for a go-ahead, but that address is in none of the site's networks`,
		`198.18.0.66 asked for its Ignition config`,
	} {
		matches(r, "the host", r.shown(), want)
	}
}

func TestBehindARouterOnlyTheDiscoveredMachineInstalls(t *testing.T) {
	r, far := newRoutedRig(t, "dhcp: {subnets: [{cidr: 198.51.100.0/24, gateway: 198.51.100.1}]}\n")
	machine, stranger := r.caller(far("198.51.100.50"), "REAL"), r.caller(far("198.51.100.66"), "OTHER")

	matches(r, "its first script", machine.ask(http.StatusOK, hostURL+"/boot.ipxe", nil), "inst.ks=")
	r.eventually("discovery is over", func() bool {
		return strings.Contains(machine.ask(http.StatusOK, hostURL+"/announce", inventory.Announcement{}), `"reboot":true`)
	})
	r.eventually("the stranger's inventory is refused", func() bool {
		return strings.Contains(stranger.ask(http.StatusOK, hostURL+"/announce", inventory.Announcement{}), "not the machine")
	})
	url := stranger.installURL()
	stranger.ask(http.StatusConflict, url+"/guard", stranger.hardware)
	machine.finish(machine.installURL(), stranger)
	for _, want := range []string{`"state": "installed"`, `"identified": "hardware"`, `198.51.100.66 is not this host`} {
		matches(r, "the host", r.shown(), want)
	}

	// From now on bootd cannot know that the config went to the right one of the two.
	r.eventually("the second claimant is reported", func() bool {
		stranger.ask(http.StatusOK, hostURL+"/announce", inventory.Announcement{BootID: rand.Text()})
		return strings.Contains(r.shown(), `"second-claimant"`)
	})
}
