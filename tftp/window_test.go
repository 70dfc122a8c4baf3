package tftp

import (
	"strconv"
	"testing"
	"time"
)

// expectBlocks passes over resends of earlier blocks, which a busy machine can cause.
func (c *client) expectBlocks(data []byte, size, first, last int) {
	c.t.Helper()
	for block := first; block <= last; {
		packet := c.next()
		if packet[2:4] != blockNumber(block) {
			continue
		}
		if packet != dataPacket(data, block, size) {
			c.t.Fatalf("block %d is %.60q", block, packet)
		}
		block++
	}
}

func (c *client) expectWindows(data []byte, size, window int) {
	c.t.Helper()
	blocks := len(data)/size + 1
	for first := 1; first <= blocks; first += window {
		last := min(first+window-1, blocks)
		c.expectBlocks(data, size, first, last)
		c.ack(last)
	}
}

// windowed gives a client that has agreed on windows of four blocks of 512 bytes.
func windowed(r *rig, name string) *client {
	c := r.client()
	c.request(name, "windowsize", "4")
	c.expectOptions(options{"windowsize": "4"})
	c.ack(0)
	return c
}

func TestWindowOptions(t *testing.T) {
	for name, c := range map[string]struct {
		server Server
		asked  []string
		want   options
	}{
		"as EDK II asks":   {Server{}, []string{"tsize", "0", "blksize", "1468", "windowsize", "4"}, options{"tsize": "1048576", "blksize": "1468", "windowsize": "4"}},
		"in capitals":      {Server{}, []string{"BlkSize", "1024", "WINDOWSIZE", "2"}, options{"blksize": "1024", "windowsize": "2"}},
		"a large window":   {Server{}, []string{"blksize", "1468", "windowsize", "65535"}, options{"blksize": "1468", "windowsize": "16"}},
		"a small MTU":      {Server{MTU: 1420}, []string{"blksize", "1468", "windowsize", "4"}, options{"blksize": "1388", "windowsize": "4"}},
		"jumbo frames":     {Server{MTU: 9000}, []string{"blksize", "65464", "windowsize", "4"}, options{"blksize": "8968", "windowsize": "2"}},
		"a setting of 512": {Server{MaxBlockSize: 512}, []string{"blksize", "1468", "windowsize", "4"}, options{"blksize": "512", "windowsize": "4"}},
		"a tiny block":     {Server{}, []string{"blksize", "8", "windowsize", "4"}, options{"windowsize": "4"}},
	} {
		t.Run(name, func(t *testing.T) {
			client := start(t, c.server).client()
			client.request("large", c.asked...)
			client.expectOptions(c.want)
			client.ack(0)
			size, _ := strconv.Atoi(c.want["blksize"])
			window, _ := strconv.Atoi(c.want["windowsize"])
			client.expectWindows(contents["large"], max(size, 512), window)
		})
	}
}

func TestFilesArriveWholeInWindows(t *testing.T) {
	r := start(t, Server{})
	// The block numbers of the last one wrap.
	names := []string{"ipxe.efi", "empty", "whole", "huge"}
	for _, name := range names {
		windowed(r, name).expectWindows(contents[name], 512, 4)
	}
	r.await("the sends", func() bool { return int(r.sent.Load()) == len(names) })
}

func TestAWindowGoesOnFromALostBlock(t *testing.T) {
	c := windowed(start(t, Server{}), "ipxe.efi")
	c.expectBlocks(small, 512, 1, 4)
	// EDK II answers each block after a gap.
	c.ack(1)
	c.ack(1)
	c.expectBlocks(small, 512, 2, 5)
}

func TestAnEarlyAckOfAResentWindowBringsOnlyNewBlocks(t *testing.T) {
	c := windowed(start(t, Server{}), "ipxe.efi")
	c.expectBlocks(small, 512, 1, 4)
	c.expectBlocks(small, 512, 1, 4)
	c.ack(3)
	// Blocks 1 to 4 may come yet again, but block 4 only ever after block 3.
	for before := 4; before != 5; {
		block := int(c.next()[3])
		if block == 4 && before != 3 {
			t.Fatal("block 4 was sent again with the new ones")
		}
		before = block
	}
}

func TestOneHastyAckDoesNotDoubleTheRestOfATransfer(t *testing.T) {
	c := windowed(start(t, Server{}), "large")
	c.expectBlocks(contents["large"], 512, 1, 1)
	c.ack(1)
	blocks, repeats := len(contents["large"])/512+1, 0
	packet := make([]byte, 4+512)
	// EDK II answers each block that is out of order, and counts the window from there.
	for have, acknowledged := 1, 1; have < blocks; {
		_ = c.conn.SetReadDeadline(time.Now().Add(patience))
		if _, err := c.conn.Read(packet); err != nil {
			t.Fatal(err)
		}
		inOrder := string(packet[2:4]) == blockNumber(have+1)
		if inOrder {
			have++
		} else {
			repeats++
		}
		if !inOrder || have == acknowledged+4 {
			c.ack(have)
			acknowledged = have
		}
	}
	if repeats > blocks/4 {
		t.Errorf("%d blocks came again, in a file of %d", repeats, blocks)
	}
}

func TestAWindowHeedsOnlyItsClientAndItsOwnBlocks(t *testing.T) {
	r := start(t, Server{})
	c := windowed(r, "ipxe.efi")
	c.expectBlocks(small, 512, 1, 4)
	r.client().write("\x00\x05\x00\x00stop\x00", c.peer)
	c.write("\x00", c.peer)
	c.ack(5)
	c.expectWindows(small, 512, 4)
	r.await("the send", func() bool { return r.sent.Load() == 1 })
}

func TestASizeProbeThatAsksForAWindowIsQuiet(t *testing.T) {
	r := start(t, Server{})
	c := r.client()
	c.request("ipxe.efi", "tsize", "0", "windowsize", "4")
	c.expectOptions(options{"tsize": "5000", "windowsize": "4"})
	c.write("\x00\x05\x00\x08User aborted the transfer\x00", c.peer)
	r.await("the probe's end", func() bool { return r.logged("size probe") == 1 })
	if r.stop(); r.sent.Load() != 0 || r.logged("warn") != 0 {
		t.Errorf("%d sends; log: %s", r.sent.Load(), &r.log)
	}
}

func TestAnUnreadableFileEndsAWindowedTransfer(t *testing.T) {
	windowed(start(t, Server{}), "damaged").expect("\x00\x05\x00\x01cannot read the file\x00")
}

func TestStoppingBreaksOffAWindowedTransfer(t *testing.T) {
	r := start(t, Server{})
	windowed(r, "ipxe.efi").expectBlocks(small, 512, 1, 4)
	if r.stop(); r.logged("broken off") != 1 {
		t.Errorf("log: %s", &r.log)
	}
}
