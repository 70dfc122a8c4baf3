// Package sntp tells the time (RFC 4330), so that the machines of a site with
// no other source agree on it.
package sntp

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"time"
)

// Offsets in a packet (RFC 4330, section 4).
const (
	flagsAt      = 0
	stratumAt    = 1
	pollAt       = 2
	precisionAt  = 3
	dispersionAt = 8
	sourceAt     = 12
	referenceAt  = 16
	originateAt  = 24
	receiveAt    = 32
	transmitAt   = 40
	packetSize   = 48
)

const (
	modeClient, modeServer = 3, 4
	// stratum is the custom for a clock that follows nothing.
	stratum = 10
	// dispersion is half a second, in 16.16 fixed point. chrony ranks sources by
	// it far more than by stratum, and rejects those over three seconds.
	dispersion = 1 << 15
	// precision is 2^-20 s, about a microsecond, as a signed byte.
	precision = 256 - 20
	// unixEpoch is the number of seconds from 1900 to 1970.
	unixEpoch = 2_208_988_800

	// readPause keeps a lasting read error from using a whole core.
	readPause = 50 * time.Millisecond
)

// Serve answers clients with the time that now gives, until ctx ends. Then it
// closes the socket and returns nil. The socket must be bound to one address, so
// that replies come from the address that was asked.
func Serve(ctx context.Context, socket net.PacketConn, now func() time.Time) error {
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	request := make([]byte, packetSize)
	for ctx.Err() == nil {
		n, client, err := socket.ReadFrom(request)
		switch {
		case ctx.Err() != nil:
		case errors.Is(err, net.ErrClosed):
			return fmt.Errorf("serve SNTP: %w", err)
		case err != nil:
			time.Sleep(readPause)
		default:
			if reply := answer(request[:n], now); reply != nil {
				// A client that gets no reply asks again.
				_, _ = socket.WriteTo(reply, client)
			}
		}
	}
	return nil
}

// answer gives nil for all but a client's request, so that the server can be
// drawn into no loop and amplifies nothing.
func answer(request []byte, now func() time.Time) []byte {
	if len(request) < packetSize {
		return nil
	}
	version, mode := request[flagsAt]>>3&7, request[flagsAt]&7
	if mode != modeClient || version < 1 || version > 4 {
		return nil
	}
	received := timestamp(now())
	reply := make([]byte, packetSize)
	reply[flagsAt] = version<<3 | modeServer
	reply[stratumAt], reply[pollAt], reply[precisionAt] = stratum, request[pollAt], precision
	binary.BigEndian.PutUint32(reply[dispersionAt:], dispersion)
	copy(reply[sourceAt:], "LOCL")
	binary.BigEndian.PutUint64(reply[referenceAt:], received)
	copy(reply[originateAt:], request[transmitAt:packetSize])
	binary.BigEndian.PutUint64(reply[receiveAt:], received)
	binary.BigEndian.PutUint64(reply[transmitAt:], timestamp(now()))
	return reply
}

// timestamp wraps in 2036, as section 3 has it. It is never zero, which means
// that the time is unknown.
func timestamp(t time.Time) uint64 {
	return max(1, uint64(t.Unix()+unixEpoch)<<32|uint64(t.Nanosecond())<<32/1e9)
}
