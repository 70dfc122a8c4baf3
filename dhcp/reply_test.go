package dhcp

import (
	"bytes"
	"strings"
	"testing"
)

func inBothModes(t *testing.T, test func(*testing.T, rig)) {
	for _, m := range []mode{asServer, asProxy} {
		t.Run(string(m), func(t *testing.T) { with(t, m, test) })
	}
}

func TestHTTPBootGetsItsOwnClassAndAURL(t *testing.T) {
	inBothModes(t, func(t *testing.T, r rig) {
		r.file = "http://198.18.0.1:8080/ipxe/ipxe.efi"
		got := r.ask(newPacket(discover).with(60, "HTTPClient:Arch:00016").with(93, "\x00\x10"), nobody, offer, everyone)
		got.has(map[byte]string{60: "HTTPClient", 67: r.file + "\x00"})
		got.lacks(43)
		if got.BootFileName != r.file {
			t.Errorf("file = %q", got.BootFileName)
		}
	})
}

func TestFlagsAreCopiedAndAClientWithNoAddressIsBroadcastTo(t *testing.T) {
	inBothModes(t, func(t *testing.T, r rig) {
		for _, flags := range []string{"\x80\x00", "\x00\x00"} {
			if got := r.ask(firmware(discover, 7).put(10, flags), nobody, offer, everyone); string(got.raw[10:12]) != flags {
				t.Errorf("flags = %x, want %x", got.raw[10:12], flags)
			}
		}
	})
}

func TestShortRepliesArePaddedWithZeros(t *testing.T) {
	with(t, asServer, func(t *testing.T, r rig) {
		r.err = ErrWrongAddress
		got := r.ask(newPacket(request).selecting(), nobody, nak, everyone).raw
		if text := bytes.TrimRight(got, "\x00"); len(got) != 300 || len(text) == 300 || text[len(text)-1] != 255 {
			t.Errorf("reply = %x", got[236:])
		}
	})
}

func TestRelayGetsEveryReplyWithItsOptionLast(t *testing.T) {
	const info = "\x01\x04ge01"
	check := func(t *testing.T, r rig, p packet, kind byte) {
		t.Helper()
		// The relay's packet comes from its other side.
		got := r.ask(p.giaddr(relay).with(82, info), "198.18.0.254:1067", kind, relay+":67")
		if !bytes.HasSuffix(bytes.TrimRight(got.raw, "\x00"), []byte("\x52\x06"+info+"\xff")) {
			t.Errorf("type %d does not end in option 82: %x", kind, got.raw[240:])
		}
		if asked := r.take()[0]; asked.Relay.String() != relay {
			t.Errorf("%s had the relay %s", asked.method, asked.Relay)
		}
	}
	inBothModes(t, func(t *testing.T, r rig) { check(t, r, firmware(discover, 7), offer) })
	with(t, asServer, func(t *testing.T, r rig) {
		check(t, r, firmware(request, 7).selecting(), ack)
		check(t, r, newPacket(inform).ciaddr(leased), ack)
		r.err = ErrWrongAddress
		check(t, r, firmware(request, 7).selecting(), nak)
	})
}

func TestRelayIsToldToBroadcastAnOfferWithNoAddress(t *testing.T) {
	with(t, asProxy, func(t *testing.T, r rig) {
		if !r.ask(firmware(discover, 7).put(10, "\x00").giaddr(relay), relay+":67", offer, relay+":67").IsBroadcast() {
			t.Error("no broadcast flag")
		}
	})
}

func TestRelayChoosesItsLinkAndItsPort(t *testing.T) {
	with(t, asServer, func(t *testing.T, r rig) {
		info := "\x05\x04" + ip("203.0.113.0") + "\x13\x00"
		r.ask(newPacket(discover).giaddr(relay).with(82, info), relay+":1067", offer, relay+":1067")
		if link := r.called(t, "Offer").Relay; link.String() != "203.0.113.0" {
			t.Errorf("relay = %s", link)
		}
	})
}

func TestALongFileNameIsNeverCut(t *testing.T) {
	inBothModes(t, func(t *testing.T, r rig) {
		for length, inHeader := range map[int]bool{127: true, 128: false} {
			r.file = strings.Repeat("n", length)
			got := r.ask(firmware(discover, 7), nobody, offer, everyone)
			got.has(map[byte]string{67: r.file + "\x00"})
			if inHeader && got.BootFileName != r.file || !inHeader && got.BootFileName != "" {
				t.Errorf("file = %q for a name of %d bytes", got.BootFileName, length)
			}
		}
		r.file = strings.Repeat("n", 400)
		r.silent(firmware(discover, 7), nobody)
		if r.log.count("shorten the boot file") != 1 {
			t.Error("no warning")
		}
	})
}

func TestRepliesFitTheClient(t *testing.T) {
	long := strings.Repeat("\x01", 255)
	big := firmware(discover, 7).giaddr(relay).with(61, long).with(82, long[:200])
	with(t, asServer, func(t *testing.T, r rig) {
		for _, c := range []struct {
			packet      packet
			least, most int
		}{
			{big, 300, 548},
			{big.with(57, "\x00\x10"), 300, 548},
			{big.with(57, "\x05\xc0"), 549, 1444},
			{big.with(57, "\xff\x00").with(61, long).with(61, long).with(61, long), 300, 1472},
		} {
			got := r.ask(c.packet, relay+":67", offer, relay+":67")
			if len(got.raw) < c.least || len(got.raw) > c.most {
				t.Errorf("%d bytes, want %d to %d", len(got.raw), c.least, c.most)
			}
			got.header(leased, self, "ipxe.efi")
			got.has(times)
			got.has(map[byte]string{1: settings[1], 3: settings[3], 6: settings[6], 82: long[:200]})
		}
	})
}
