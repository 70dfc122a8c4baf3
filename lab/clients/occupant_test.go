//go:build real

package clients

import (
	"strings"
	"testing"
)

func TestAnotherDeviceOnAProfilesAddress(t *testing.T) {
	const otherMAC = "52:54:00:99:99:99"
	const found = "another device, " + otherMAC + ", answers on " + reservedIP
	r := newRig(t, "network: {gateway: 198.18.0.254, dns: 198.18.0.53}\n")
	device := r.host(r.network, reservedIP+"/24")
	check := func(flags ...string) (int, string) {
		status, lines := r.wait(r.start(r.box, r.bootd.Command(append([]string{"check"}, flags...)...)...))
		return status, strings.Join(lines, "\n")
	}
	reasons := func() string { return r.run(r.box, r.bootd.Command("show", "w0")...) }

	r.ip(device, "link set eth0 address "+reservedMAC)
	status, output := check()
	equal(r, "the host itself on its address: "+output, status, 0)
	equal(r, "something unchecked", strings.Contains(output, "not checked"), false)

	r.ip(device, "link set eth0 address "+otherMAC)
	status, output = check()
	matches(r, "check with no bootd", output, "profiles/w0.yaml: address: "+found)
	equal(r, "its status", status, 1)
	_, output = check("--no-probe")
	matches(r, "check with no probe", output, "^not checked: whether other devices answer")

	r.serve()
	r.eventually("bootd holds the host", func() bool { return strings.Contains(reasons(), found) })
	_, output = check("--no-probe")
	matches(r, "check with bootd's word", output, found)
	r.ip(device, "address flush dev eth0")
	r.eventually("bootd lets the host go", func() bool { return !strings.Contains(reasons(), found) })
}
