package dns

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/miekg/dns"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const zone = "okd.example.com"

var (
	node     = netip.MustParseAddr("198.18.0.11")
	loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	networks = []string{"udp", "tcp"}
)

type records struct{}

func (records) Lookup(name string) (addrs []netip.Addr, authoritative bool) {
	switch name {
	case "cp0." + zone, "console.apps.example.org":
		return []netip.Addr{node}, true
	case "many." + zone:
		for i := range 50 {
			addrs = append(addrs, netip.AddrFrom4([4]byte{198, 18, 0, byte(i)}))
		}
	}
	return addrs, strings.HasSuffix("."+name, "."+zone) || name == "gone.example.org"
}

func (records) Exists(name string) bool { return name == zone || name == "apps."+zone }

func (records) Reverse(address netip.Addr) []string {
	if address == node {
		return []string{"cp0." + zone}
	}
	return nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// listen takes the same port for UDP and TCP.
func listen(t *testing.T) (net.PacketConn, net.Listener, netip.AddrPort) {
	t.Helper()
	for range 100 {
		tcp := must(net.Listen("tcp", "127.0.0.1:0"))
		if udp, err := net.ListenPacket("udp", tcp.Addr().String()); err == nil {
			t.Cleanup(func() {
				udp.Close()
				tcp.Close()
			})
			return udp, tcp, netip.MustParseAddrPort(tcp.Addr().String())
		}
		tcp.Close()
	}
	t.Fatal("no port is free for both UDP and TCP")
	return nil, nil, netip.AddrPort{}
}

func serve(t *testing.T, udp net.PacketConn, tcp net.Listener, allowed []netip.Prefix, upstreams ...netip.AddrPort) {
	done := make(chan error)
	s := &Server{Records: records{}, Zones: []string{zone}, Allowed: allowed, Upstreams: upstreams}
	go func() { done <- s.Serve(t.Context(), udp, tcp) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
}

func start(t *testing.T, allowed []netip.Prefix, upstreams ...netip.AddrPort) netip.AddrPort {
	udp, tcp, address := listen(t)
	serve(t, udp, tcp, allowed, upstreams...)
	return address
}

// upstream replies with what edit makes of an answer of one TXT record.
func upstream(t *testing.T, edit func(reply *dns.Msg, overUDP bool)) netip.AddrPort {
	udp, tcp, address := listen(t)
	for _, s := range []*dns.Server{{PacketConn: udp}, {Listener: tcp}} {
		started := make(chan struct{})
		s.NotifyStartedFunc = func() { close(started) }
		s.Handler = dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
			reply := new(dns.Msg).SetReply(query)
			reply.Answer = []dns.RR{&dns.TXT{Hdr: header(query.Question[0].Name, dns.TypeTXT), Txt: []string{"outside"}}}
			edit(reply, s.PacketConn != nil)
			_ = w.WriteMsg(reply)
		})
		go func() { _ = s.ActivateAndServe() }()
		<-started
		t.Cleanup(func() { _ = s.Shutdown() })
	}
	return address
}

func unchanged(*dns.Msg, bool) {}

func queryFor(name string, rrtype uint16) *dns.Msg {
	return new(dns.Msg).SetQuestion(name+".", rrtype)
}

func ask(t *testing.T, network string, server netip.AddrPort, query *dns.Msg) *dns.Msg {
	t.Helper()
	reply, _, err := (&dns.Client{Net: network, Timeout: time.Minute}).Exchange(query, server.String())
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(reply.Question, query.Question) {
		t.Errorf("asked %v, and the reply is to %v", query.Question, reply.Question)
	}
	return reply
}

func summary(reply *dns.Msg) string {
	words := []string{dns.RcodeToString[reply.Rcode]}
	if reply.Authoritative {
		words = append(words, "aa")
	}
	for _, record := range slices.Concat(reply.Answer, reply.Ns) {
		fields := strings.Fields(record.String())
		words = append(words, fields[0], fields[3], fields[len(fields)-1])
	}
	return strings.Join(words, " ")
}

func TestAnswers(t *testing.T) {
	server := start(t, loopback, upstream(t, unchanged))
	const noData = "NOERROR aa okd.example.com. SOA 10"
	for _, c := range []struct {
		name   string
		rrtype uint16
		want   string
	}{
		{"cP0.OKD.example.Com", dns.TypeA, "NOERROR aa cP0.OKD.example.Com. A 198.18.0.11"},
		{"cp0." + zone, dns.TypeANY, "NOERROR aa cp0.okd.example.com. A 198.18.0.11"},
		{"cp0." + zone, dns.TypeAAAA, noData},
		{"cp0." + zone, dns.TypeSOA, noData},
		{"apps." + zone, dns.TypeA, noData},
		{zone, dns.TypeA, noData},
		{"OKD.example.com", dns.TypeSOA, "NOERROR aa OKD.example.com. SOA 10"},
		{"cp9." + zone, dns.TypeA, "NXDOMAIN aa okd.example.com. SOA 10"},
		{"console.apps.example.org", dns.TypeAAAA, "NOERROR aa console.apps.example.org. SOA 10"},
		{"gone.example.org", dns.TypeA, "NXDOMAIN aa example.org. SOA 10"},
		{"11.0.18.198.IN-ADDR.arpa", dns.TypePTR, "NOERROR aa 11.0.18.198.IN-ADDR.arpa. PTR cp0.okd.example.com."},
		{"11.0.18.198.in-addr.arpa", dns.TypeA, "NOERROR aa 11.0.18.198.in-addr.arpa. SOA 10"},
		{"12.0.18.198.in-addr.arpa", dns.TypePTR, `NOERROR 12.0.18.198.in-addr.arpa. TXT "outside"`},
		{"0.18.198.in-addr.arpa", dns.TypePTR, `NOERROR 0.18.198.in-addr.arpa. TXT "outside"`},
		{"Www.Example.NET", dns.TypeTXT, `NOERROR www.example.net. TXT "outside"`},
		{"", dns.TypeNS, `NOERROR . TXT "outside"`},
		{zone, dns.TypeAXFR, "REFUSED"},
	} {
		for _, network := range networks {
			if got := summary(ask(t, network, server, queryFor(c.name, c.rrtype))); got != c.want {
				t.Errorf("%s %s over %s: got %s, want %s", c.name, dns.Type(c.rrtype), network, got, c.want)
			}
		}
	}
}

func TestForwardingIsForTheSiteOnly(t *testing.T) {
	outside := upstream(t, func(*dns.Msg, bool) { t.Error("the query was forwarded") })
	for _, allowed := range [][]netip.Prefix{nil, {netip.MustParsePrefix("198.18.0.0/24")}} {
		server := start(t, allowed, outside)
		for _, network := range networks {
			if reply := ask(t, network, server, queryFor("example.net", dns.TypeA)); reply.Rcode != dns.RcodeRefused || reply.RecursionAvailable {
				t.Errorf("an outside name got %v", reply)
			}
			if reply := ask(t, network, server, queryFor("cp0."+zone, dns.TypeA)); len(reply.Answer) != 1 {
				t.Errorf("a local name got %v", reply)
			}
		}
	}
}

func TestTruncation(t *testing.T) {
	server := start(t, loopback, upstream(t, func(reply *dns.Msg, overUDP bool) {
		if reply.Truncated = overUDP; !overUDP {
			reply.Answer = slices.Repeat(reply.Answer, 50)
			reply.SetEdns0(4096, false)
		}
	}))
	for _, name := range []string{"many." + zone, "example.net"} {
		for _, c := range []struct {
			network string
			edns    uint16
			whole   bool
		}{{"udp", 0, false}, {"udp", 600, false}, {"udp", 4096, true}, {"tcp", 0, true}, {"tcp", 600, true}} {
			query, options := queryFor(name, dns.TypeANY), 0
			if c.edns != 0 {
				query, options = query.SetEdns0(c.edns, false), 1
			}
			reply := ask(t, c.network, server, query)
			if reply.Truncated == c.whole || (len(reply.Answer) == 50) != c.whole || len(reply.Extra) != options {
				t.Errorf("%s %+v: got %v", name, c, reply)
			}
		}
	}
}

func TestFailover(t *testing.T) {
	var bad atomic.Int32
	server := start(t, loopback,
		upstream(t, func(reply *dns.Msg, _ bool) { bad.Add(1); reply.Rcode = dns.RcodeRefused }),
		upstream(t, func(reply *dns.Msg, _ bool) { bad.Add(1); reply.Rcode = dns.RcodeServerFailure }),
		upstream(t, func(reply *dns.Msg, _ bool) { bad.Add(1); reply.Question[0].Name = "other.example." }),
		upstream(t, func(reply *dns.Msg, _ bool) { reply.Rcode, reply.Answer = dns.RcodeNameError, nil }))
	for range 2 {
		if got := summary(ask(t, "udp", server, queryFor("example.net", dns.TypeA))); got != "NXDOMAIN" {
			t.Errorf("got %s", got)
		}
	}
	if bad.Load() != 3 {
		t.Errorf("the three bad upstreams were asked %d times, want once each", bad.Load())
	}
}

func TestALoopEndsAndDelaysNoLocalName(t *testing.T) {
	udp, tcp, server := listen(t)
	serve(t, udp, tcp, loopback, server, upstream(t, unchanged))
	var clients sync.WaitGroup
	for _, network := range networks {
		clients.Go(func() {
			conn := must(dns.Dial(network, server.String()))
			defer conn.Close()
			_ = conn.SetDeadline(time.Now().Add(time.Minute))
			must(conn.Write(must(queryFor("example.net", dns.TypeTXT).Pack())))
			must(conn.Write(must(queryFor("cp0."+zone, dns.TypeA).Pack())))
			for _, want := range []string{"198.18.0.11", "outside"} {
				if got := summary(must(conn.ReadMsg())); !strings.Contains(got, want) {
					t.Errorf("over %s: got %s, want %s", network, got, want)
				}
			}
		})
	}
	clients.Wait()
}

func TestServerFailureWithoutWaiting(t *testing.T) {
	_, _, silent := listen(t)
	from := client{address: netip.MustParseAddr("127.0.0.1")}
	for room, upstreams := range map[int][]netip.AddrPort{0: nil, maxForwards: {silent}} {
		s := newService(&Server{Records: records{}, Zones: []string{zone}, Allowed: loopback, Upstreams: upstreams})
		respond := func(name string) (string, *dns.Msg) {
			packet, outside := s.respond(must(queryFor(name, dns.TypeA).Pack()), from, nil)
			var reply dns.Msg
			if reply.Unpack(packet) != nil {
				return "", outside
			}
			return dns.RcodeToString[reply.Rcode], outside
		}
		var waiting *dns.Msg
		for i := range room {
			if _, waiting = respond(fmt.Sprint(i, ".example.net")); waiting == nil {
				t.Fatalf("query %d was not forwarded", i)
			}
		}
		for name, want := range map[string]string{"example.net": "SERVFAIL", "cp0." + zone: "NOERROR"} {
			if got, _ := respond(name); got != want {
				t.Errorf("%s with %d in flight: got %q, want %s", name, room, got, want)
			}
		}
		if waiting != nil {
			cancelled, cancel := context.WithCancel(t.Context())
			cancel()
			s.forward(cancelled, waiting, from)
			if _, outside := respond("example.net"); outside == nil {
				t.Error("a finished query made no room")
			}
		}
	}
}

func TestOddQueries(t *testing.T) {
	server := start(t, nil)
	for want, edit := range map[int]func(*dns.Msg){
		dns.RcodeFormatError:    func(m *dns.Msg) { m.Question = nil },
		dns.RcodeNotImplemented: func(m *dns.Msg) { m.Opcode = dns.OpcodeUpdate },
		dns.RcodeBadVers:        func(m *dns.Msg) { m.SetEdns0(1232, false).IsEdns0().SetVersion(1) },
		dns.RcodeRefused:        func(m *dns.Msg) { m.Question[0].Qclass = dns.ClassCHAOS },
	} {
		query := queryFor("cp0."+zone, dns.TypeA)
		edit(query)
		if got := ask(t, "udp", server, query).Rcode; got != want {
			t.Errorf("got code %d, want %d", got, want)
		}
	}
}

func FuzzRespond(f *testing.F) {
	for _, name := range []string{"many." + zone, `a\.\000.` + zone, "11.0.18.198.in-addr.arpa", "::1.in-addr.arpa"} {
		packet := must(queryFor(name, dns.TypeA).SetEdns0(1232, true).Pack())
		for i := range packet {
			f.Add(packet[:i+1])
			f.Add(slices.Concat(packet[:i], []byte{0xc0}, packet[i+1:]))
		}
	}
	s := newService(&Server{Records: records{}, Zones: []string{zone}})
	f.Fuzz(func(t *testing.T, packet []byte) {
		answer, _ := s.respond(packet, client{}, make([]byte, maxUDPReply))
		if isQuery := len(packet) >= 12 && packet[2] < 0x80; isQuery != (answer != nil) {
			t.Fatalf("%x got %x", packet, answer)
		}
		if answer != nil && (new(dns.Msg).Unpack(answer) != nil || len(answer) > maxUDPReply || !slices.Equal(answer[:2], packet[:2])) {
			t.Fatalf("%x got the bad reply %x", packet, answer)
		}
	})
}

func TestSystemUpstreams(t *testing.T) {
	path := filepath.Join(t.TempDir(), "resolv.conf")
	if got := SystemUpstreams(path, node); got != nil {
		t.Errorf("a missing file gave %v", got)
	}
	text := "# nameserver 198.18.0.9\nsearch example.com\n"
	for _, server := range []string{"198.18.0.11", "::ffff:198.18.0.11", "0.0.0.0", "junk", "198.18.0.53 # main", "198.18.0.53", "2001:db8::53"} {
		text += "nameserver " + server + "\n"
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(SystemUpstreams(path, node)); got != "[198.18.0.53:53 [2001:db8::53]:53]" {
		t.Errorf("got %s", got)
	}
}

func TestSilentTCPClientsAreBoundedAndUDPGoesOn(t *testing.T) {
	server := start(t, nil)
	var conn net.Conn
	for range maxTCPClients + 1 {
		conn = must(net.Dial("tcp", server.String()))
		defer conn.Close()
	}
	if reply, _, err := new(dns.Client).ExchangeWithConn(queryFor("cp0."+zone, dns.TypeA), &dns.Conn{Conn: conn}); err == nil {
		t.Errorf("one client too many got %v", reply)
	}
	if reply := ask(t, "udp", server, queryFor("cp0."+zone, dns.TypeA)); len(reply.Answer) != 1 {
		t.Errorf("over UDP: %v", reply)
	}
}

func TestAnIdleTCPClientIsClosed(t *testing.T) {
	for name, sent := range map[string]string{"silent": "", "half a length": "\x00", "half a query": "\x00\x20half"} {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			defer near.Close()
			go newService(&Server{Records: records{}, Zones: []string{zone}}).converse(t.Context(), far)
			began := time.Now()
			must(io.WriteString(near, sent))
			if _, err := near.Read(make([]byte, 1)); !errors.Is(err, io.EOF) || time.Since(began) != 10*time.Second {
				t.Errorf("%s: %v after %v", name, err, time.Since(began))
			}
		})
	}
}
