package dhcp

import (
	"errors"
	"fmt"
	"net/netip"
	"testing"
)

var settings = map[byte]string{
	1: ip("255.255.254.0"), 3: ip("198.18.0.254"), 6: ip("198.18.0.53") + ip("198.18.0.54"),
	12: "cp0", 15: "example.com", 42: ip("198.18.0.123"),
}

// times is a lease of 800 s, with T1 at 400 s and T2 at 700 s.
var times = map[byte]string{51: "\x00\x00\x03\x20", 58: "\x00\x00\x01\x90", 59: "\x00\x00\x02\xbc"}

func TestOfferHasTheLeaseAndItsSettings(t *testing.T) {
	with(t, asServer, func(t *testing.T, r rig) {
		got := r.ask(newPacket(discover).with(50, ip("198.18.0.7")), nobody, offer, everyone)
		got.header(leased, "0.0.0.0", "")
		got.has(settings)
		got.has(times)
		got.lacks(50, 60, 67)
		if asked := r.called(t, "Offer"); asked != (Request{MAC: testMAC, Address: netip.MustParseAddr("198.18.0.7")}) {
			t.Errorf("asked %+v", asked)
		}
	})
}

func TestSettingsThatAreNotSetAreNotSent(t *testing.T) {
	with(t, asServer, func(_ *testing.T, r rig) {
		v6 := netip.MustParseAddr("2001:db8::1")
		r.lease = Lease{Address: r.lease.Address, Duration: r.lease.Duration, DNS: []netip.Addr{v6, {}}}
		r.ask(newPacket(discover), nobody, offer, everyone).lacks(3, 6, 12, 15, 42)
		for _, address := range []netip.Prefix{{}, netip.PrefixFrom(v6, 64)} {
			r.lease.Address = address
			r.silent(newPacket(discover), nobody)
		}
	})
}

func TestRequestInEachState(t *testing.T) {
	for name, c := range map[string]struct {
		packet   packet
		from, to string
		renewing bool
		relay    string
	}{
		"selecting":        {packet: newPacket(request).selecting(), from: nobody, to: everyone},
		"stale ciaddr":     {packet: newPacket(request).selecting().ciaddr("198.18.0.9"), from: nobody, to: everyone},
		"init-reboot":      {packet: newPacket(request).with(50, ip(leased)), from: nobody, to: everyone},
		"renewing":         {packet: newPacket(request).ciaddr(leased), from: leased + ":68", to: leased + ":68", renewing: true},
		"rebinding, relay": {packet: newPacket(request).ciaddr(leased).giaddr(relay), from: relay + ":67", to: relay + ":67", renewing: true, relay: relay},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, asServer, func(t *testing.T, r rig) {
				got := r.ask(c.packet, c.from, ack, c.to)
				got.header(leased, "0.0.0.0", "")
				got.has(settings)
				got.has(times)
				if echoed := got.ClientIPAddr.String() == leased; echoed != c.renewing {
					t.Errorf("ciaddr = %s", got.ClientIPAddr)
				}
				want := Request{MAC: testMAC, Address: netip.MustParseAddr(leased), Renewing: c.renewing}
				want.Relay, _ = netip.ParseAddr(c.relay)
				if asked := r.called(t, "Grant"); asked != want {
					t.Errorf("asked %+v, want %+v", asked, want)
				}

				r.err = fmt.Errorf("moved: %w", ErrWrongAddress)
				to := everyone
				if c.relay != "" {
					to = c.to
				}
				got = r.ask(c.packet, c.from, nak, to)
				got.header("0.0.0.0", "0.0.0.0", "")
				got.lacks(1, 3, 51)
				if got.IsBroadcast() != (c.relay != "") || !got.ClientIPAddr.IsUnspecified() {
					t.Errorf("the NAK has flags %#x and ciaddr %s", got.Flags, got.ClientIPAddr)
				}
			})
		})
	}
}

func TestAnAddressThatWasNotAskedForIsNeverAcknowledged(t *testing.T) {
	with(t, asServer, func(t *testing.T, r rig) {
		r.ask(firmware(request, 7).with(50, ip("198.18.0.9")), nobody, nak, everyone).lacks(67)
		r.called(t, "Grant")
	})
}

func TestHandlerErrorsMeanSilenceAndAWarning(t *testing.T) {
	with(t, asServer, func(t *testing.T, r rig) {
		r.err = errors.New("the pool is full")
		r.silent(firmware(discover, 7), nobody)
		r.silent(newPacket(request).selecting(), nobody)
		r.silent(newPacket(inform).ciaddr(leased), leased+":68")
		r.called(t, "Offer", "Grant", "Settings")
		if n := r.log.count("the pool is full"); n != 3 {
			t.Errorf("logged %d times", n)
		}
	})
}

func TestRequestForAnotherServer(t *testing.T) {
	with(t, asServer, func(t *testing.T, r rig) {
		for range 2 {
			r.silent(firmware(request, 7).with(50, ip("198.18.0.9")).with(54, ip("198.18.0.2")), nobody)
			if at := r.called(t, "Located").Address; at.String() != "198.18.0.9" {
				t.Errorf("located at %s", at)
			}
		}
		if n := r.log.count("another DHCP server"); n != 1 {
			t.Errorf("warned %d times", n)
		}
	})
}

func TestReleaseAndDecline(t *testing.T) {
	with(t, asServer, func(t *testing.T, r rig) {
		for method, p := range map[string]packet{
			"Release": newPacket(release).ciaddr(leased),
			"Decline": newPacket(decline).with(50, ip(leased)),
		} {
			r.silent(p.with(54, ip(self)), nobody)
			if asked := r.called(t, method); asked.MAC != testMAC || asked.Address.String() != leased {
				t.Errorf("%s(%+v)", method, asked)
			}
			r.silent(p.with(54, ip("198.18.0.2")), nobody)
			r.called(t)
		}
	})
}

func TestInformGetsSettingsAndNoLease(t *testing.T) {
	with(t, asServer, func(t *testing.T, r rig) {
		got := r.ask(newPacket(inform).ciaddr("198.18.0.9"), "198.18.0.9:68", ack, "198.18.0.9:68")
		got.header("0.0.0.0", "0.0.0.0", "")
		got.has(settings)
		got.lacks(51, 58, 59)
		r.called(t, "Settings")
	})
}

func TestLeaseWithABootFile(t *testing.T) {
	with(t, asServer, func(t *testing.T, r rig) {
		offered := r.ask(firmware(discover, 0), nobody, offer, everyone)
		r.called(t, "Offer", "BootFile")
		granted := r.ask(firmware(request, 0).selecting(), nobody, ack, everyone)
		r.called(t, "Grant", "Located", "BootFile")
		for _, got := range []reply{offered, granted} {
			got.header(leased, self, "ipxe.efi")
			// With the NUL, a ROM does not read on into End. PXEClient would
			// send it to port 4011.
			got.has(map[byte]string{67: "ipxe.efi\x00"})
			got.lacks(60, 43, 175)
		}
	})
}

func TestLeaseWithoutABootFile(t *testing.T) {
	with(t, asServer, func(_ *testing.T, r rig) {
		r.file = ""
		for _, p := range []packet{firmware(discover, 0), firmware(discover, 16), firmware(discover, 7).with(175, "\x13\x01\x01")} {
			got := r.ask(p, nobody, offer, everyone)
			got.header(leased, "0.0.0.0", "")
			got.lacks(43, 60, 66, 67, 97, 175)
		}
	})
}

func TestIPXEIsToldNotToWaitForAProxy(t *testing.T) {
	with(t, asServer, func(_ *testing.T, r rig) {
		r.ask(firmware(discover, 7).with(175, "\x13\x01\x01"), nobody, offer, everyone).has(map[byte]string{175: "\xb0\x01\x01"})
	})
}

func TestClientIdentifierIsEchoedAndIdentifiesNothing(t *testing.T) {
	with(t, asServer, func(t *testing.T, r rig) {
		for _, id := range []string{"\x01" + string(testMAC[:]), "\xffiaid and a new duid"} {
			r.ask(newPacket(discover).with(61, id), nobody, offer, everyone).has(map[byte]string{61: id})
			if asked := r.called(t, "Offer"); asked != (Request{MAC: testMAC}) {
				t.Errorf("asked %+v", asked)
			}
		}
	})
}
