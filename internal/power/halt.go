package power

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"
)

// silenceTimeout has room for two lost SYNs.
const silenceTimeout = 4 * time.Second

// Halt has the machine shut down cleanly and switch itself off. It does not wait for that.
func (s SSH) Halt(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	client, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := goDown(ctx, client, "systemctl poweroff"); err != nil {
		return fmt.Errorf("SSH to %s: %w", s.Address, err)
	}
	return nil
}

// Silent reports whether nothing answers at an address. A machine that refuses the
// connection is still running: sshd is among the first things that a shutdown stops,
// and the network among the last.
func Silent(ctx context.Context, address netip.AddrPort) bool {
	conn, err := (&net.Dialer{Timeout: silenceTimeout}).DialContext(ctx, "tcp", address.String())
	if err == nil {
		conn.Close()
		return false
	}
	failure, _ := errors.AsType[net.Error](err)
	return ctx.Err() == nil && (failure != nil && failure.Timeout() || errors.Is(err, syscall.EHOSTUNREACH))
}
