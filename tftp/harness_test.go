package tftp

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience only keeps a broken test from hanging.
const patience = 30 * time.Second

func randomBytes(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	return data
}

var (
	small    = randomBytes(5000)
	contents = map[string][]byte{
		"ipxe.efi": small, "boot/x64/loader": small, "damaged": small,
		"x": small, "empty": nil, "whole": randomBytes(1024), "large": randomBytes(1 << 20), "text": []byte("a\nb\n"),
		"huge": randomBytes(512<<16 + 5000),
	}
	errSecret = errors.New("/var/lib/bootd/secret: input/output error")
)

// rig is a server on loopback, its file table and its log.
type rig struct {
	t       testing.TB
	address netip.AddrPort
	stop    func()

	opened, closed, sent atomic.Int32

	mu  sync.Mutex
	log bytes.Buffer
}

type file struct {
	*bytes.Reader
	rig     *rig
	damaged bool
}

func (f file) Read(p []byte) (int, error) {
	if f.damaged {
		return 0, errSecret
	}
	return f.Reader.Read(p)
}

func (f file) Close() error {
	f.rig.closed.Add(1)
	return nil
}

func (r *rig) Open(name string, client netip.Addr) (io.ReadSeekCloser, error) {
	if !client.Is4() || !client.IsLoopback() {
		r.t.Errorf("the client is %s", client)
	}
	if name == "locked" {
		return nil, errSecret
	}
	data, ok := contents[name]
	if !ok {
		return nil, &fs.PathError{Op: "open", Path: "/var/lib/bootd/secret", Err: fs.ErrNotExist}
	}
	r.opened.Add(1)
	return file{bytes.NewReader(data), r, name == "damaged"}, nil
}

func (r *rig) Sent(name string, _ netip.Addr) {
	if _, ok := contents[name]; !ok {
		r.t.Errorf("sent %q", name)
	}
	r.sent.Add(1)
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged(s string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Count(r.log.String(), s)
}

func (r *rig) await(what string, condition func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("still waiting for %s", what)
		}
	}
}

func listen(t testing.TB) (*net.UDPConn, netip.AddrPort) {
	t.Helper()
	conn, err := Listen(&net.ListenConfig{}, netip.MustParseAddrPort("127.0.0.1:0"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn, conn.LocalAddr().(*net.UDPAddr).AddrPort()
}

func start(t testing.TB, server Server) *rig {
	conn, _ := listen(t)
	return startOn(t, server, conn, maxTransfers())
}

func startOn(t testing.TB, server Server, conn *net.UDPConn, limit int) *rig {
	r := &rig{t: t, address: conn.LocalAddr().(*net.UDPAddr).AddrPort()}
	server.Files, server.Log = r, zerolog.New(r)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- server.serve(ctx, conn, newTransfers(limit)) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("Serve = %v", err)
		}
		if open := r.opened.Load() - r.closed.Load(); open != 0 {
			t.Errorf("%d files were left open", open)
		}
	})
	t.Cleanup(r.stop)
	return r
}

// client speaks TFTP a packet at a time.
type client struct {
	t      testing.TB
	conn   *net.UDPConn
	server netip.AddrPort
	// peer is the transfer's own port.
	peer netip.AddrPort
	last string
}

func newClient(t testing.TB, server netip.AddrPort) *client {
	conn, _ := listen(t)
	return &client{t: t, conn: conn, server: server}
}

func (r *rig) client() *client { return newClient(r.t, r.address) }

func (c *client) write(packet string, to netip.AddrPort) {
	c.t.Helper()
	if _, err := c.conn.WriteToUDPAddrPort([]byte(packet), to); err != nil {
		c.t.Fatal(err)
	}
}

func readRequest(name string, options ...string) string {
	return "\x00\x01" + strings.Join(append([]string{name, "octet"}, options...), "\x00") + "\x00"
}

func (c *client) request(name string, options ...string) {
	c.write(readRequest(name, options...), c.server)
}

func blockNumber(block int) string { return string(binary.BigEndian.AppendUint16(nil, uint16(block))) }

func (c *client) ack(block int) { c.write("\x00\x04"+blockNumber(block), c.peer) }

// next passes over retransmissions, which a busy machine can cause.
func (c *client) next() string {
	c.t.Helper()
	buffer := make([]byte, 1<<16)
	for {
		_ = c.conn.SetReadDeadline(time.Now().Add(patience))
		n, from, err := c.conn.ReadFromUDPAddrPort(buffer)
		if err != nil {
			c.t.Fatal(err)
		}
		if packet := string(buffer[:n]); packet != c.last || from != c.peer {
			c.last, c.peer = packet, from
			return packet
		}
	}
}

func (c *client) expect(want string) {
	c.t.Helper()
	if got := c.next(); got != want {
		c.t.Fatalf("got %.60q, want %.60q", got, want)
	}
}

func (c *client) expectOptions(want map[string]string) {
	c.t.Helper()
	packet := c.next()
	text, ok := strings.CutPrefix(packet, "\x00\x06")
	got := map[string]string{}
	for fields := strings.Split(text, "\x00"); len(fields) >= 2; fields = fields[2:] {
		got[fields[0]] = fields[1]
	}
	if !ok || !maps.Equal(got, want) {
		c.t.Fatalf("got %.60q, want the options %v", packet, want)
	}
}

func dataPacket(data []byte, block, size int) string {
	return "\x00\x03" + blockNumber(block) + string(data[(block-1)*size:min(block*size, len(data))])
}

func (c *client) expectFile(data []byte, size int) {
	c.t.Helper()
	for block := 1; block <= len(data)/size+1; block++ {
		c.expect(dataPacket(data, block, size))
		c.ack(block)
	}
}
