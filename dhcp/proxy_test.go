package dhcp

import "testing"

func TestProxyOffer(t *testing.T) {
	with(t, asProxy, func(_ *testing.T, r rig) {
		bios := r.ask(firmware(discover, 0), nobody, offer, everyone)
		bios.has(map[byte]string{43: "\x06\x01\x08\xff"})
		uefi := r.ask(firmware(discover, 7), nobody, offer, everyone)
		uefi.lacks(43)
		for _, got := range []reply{bios, uefi} {
			got.header("0.0.0.0", self, "ipxe.efi")
			got.has(map[byte]string{60: "PXEClient", 97: uuid})
			got.lacks(1, 3, 51)
		}
	})
}

func TestProxyNeverSpeaksToAClientThatIsNotBooting(t *testing.T) {
	for _, m := range []mode{asProxy, asBootServer} {
		with(t, m, func(t *testing.T, r rig) {
			for kind := range byte(10) {
				r.silent(newPacket(kind).ciaddr(leased).with(60, "MSFT 5.0").with(93, "\x00\x07"), leased+":68")
			}
			r.called(t)
		})
	}
}

func TestProxyOnlyListensToRequests(t *testing.T) {
	with(t, asProxy, func(t *testing.T, r rig) {
		for _, server := range []string{"198.18.0.2", self} {
			r.silent(firmware(request, 7).with(50, ip(leased)).with(54, ip(server)), nobody)
			if at := r.called(t, "Located").Address; at.String() != leased {
				t.Errorf("located at %s", at)
			}
		}
		for _, kind := range []byte{request, decline, release, inform} {
			r.silent(firmware(kind, 7), nobody)
		}
		r.called(t)
	})
}

func TestNoBootFileMeansSilence(t *testing.T) {
	with(t, asProxy, func(t *testing.T, r rig) {
		r.file = ""
		r.silent(firmware(discover, 7), nobody)
		r.called(t, "BootFile")
	})
	with(t, asBootServer, func(t *testing.T, r rig) {
		r.file = ""
		r.silent(firmware(request, 7).ciaddr(leased), leased+":4011")
		r.called(t, "Located", "BootFile")
	})
}

func TestPort4011AnswersTheSourcePort(t *testing.T) {
	with(t, asBootServer, func(t *testing.T, r rig) {
		for from, p := range map[string]packet{
			leased + ":68":   firmware(request, 0).ciaddr(leased),
			leased + ":4011": firmware(request, 7).ciaddr(leased),
			leased + ":1234": firmware(request, 7),
		} {
			got := r.ask(p, from, ack, from)
			got.header("0.0.0.0", self, "ipxe.efi")
			got.has(map[byte]string{60: "PXEClient", 97: uuid})
			if at := r.called(t, "Located", "BootFile").Address; at.String() != leased {
				t.Errorf("located at %s", at)
			}
		}
		r.silent(firmware(request, 7), nobody)
		r.silent(firmware(discover, 7), leased+":68")
	})
}
