package tftp

import (
	"errors"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"
)

func TestAdmission(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ts := newTransfers(100)
		admit := func(port int, want error) *transfer {
			t.Helper()
			asked := &transfer{client: netip.AddrPortFrom(netip.MustParseAddr("198.18.0.1"), uint16(port)), name: "ipxe.efi"}
			if err := ts.admit(asked, time.Now()); !errors.Is(err, want) {
				t.Fatalf("port %d: admit = %v, want %v", port, err, want)
			}
			return asked
		}

		first := admit(0, nil)
		admit(0, errDuplicate)
		time.Sleep(2 * duplicateWindow)
		first.advance(time.Now())
		admit(0, errDuplicate)
		time.Sleep(2 * duplicateWindow)
		// The machine restarted half-way.
		admit(0, nil)
		ts.remove(first)
		admit(0, errDuplicate)

		for port := 1; port < ts.limit; port++ {
			admit(port, nil)
		}
		admit(ts.limit, errBusy)
		ended := make(chan error)
		go func() { ended <- ts.pause(t.Context(), quickRetries) }()
		synctest.Wait()
		admit(ts.limit, nil)
		if err := <-ended; !errors.Is(err, errEvicted) {
			t.Errorf("the stalled transfer got %v", err)
		}
		admit(ts.limit+1, errBusy)
	})
}

func TestTheTimeoutFollowsTheLoad(t *testing.T) {
	for running, want := range map[int]time.Duration{0: minTimeout, 600: 600 * time.Millisecond, 10000: maxTimeout} {
		if got := (&transfers{running: running}).timeout(); got != want {
			t.Errorf("%d transfers give a timeout of %s, want %s", running, got, want)
		}
	}
}

func TestASilentClientIsGivenUpAfter19To45Seconds(t *testing.T) {
	for _, timeout := range []time.Duration{minTimeout, maxTimeout} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			for attempt := range retries {
				if err := newTransfers(1).pause(t.Context(), attempt); err != nil {
					t.Fatal(err)
				}
			}
			if total := (time.Since(began) + (retries+1)*timeout).Round(time.Second); total < 19*time.Second || total > 45*time.Second {
				t.Errorf("a timeout of %s gives %s", timeout, total)
			}
		})
	}
}
