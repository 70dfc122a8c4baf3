package tftp

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/pin/tftp/v3"
)

// pin/tftp v3.1.0 gives a handler no way to see a request's options, to choose
// an error code, to stay silent or to stop a transfer, and a wrapped socket
// limits it to 512-byte blocks. So this file, and no other, reaches into its
// private fields. Any test of a transfer fails if a new version changes one.

// field points to a private field of the struct that object points to.
func field[T any](object reflect.Value, name string) *T {
	f := object.Elem().FieldByName(name)
	// A private type may differ from T in its name alone.
	if want := reflect.TypeFor[T](); f.Kind() != want.Kind() || !f.Type().AssignableTo(want) {
		panic(fmt.Sprintf("pin/tftp's field %s is a %s, not a %s", name, f.Type(), want))
	}
	return (*T)(f.Addr().UnsafePointer())
}

// serve runs library until ctx ends. Shutdown alone would wait for transfers
// while the read loop can still start one.
func serve(ctx context.Context, library *tftp.Server, conn *net.UDPConn) error {
	defer library.Shutdown()
	defer conn.Close()
	stopReading := *field[context.CancelFunc](reflect.ValueOf(library), "cancelFn")
	defer context.AfterFunc(ctx, func() {
		stopReading()
		conn.Close()
	})()
	if err := library.Serve(conn); err != nil {
		return fmt.Errorf("serve TFTP: %w", err)
	}
	return nil
}

// Error codes of RFC 1350.
const (
	codeOther           = 0
	codeNotFound        = 1
	codeAccessViolation = 2
)

// peer is a client, and the socket that the library opened for its request.
type peer struct {
	address netip.AddrPort
	socket  *net.UDPConn
}

// peerOf takes the library's sender or receiver.
func peerOf(object reflect.Value) peer {
	address := (*field[*net.UDPAddr](object, "addr")).AddrPort()
	return peer{
		address: netip.AddrPortFrom(address.Addr().Unmap(), address.Port()),
		socket:  *field[*net.UDPConn](object.Elem().FieldByName("conn").Elem(), "conn"),
	}
}

// close also silences the library, which would tell the client every error.
func (p peer) close() { p.socket.Close() }

// fail ends the exchange with an ERROR packet, which TFTP never resends.
func (p peer) fail(code byte, text string) {
	const opError = 5
	_, _ = p.socket.WriteToUDPAddrPort(append([]byte{0, opError, 0, code}, text+"\x00"...), p.address)
	p.close()
}

// refuse ends a write request, and gives its sender.
func refuse(receiver io.WriterTo) netip.AddrPort {
	client := peerOf(reflect.ValueOf(receiver))
	client.fail(codeAccessViolation, "this server is read-only")
	return client.address
}

// sender is the library's side of one read request.
type sender struct {
	peer
	library io.ReaderFrom
	options map[string]string
	timeout *time.Duration
	// resent is set when a packet is sent again.
	resent bool
}

func adopt(library io.ReaderFrom) *sender {
	object := reflect.ValueOf(library)
	mode := field[string](object, "mode")
	*mode = strings.ToLower(*mode)
	options := field[map[string]string](object, "opts")
	*options = knownOptions(*options, *mode)
	return &sender{
		peer:    peerOf(object),
		library: library,
		options: *options,
		timeout: field[time.Duration](object, "timeout"),
	}
}

// knownOptions keeps what the library implements, spelled as it expects. Names
// have no case (RFC 2347). Values are written anew, since a long one would
// overrun the library's buffer.
func knownOptions(asked map[string]string, mode string) map[string]string {
	const largestBlock = 65464 // RFC 2348
	known := make(map[string]string)
	for name, value := range asked {
		switch name = strings.ToLower(name); name {
		case "blksize":
			if size, err := strconv.Atoi(value); err == nil && size >= plainBlockSize {
				known[name] = strconv.Itoa(min(size, largestBlock))
			}
		case "tsize":
			// Line ends grow in netascii, so the file's size would be untrue.
			if mode != "netascii" {
				known[name] = "0"
			}
		}
	}
	return known
}

func (s *sender) describeOptions() string { return fmt.Sprint(s.options) }

func (s *sender) setTimeout(timeout time.Duration) { *s.timeout = timeout }

// send returns when the client has acknowledged all of file, or at once when
// ctx ends.
func (s *sender) send(ctx context.Context, file io.Reader, size int64, blockSize int) error {
	defer context.AfterFunc(ctx, s.close)()
	object := reflect.ValueOf(s.library)
	*field[int](object, "maxBlockLen") = blockSize
	*field[tftp.Hook](object, "hook") = closeOnFailure{s.peer}
	// The library would sleep between tries, deaf to the client.
	retry := object.Elem().FieldByName("retry")
	*field[func(int) time.Duration](retry, "handler") = func(int) time.Duration {
		s.setTimeout(min(2**s.timeout, maxTimeout))
		s.resent = true
		return 0
	}
	s.library.(tftp.OutgoingTransfer).SetSize(size)
	_, err := s.library.ReadFrom(file)
	return err
}

// closeOnFailure keeps the library from answering a client's ERROR with its own.
type closeOnFailure struct{ peer }

func (closeOnFailure) OnSuccess(tftp.TransferStats) {}

func (c closeOnFailure) OnFailure(tftp.TransferStats, error) { c.close() }
