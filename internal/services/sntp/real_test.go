//go:build real

package sntp

import (
	"encoding/binary"
	"fmt"
	"math"
	"net"
	"os/exec"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/bootd/bootd/lab/bmc"
)

func ahead(offset time.Duration) func() time.Time {
	return func() time.Time { return time.Now().Add(offset) }
}

// measure gives the seconds by which chrony would move the clock.
func measure(t *testing.T, servers ...*net.UDPAddr) float64 {
	t.Helper()
	args := []string{"-Q", "-x", "-t", "30", "-u", "nobody", "pidfile " + t.TempDir() + "/chronyd.pid"}
	// Otherwise -Q ends with whichever source first has enough samples.
	args = append(args, fmt.Sprint("minsources ", len(servers)))
	for _, server := range servers {
		args = append(args, fmt.Sprintf("server %s port %d iburst minpoll -4 maxpoll -4", server.IP, server.Port))
	}
	cmd := exec.CommandContext(t.Context(), must(bmc.Program(t.Context(), "chrony", "usr/sbin/chronyd")), args...)
	// In a user namespace it has no right to set the clock, whatever its flags.
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER}
	output, err := cmd.CombinedOutput()
	match := regexp.MustCompile(`System clock wrong by (\S+) seconds \(ignored\)`).FindSubmatch(output)
	if err != nil || match == nil {
		t.Fatalf("chronyd: %v: %s", err, output)
	}
	return must(strconv.ParseFloat(string(match[1]), 64))
}

func TestChronyAcceptsTheTime(t *testing.T) {
	for _, offset := range []time.Duration{-7 * time.Hour, time.Until(time.Date(2040, 1, 1, 0, 0, 0, 0, time.UTC))} {
		if got := measure(t, start(t, ahead(offset))); math.Abs(got-offset.Seconds()) > 1 {
			t.Errorf("chrony measured %f s, want %f", got, offset.Seconds())
		}
	}
}

func TestChronyPrefersABetterSource(t *testing.T) {
	better := must(net.ListenPacket("udp", "127.0.0.2:0"))
	defer better.Close()
	go func() {
		packet := make([]byte, packetSize)
		for {
			_, client, err := better.ReadFrom(packet)
			if err != nil {
				return
			}
			// Stratum 3 and 30 ms, like a public server.
			reply := answer(packet, time.Now)
			reply[stratumAt] = 3
			binary.BigEndian.PutUint32(reply[dispersionAt:], 2000)
			_, _ = better.WriteTo(reply, client)
		}
	}()
	if got := measure(t, start(t, ahead(400*time.Millisecond)), better.LocalAddr().(*net.UDPAddr)); math.Abs(got) > 0.2 {
		t.Errorf("chrony measured %f s: the better source says 0, and bootd 0.4", got)
	}
}
