package tftp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"

	"github.com/pin/tftp/v3"
	"golang.org/x/net/ipv4"
)

// Listen opens a socket for [Server.Serve]. On another socket, a request that
// arrives before Serve starts gets blocks of only 512 bytes, because pin/tftp
// cannot tell which interface it came by.
func Listen(config *net.ListenConfig, address netip.AddrPort) (*net.UDPConn, error) {
	socket, err := config.ListenPacket(context.Background(), "udp4", address.String())
	if err != nil {
		return nil, err
	}
	conn := socket.(*net.UDPConn)
	if err := ipv4.NewPacketConn(conn).SetControlMessage(ipv4.FlagDst|ipv4.FlagInterface, true); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// A refusal is the text of an ERROR packet. pin/tftp sends each with code 1.
type refusal string

func (r refusal) Error() string { return string(r) }

const (
	errNotFound refusal = "file not found"
	errReadOnly refusal = "this server is read-only"
	// errUnreadable stands in for the real error, which names a path.
	errUnreadable refusal = "cannot read the file"
)

// abort ends a transfer at once and sends the client nothing. pin/tftp has no
// call for that, so abort panics, as a net/http handler does with ErrAbortHandler.
// Only a callback that runs under [transmit] may call it.
func abort(reason error) { panic(reason) }

// transmit runs a sender, and gives the reason if that is aborted.
func transmit(send sender, file io.ReadSeeker) (err error) {
	defer func() {
		switch reason := recover().(type) {
		case nil:
		case error: // from abort, or from an option that overran the library's buffer
			err = reason
		default:
			err = fmt.Errorf("%v", reason)
		}
	}()
	return send(file)
}

// onlyRefusals is a hook that lets no ERROR packet out but a refusal. The library
// would also send one after a timeout, and in answer to a client's own, where a
// ROM would take it for the answer to its next request.
type onlyRefusals struct{}

func (onlyRefusals) OnSuccess(tftp.TransferStats) {}

// OnFailure is called outside a transfer only with a refusal, or with no client.
func (onlyRefusals) OnFailure(stats tftp.TransferStats, err error) {
	_, refused := errors.AsType[refusal](err)
	if !refused && stats.RemoteAddr != nil {
		abort(err)
	}
}

func clientOf(address net.UDPAddr) netip.AddrPort { return unmapped(address.AddrPort()) }

func unmapped(address netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}
