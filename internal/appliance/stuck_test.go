package appliance_test

import (
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
)

var assetURL = regexp.MustCompile(`http://\S+/assets/\S+`)

// One machine stops at each step after the script in turn. The steps before
// it are provoked in the lab, with real firmware.
func TestAStuckMachineSaysWhereAndClearsWhenItMovesOn(t *testing.T) {
	s, m := start(t)
	stuckAfter := func(wait time.Duration, state boot.State, step string) {
		t.Helper()
		s.Eventually("the machine has moved on", func() bool { return m.Detail().Stuck == nil })
		s.Eventually("it is stuck: "+step, func() bool { s.Skip(wait); return m.Detail().Stuck != nil })
		m.Await(state, "stuck: "+step)
	}
	m.Drop(worker, boot.StatePending)
	urls := assetURL.FindAllString(m.Boot(), -1)
	kernel, rootfs := urls[0], urls[1]
	m.Do(http.MethodHead, kernel, nil)
	stuckAfter(time.Minute, boot.StatePending, "got the script and no kernel")
	get(t, m, kernel, http.StatusOK)
	stuckAfter(2*time.Minute, boot.StatePending, "got the kernel and no rootfs")
	get(t, m, rootfs, http.StatusOK)
	stuckAfter(2*time.Minute, boot.StatePending, "got its whole image and no agent spoke")

	m.Install()
	for range 4 {
		if reason := m.Detail().Reason; reason != "" {
			t.Errorf("too soon: %s", reason)
		}
		bootsDisk(t, m)
		s.Skip(3 * time.Minute)
	}
	m.Await(boot.StateInstalled, "keeps coming back to PXE")
}

func TestAnAgentThatCannotBeReached(t *testing.T) {
	s, m := start(t)
	m.Boot()
	s.Eventually("the host is stuck", func() bool {
		m.Do(http.MethodPost, s.URL+"/hosts/"+m.MAC.String()+"/announce", nil)
		s.Skip(2 * time.Second)
		return strings.Contains(m.Detail().Reason, "the agent cannot be reached")
	})
	m.Discover()
	if reason := m.Detail().Reason; reason != "" {
		t.Errorf("still %s", reason)
	}
}

func TestASlowDownloadIsNotStuck(t *testing.T) {
	s, m := start(t)
	s.Write("assets/large", strings.Repeat("x", 32<<20))
	m.Boot()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: m.Address.AsSlice()}}
	resp, err := (&http.Client{Transport: &http.Transport{DialContext: dialer.DialContext}}).Get(s.URL + "/assets/large")
	must(t, err)
	s.Skip(time.Hour)
	if reason := m.Detail().Reason; reason != "" {
		t.Errorf("in mid-download: %s", reason)
	}
	resp.Body.Close()
	m.Await(boot.StateNew, "got the script and no kernel")
}
