package tftp

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"time"
)

type options = map[string]string

func TestFilesArriveWhole(t *testing.T) {
	r := start(t, Server{})
	for _, name := range []string{"ipxe.efi", "empty", "whole"} {
		c := r.client()
		c.request(name)
		c.expectFile(contents[name], 512)
	}
	r.await("three sends", func() bool { return r.sent.Load() == 3 })
}

func TestNamesAreCleaned(t *testing.T) {
	r := start(t, Server{})
	for _, name := range []string{"ipxe.efi\xff", "/ipxe.efi", "//ipxe.efi\xff\xff", `\boot\x64\loader`, `/boot\x64/loader`} {
		c := r.client()
		c.request(name)
		c.expectFile(small, 512)
	}
}

func TestOptions(t *testing.T) {
	for name, c := range map[string]struct {
		server Server
		asked  []string
		want   options
	}{
		"as a ROM asks":       {Server{}, []string{"tsize", "0", "blksize", "1468"}, options{"tsize": "5000", "blksize": "1468"}},
		"a window of one":     {Server{}, []string{"blksize", "1468", "windowsize", "1"}, options{"blksize": "1468"}},
		"a window too large":  {Server{}, []string{"blksize", "1468", "windowsize", "65536"}, options{"blksize": "1468"}},
		"only those asked":    {Server{}, []string{"blksize", "1456"}, options{"blksize": "1456"}},
		"unknown in capitals": {Server{}, []string{"TSIZE", "0", "BlkSize", "1024"}, nil},
		"the default MTU":     {Server{}, []string{"blksize", "1472"}, options{"blksize": "1468"}},
		"a small MTU":         {Server{MTU: 1420}, []string{"blksize", "1468"}, options{"blksize": "1388"}},
		"jumbo frames":        {Server{MTU: 9000}, []string{"blksize", "65464"}, options{"blksize": "8968"}},
		"a setting":           {Server{MaxBlockSize: 1400}, []string{"blksize", "1468"}, options{"blksize": "1400"}},
		"a setting of 512":    {Server{MaxBlockSize: 512}, []string{"blksize", "1468"}, options{"blksize": "512"}},
		"a setting too big":   {Server{MaxBlockSize: 4000}, []string{"blksize", "4000"}, options{"blksize": "1468"}},
		"a value that fills the packet": {
			Server{}, []string{"tsize", "0", "blksize", strings.Repeat("0", 478) + "1024"},
			options{"tsize": "5000", "blksize": strings.Repeat("0", 478) + "1024"},
		},
		"none that is usable": {Server{}, []string{"blksize", "8", "timeout", "1", "", ""}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			client := start(t, c.server).client()
			client.request("ipxe.efi", c.asked...)
			if c.want != nil {
				client.expectOptions(c.want)
				client.ack(0)
			}
			size, err := strconv.Atoi(c.want["blksize"])
			if err != nil {
				size = 512
			}
			client.expectFile(small, size)
		})
	}
}

func TestDataComesFromTheAddressThatWasAsked(t *testing.T) {
	for _, limit := range []int{0, 512} {
		for _, window := range []string{"1", "4"} {
			// The route to the client has 127.0.0.1 as its source.
			conn, err := Listen(&net.ListenConfig{}, netip.MustParseAddrPort("127.0.0.2:0"))
			if err != nil {
				t.Fatal(err)
			}
			c := startOn(t, Server{MaxBlockSize: limit}, conn, 1).client()
			c.request("ipxe.efi", "blksize", "1468", "windowsize", window)
			c.next()
			if c.peer.Addr() != c.server.Addr() {
				t.Errorf("limit %d, window %s: asked %s, and %s answered", limit, window, c.server, c.peer)
			}
		}
	}
}

func TestAnOptionThatOverrunsTheLibrarysBufferEndsOnlyItsTransfer(t *testing.T) {
	r := start(t, Server{})
	c := r.client()
	// The request fills the library's 516 bytes, and the answer is longer.
	request := "\x00\x01x\x00\x00blksize\x00" + strings.Repeat("0", 492) + "512\x00tsize\x000"
	c.write(request, c.server)
	r.await("a warning", func() bool { return r.logged("transfer failed") == 1 })
	c.request("whole")
	c.expectFile(contents["whole"], 512)
}

func TestNetasciiGetsNoSizeAndNoWindow(t *testing.T) {
	c := start(t, Server{}).client()
	c.write("\x00\x01text\x00netascii\x00tsize\x000\x00windowsize\x004\x00", c.server)
	c.expectFile([]byte("a\r\nb\r\n"), 512)
}

func TestARequestFromBeforeServeGetsItsBlockSize(t *testing.T) {
	conn, address := listen(t)
	c := newClient(t, address)
	c.request("ipxe.efi", "blksize", "1468")
	startOn(t, Server{}, conn, 1)
	c.expectOptions(options{"blksize": "1468"})
}

func TestASizeProbeIsQuietAndNoSend(t *testing.T) {
	for _, abort := range []string{"\x00\x05\x00\x08User aborted the transfer\x00", "\x00\x05\x00\x00TFTP Aborted\x00"} {
		r := start(t, Server{})
		c := r.client()
		c.request("ipxe.efi", "tsize", "0")
		c.expectOptions(options{"tsize": "5000"})
		c.write(abort, c.peer)
		r.await("the probe's end", func() bool { return r.closed.Load() == 1 })
		if r.sent.Load() != 0 || r.logged("size probe") != 1 || r.logged("warn") != 0 {
			t.Errorf("%d sends; log: %s", r.sent.Load(), &r.log)
		}
		// An answer to the abort would now be taken for an answer to this.
		c.request("ipxe.efi")
		c.expectFile(small, 512)
		r.await("the send", func() bool { return r.sent.Load() == 1 })
	}
}

func TestARequestRightAfterItsProbeIsServed(t *testing.T) {
	r := start(t, Server{})
	for range 20 {
		c := r.client()
		c.request("ipxe.efi", "tsize", "0")
		c.expectOptions(options{"tsize": "5000"})
		c.write("\x00\x05\x00\x00TFTP Aborted\x00", c.peer)
		c.request("ipxe.efi", "blksize", "1456")
		c.expectOptions(options{"blksize": "1456"})
	}
}

// halfway leaves a transfer waiting for its second acknowledgement.
func halfway(r *rig) *client {
	c := r.client()
	c.request("ipxe.efi")
	c.expect(dataPacket(small, 1, 512))
	c.ack(1)
	c.expect(dataPacket(small, 2, 512))
	return c
}

func TestAnAbortHalfwayIsAFailure(t *testing.T) {
	r := start(t, Server{})
	c := halfway(r)
	c.write("\x00\x05\x00\x03no room\x00", c.peer)
	r.await("a warning", func() bool { return r.logged("transfer failed") == 1 })
	if r.stop(); r.sent.Load() != 0 {
		t.Error("it counted as a send")
	}
}

func TestErrorsNameNoPath(t *testing.T) {
	for name, c := range map[string]struct {
		request, want string
		warnings      int
	}{
		"missing":    {readRequest("autoexec.ipxe"), "\x00\x05\x00\x01file not found\x00", 0},
		"outside":    {readRequest("../ipxe.efi"), "\x00\x05\x00\x01file not found\x00", 0},
		"unopenable": {readRequest("locked"), "\x00\x05\x00\x01cannot read the file\x00", 1},
		"unreadable": {readRequest("damaged"), "\x00\x05\x00\x01cannot read the file\x00", 1},
		"a write":    {"\x00\x02ipxe.efi\x00octet\x00", "\x00\x05\x00\x01this server is read-only\x00", 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, Server{})
			client := r.client()
			client.write(c.request, client.server)
			client.expect(c.want)
			r.await("the log", func() bool { return r.logged("\n") == 1 })
			if r.logged("warn") != c.warnings || r.logged("secret") != c.warnings {
				t.Errorf("log: %s", &r.log)
			}
			// Some clients acknowledge the error.
			client.write("\x00\x04\x00\x01", client.server)
			client.request("whole")
			client.expectFile(contents["whole"], 512)
		})
	}
}

func TestADuplicateRequestStartsNoSecondTransfer(t *testing.T) {
	r := start(t, Server{})
	c := r.client()
	for range 5 {
		c.request("ipxe.efi")
	}
	r.await("the duplicates", func() bool { return r.logged("duplicate") == 4 })
	c.expectFile(small, 512)
	if r.stop(); r.opened.Load() != 1 {
		t.Errorf("%d transfers", r.opened.Load())
	}
}

func TestANewRequestFromThePortIsServed(t *testing.T) {
	c := halfway(start(t, Server{}))
	c.request("whole")
	c.expectFile(contents["whole"], 512)
}

func TestAStalledTransferMakesRoom(t *testing.T) {
	conn, _ := listen(t)
	r := startOn(t, Server{}, conn, 1)
	halfway(r)
	c := r.client()
	for asked := 1; r.opened.Load() < 2; asked++ {
		c.request("whole")
		r.await("an answer or a drop", func() bool { return r.opened.Load() == 2 || r.logged("too many") == asked })
		time.Sleep(minTimeout)
	}
	// An ERROR for a dropped request would come first.
	c.expectFile(contents["whole"], 512)
	r.await("the stalled transfer's end", func() bool { return r.logged("broken off") == 1 })
}

func TestDroppedRequestsDoNotPileUpSockets(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	const requests = 100
	r := start(t, Server{})
	c := halfway(r)
	before := openDescriptors(t)
	for range requests {
		c.request("ipxe.efi")
	}
	r.await("the drops", func() bool { return r.logged("duplicate") == requests })
	r.await("their sockets to close", func() bool { return openDescriptors(t) <= before })
}

func openDescriptors(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Fatal(err)
	}
	return len(entries)
}

func TestStoppingBreaksOffTransfersAndLeavesNoSocket(t *testing.T) {
	// The collector would close a leaked socket.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	r := start(t, Server{})
	halfway(r)
	other := r.client()
	before := openDescriptors(t)
	for _, packet := range []string{readRequest("missing"), readRequest("locked"), "\x00\x02x\x00octet\x00"} {
		other.write(packet, other.server)
		other.next()
		other.last = ""
	}
	r.stop()
	if r.logged("broken off") == 0 || r.logged("transfer failed") != 0 {
		t.Errorf("Serve waited for the dead client; log: %s", &r.log)
	}
	// The server's socket and the dead client's transfer are gone, and perhaps an earlier test's.
	if after := openDescriptors(t); after > before-2 {
		t.Errorf("%d descriptors, want %d", after, before-2)
	}
}

func TestServeWithAnEndedContext(t *testing.T) {
	conn, _ := listen(t)
	ctx, cancel := context.WithDeadline(t.Context(), time.Time{})
	defer cancel()
	if err := new(Server).Serve(ctx, conn); err != nil || !errors.Is(conn.Close(), net.ErrClosed) {
		t.Errorf("Serve = %v, or it left the socket open", err)
	}
}

func FuzzServer(f *testing.F) {
	for _, seed := range []string{
		"", "\x00", "\x00\x01", "\x00\x01ipxe.efi", "\x00\x04\x00\x01", "\x00\x05\x00\x00\x00", "\x00\x02a\x00octet\x00blksize\x009\x00",
		readRequest("\\ipxe.efi\xff", "TSIZE", "0", "blksize", "-1"), readRequest("large", "blksize", strings.Repeat("0", 480)+"512", "tsize"),
		readRequest("large", "windowsize", "65535", "blksize", "9999999999", "tsize", "x"),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		r := start(t, Server{})
		r.client().write(string(packet[:min(len(packet), 1400)]), r.address)
		c := r.client()
		c.request("whole")
		c.expectFile(contents["whole"], 512)
	})
}
