package sntp

import (
	"encoding/hex"
	"net"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, now func() time.Time) *net.UDPAddr {
	conn := must(net.ListenPacket("udp", "127.0.0.1:0"))
	done := make(chan error)
	go func() { done <- Serve(t.Context(), conn, now) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	return conn.LocalAddr().(*net.UDPAddr)
}

func request(flags byte, size int) []byte {
	packet := make([]byte, max(size, packetSize))
	packet[flagsAt], packet[pollAt] = flags, 6
	copy(packet[transmitAt:], "original")
	return packet[:size]
}

func TestServe(t *testing.T) {
	conn := must(net.DialUDP("udp", nil, start(t, func() time.Time { return time.Unix(0, 5e8) })))
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	// Only the last is a whole request from a client.
	for _, packet := range [][]byte{request(0x24, 48), request(0x23, 47), request(0xdb, 68)} {
		must(conn.Write(packet))
	}
	reply := make([]byte, 100)
	const now = "83aa7e8080000000"
	want := "1c0a06ec" + "00000000" + "00008000" + "4c4f434c" + now + hex.EncodeToString([]byte("original")) + now + now
	if got := hex.EncodeToString(reply[:must(conn.Read(reply))]); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestEra(t *testing.T) {
	for text, want := range map[string]uint64{
		"2036-02-07T06:28:15Z":    0xffffffff_00000000,
		"2036-02-07T06:28:16Z":    1,
		"2036-02-07T06:28:17.25Z": 0x00000001_40000000,
	} {
		if got := timestamp(must(time.Parse(time.RFC3339, text))); got != want {
			t.Errorf("%s: got %x, want %x", text, got, want)
		}
	}
}

func FuzzAnswer(f *testing.F) {
	for flags := range byte(64) {
		f.Add(request(flags, packetSize))
	}
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, packet []byte) {
		reply := answer(packet, time.Now)
		fromClient := len(packet) >= 48 && slices.Contains([]byte{0x0b, 0x13, 0x1b, 0x23}, packet[0]&0x3f)
		if (reply != nil) != fromClient || len(reply) > len(packet) || answer(reply, time.Now) != nil {
			t.Errorf("%x got %x", packet, reply)
		}
	})
}
