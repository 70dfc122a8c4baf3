package kube

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"
)

// errClosed stands for each way in which a balancer with no member drops a
// connection. They alternate, and mean the same.
var errClosed = errors.New("the connection was closed")

// Ping asks once for /version.
func (c *Client) Ping(ctx context.Context) error {
	err := send(ctx, c.rest.Get().AbsPath("/version").MaxRetries(0)).Error()
	if isAny(err, io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE) {
		err = errClosed
	}
	return wrap("the API does not answer", err)
}

// NoListener reports whether an error of [Client.Ping] is that of a machine
// on which no API server listens.
func NoListener(err error) bool { return isAny(err, errClosed, syscall.ECONNREFUSED) }

// NoMachine reports whether it is that of an address which no machine holds.
func NoMachine(err error) bool {
	dial, failed := errors.AsType[*net.OpError](err)
	if !failed || dial.Op != "dial" || errors.As(err, new(*net.DNSError)) {
		return false
	}
	return dial.Timeout() || errors.Is(err, syscall.EHOSTUNREACH)
}

func isAny(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}
