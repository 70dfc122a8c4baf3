package appliance_test

import (
	"net/http"
	"testing"

	"github.com/bootd/bootd/boot"
)

// The loopback site hands out no addresses, as in proxy mode or with DHCP off, and
// this machine is behind a router.
func TestALookSpendsNoOrderAndMovesNoHost(t *testing.T) {
	const script = "#!ipxe\nchain http://198.18.0.9/other\n"
	s, m := start(t)
	m.Routed = true
	url := s.URL + boot.ScriptPath(m.MAC)
	look := func(method string, want int) {
		t.Helper()
		before := m.Detail()
		request, err := http.NewRequestWithContext(t.Context(), method, url, nil)
		if err != nil {
			t.Fatal(err)
		}
		request.Header.Set("User-Agent", "curl/8.5.0")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		after := m.Detail()
		if response.StatusCode != want || after.State != before.State || after.IP != m.Address {
			t.Errorf("%s got %d, want %d; the host was %s, and is %s at %s", method, response.StatusCode, want, before.State, after.State, after.IP)
		}
	}
	s.StopClock()
	m.Discover()
	look(http.MethodGet, http.StatusOK)

	s.Write("profiles/"+m.MAC.Dashes()+".ipxe", script)
	m.Drop("hostname: other\n", boot.StateHeld)
	m.Discover()
	m.Await(boot.StatePending, "own script")
	s.Settle()
	look(http.MethodHead, http.StatusOK)
	look(http.MethodGet, http.StatusForbidden)

	// Another loader cannot be told from an impostor, and no guard would follow.
	other := s.NewMachine()
	other.Routed = true
	get(t, other, url, http.StatusForbidden)
	m.Await(boot.StatePending, "reserve an address")
	get(t, m, url, http.StatusOK)
	m.Await(boot.StateInstalled, "")
}
