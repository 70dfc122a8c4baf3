//go:build real

package lldp

import (
	"context"
	"log"
	"maps"
	"net"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mdlayher/packet"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/lab"
)

func TestMain(m *testing.M) {
	if err := lab.Enter(); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

func TestListenTellsNICsApartAndFollowsTheirLinks(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// The threads are never unlocked, so they end with their goroutines.
	runtime.LockOSThread()
	network, err := netns.New()
	must(err)
	defer network.Close()

	var mu sync.Mutex
	linked := map[string]bool{}
	setLink := func(nic string, up bool) {
		mu.Lock()
		defer mu.Unlock()
		linked[nic] = up
	}
	var table Table
	ctx, stop := context.WithCancel(t.Context())
	var listener sync.WaitGroup
	defer listener.Wait()
	defer stop()
	listener.Go(func() {
		runtime.LockOSThread()
		if err := netns.Set(network); err != nil {
			t.Error(err)
			return
		}
		table.Listen(ctx, func() map[string]bool {
			mu.Lock()
			defer mu.Unlock()
			return maps.Clone(linked)
		})
	})
	await := func(what string, done func() bool) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s never came (%v)", what, table.Err())
			}
		}
	}
	portOf := func(nic string) string { return table.Neighbour(nic, time.Now()).Port }

	for _, nic := range []string{"eth0", "eth1"} {
		port := "to-" + nic
		must(exec.Command("ip", "link", "add", nic, "up", "type", "veth", "peer", "name", port).Run())
		must(exec.Command("ip", "link", "set", port, "up").Run())
		setLink(nic, true)
		link, err := net.InterfaceByName(port)
		must(err)
		sender, err := packet.Listen(link, packet.Datagram, unix.ETH_P_LLDP, nil)
		must(err)
		defer sender.Close()
		await("the neighbour of "+nic, func() bool {
			_, err := sender.WriteTo([]byte(chassis+tlv(2, "\x05"+port)+twoMinutes), &packet.Addr{HardwareAddr: nearestBridge[:6]})
			must(err)
			return portOf(nic) == port
		})
		groups, err := exec.Command("ip", "maddress", "show", nic).Output()
		if err != nil || !strings.Contains(string(groups), "01:80:c2:00:00:0e") {
			t.Errorf("%s has the groups %s (%v)", nic, groups, err)
		}
	}

	setLink("eth0", false)
	await("the loss of eth0's neighbour", func() bool { return portOf("eth0") == "" })
	setLink("missing", true)
	await("the fault of a missing NIC", func() bool { return table.Err() != nil })
	if got := portOf("eth1"); got != "to-eth1" {
		t.Errorf("eth1 has the port %q", got)
	}
}
