package tftp

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// lossyRelay stands between one client and a server, and drops one packet in
// twenty each way.
func lossyRelay(t *testing.T, server netip.AddrPort, dropped *atomic.Int32) netip.AddrPort {
	var relay sync.WaitGroup
	t.Cleanup(relay.Wait)
	conn, address := listen(t)
	relay.Go(func() {
		random := rand.New(rand.NewPCG(1, 2))
		buffer := make([]byte, 1<<16)
		var client netip.AddrPort
		for {
			n, from, err := conn.ReadFromUDPAddrPort(buffer)
			if err != nil {
				return
			}
			to := server
			if !client.IsValid() {
				client = from
			} else if from != client {
				server, to = from, client
			}
			if random.IntN(20) == 0 {
				dropped.Add(1)
				continue
			}
			_, _ = conn.WriteToUDPAddrPort(buffer[:n], to)
		}
	})
	return address
}

func TestALoaderGetsThroughPacketLoss(t *testing.T) {
	r := start(t, Server{})
	var dropped atomic.Int32
	c := newClient(t, lossyRelay(t, r.address, &dropped))
	c.request("large", "blksize", "1468")
	// This client has no timer, so only the server can recover from a loss.
	var got []byte
	buffer := make([]byte, 1500)
	for have, more := 0, true; more; c.ack(have) {
		_ = c.conn.SetReadDeadline(time.Now().Add(patience))
		n, from, err := c.conn.ReadFromUDPAddrPort(buffer)
		if err != nil {
			t.Fatal(err)
		}
		c.peer = from
		if string(buffer[:4]) == "\x00\x03"+blockNumber(have+1) {
			got = append(got, buffer[4:n]...)
			have, more = have+1, n == 4+1468
		}
	}
	if !bytes.Equal(got, contents["large"]) {
		t.Errorf("got %d wrong bytes", len(got))
	}
	if dropped.Load() < 40 {
		t.Errorf("only %d packets were lost", dropped.Load())
	}
}
