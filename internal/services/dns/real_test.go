//go:build real

package dns

import (
	"net"
	"net/netip"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
)

func TestDig(t *testing.T) {
	server := start(t, loopback, upstream(t, unchanged))
	for args, want := range map[string]string{
		"+short CP0.okd.example.com":              "192.0.2.11\n",
		"+short +tcp cp0.okd.example.com":         "192.0.2.11\n",
		"+short -x 192.0.2.11":                    "cp0.okd.example.com.\n",
		"+short +dnssec example.net TXT":          `"outside"`,
		"cp0.okd.example.com AAAA":                "ANSWER: 0, AUTHORITY: 1",
		"cp9.okd.example.com":                     "status: NXDOMAIN",
		"+noedns many.okd.example.com":            "ANSWER: 50",
		"+noedns +ignore many.okd.example.com":    "flags: qr aa tc rd ra;",
		"+edns=1 +noednsneg cp0.okd.example.com.": "status: BADVERS",
	} {
		command := append([]string{"-r", "@127.0.0.1", "-p", strconv.Itoa(int(server.Port()))}, strings.Fields(args)...)
		output, err := exec.CommandContext(t.Context(), "dig", command...).CombinedOutput()
		if err != nil || !strings.Contains(string(output), want) || strings.Contains(strings.ToLower(string(output)), "warning") {
			t.Errorf("dig %s: %v: want %q in\n%s", args, err, want, output)
		}
	}
}

func TestWildcardSocketRepliesFromTheAddressAsked(t *testing.T) {
	// The thread stays locked, so it ends with the test, as does its namespace.
	runtime.LockOSThread()
	namespace := must(netns.New())
	defer namespace.Close()
	if err := netlink.LinkSetUp(must(netlink.LinkByName("lo"))); err != nil {
		t.Fatal(err)
	}
	for _, network := range []string{"udp", "udp4"} {
		udp := must(net.ListenPacket(network, ":0"))
		serve(t, udp, must(net.Listen("tcp", "127.0.0.1:0")), loopback)
		server := netip.AddrPortFrom(netip.MustParseAddr("127.0.0.7"), udp.LocalAddr().(*net.UDPAddr).AddrPort().Port())
		// Only a query that arrives once the server runs is sure to carry its destination.
		ask(t, "udp", netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), server.Port()), queryFor(zone, dns.TypeA))
		if reply := ask(t, "udp", server, queryFor("cp0."+zone, dns.TypeA)); len(reply.Answer) != 1 || !reply.RecursionAvailable {
			t.Errorf("%s: got %v", network, reply)
		}
	}
}
