package tftp

import (
	"errors"
	"fmt"
	"io"
	"time"
)

// A lost packet stops a transfer for one timeout, so the timeout follows the
// round trip, and doubles while the client stays silent. A client is given up
// after 15 to 35 seconds.
const (
	firstTimeout = time.Second
	minTimeout   = 30 * time.Millisecond
	maxTimeout   = 3 * time.Second
	retries      = 11
)

// unreadable is all that a client is told, since the real error names a path.
const unreadable = "cannot read the file"

// blockReader feeds a file to the library. That reads a block as soon as the
// one before is acknowledged, so the reads show the progress and the round trip.
type blockReader struct {
	file     io.Reader
	out      *sender
	transfer *transfer

	last   time.Time
	usual  time.Duration
	total  int64
	ended  bool
	failed bool
}

// time passes over a trip with a retransmission in it, and so keeps the doubled
// timeout (Karn's rule, RFC 6298). A busy server then sends no block twice.
func (b *blockReader) time(trip time.Duration) {
	if !b.out.resent {
		b.usual = max(trip, (7*b.usual+trip)/8)
		b.out.setTimeout(min(max(3*b.usual, minTimeout), maxTimeout))
	}
}

func (b *blockReader) Read(block []byte) (int, error) {
	if b.ended {
		return 0, io.EOF
	}
	now := time.Now()
	if !b.last.IsZero() {
		b.time(now.Sub(b.last))
	}
	b.last, b.out.resent = now, false
	b.transfer.advance(now)

	n, err := io.ReadFull(b.file, block)
	b.total += int64(n)
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		b.ended = true
		return n, io.EOF
	case err != nil:
		b.failed = true
		b.out.fail(codeOther, unreadable)
		return 0, fmt.Errorf("read the file: %w", err)
	}
	return n, nil
}
