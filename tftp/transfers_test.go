package tftp

import (
	"errors"
	"net/netip"
	"testing"
	"time"
)

func TestAdmission(t *testing.T) {
	var (
		ts        = transfers{limit: 100}
		cancelled int
		now       = time.Unix(0, 0)
	)
	admit := func(port int, want error) *transfer {
		t.Helper()
		client := netip.AddrPortFrom(netip.MustParseAddr("192.0.2.1"), uint16(port))
		asked := &transfer{client: client, request: "ipxe.efi", cancel: func() { cancelled++ }}
		if err := ts.admit(asked, now); !errors.Is(err, want) {
			t.Fatalf("port %d: admit = %v, want %v", port, err, want)
		}
		return asked
	}

	first := admit(0, nil)
	now = now.Add(2 * stallTime)
	// Its first packet may have been lost, and will be resent.
	admit(0, errDuplicate)
	first.advance(now)
	first.advance(now)
	admit(0, errDuplicate)
	now = now.Add(2 * stallTime)
	// The machine restarted half-way.
	admit(0, nil)
	ts.remove(first)
	admit(0, errDuplicate)

	for port := 1; port < ts.limit; port++ {
		admit(port, nil)
	}
	admit(ts.limit, errBusy)
	now = now.Add(2 * stallTime)
	admit(ts.limit, nil)
	if cancelled != 2 || len(ts.running) != ts.limit {
		t.Errorf("%d transfers were ended and %d run", cancelled, len(ts.running))
	}
}
