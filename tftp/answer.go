package tftp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"runtime"
	"time"

	"github.com/pin/tftp/v3"
	"github.com/rs/zerolog"
)

// probeGrace is how long a size probe gets to end, when the request for the file
// itself has overtaken the client's abort.
const probeGrace = 50 * time.Millisecond

// answer handles one read request. It returns nil or a refusal.
func (s *service) answer(ctx context.Context, name string, out io.ReaderFrom) error {
	t := &transfer{client: clientOf(out.(tftp.OutgoingTransfer).RemoteAddr()), name: name}
	event := func(e *zerolog.Event) *zerolog.Event { return e.Str("file", name).Stringer("client", t.client) }

	err := s.transfers.admit(t, time.Now())
	if errors.Is(err, errDuplicate) {
		time.Sleep(probeGrace)
		err = s.transfers.admit(t, time.Now())
	}
	if err != nil {
		if errors.Is(err, errBusy) {
			event(s.warnings.Warn()).Msg("too many TFTP transfers; this client will ask again")
		} else {
			event(s.Log.Debug()).Msg("duplicate TFTP request ignored")
		}
		s.drop()
		return nil
	}
	s.library.SetTimeout(s.transfers.timeout())
	defer func() {
		s.transfers.remove(t)
		s.library.SetTimeout(s.transfers.timeout())
	}()

	file, err := s.Files.Open(name, t.client.Addr())
	if errors.Is(err, fs.ErrNotExist) {
		// Healthy boots ask for such names as autoexec.ipxe.
		event(s.Log.Debug()).Msg("no such TFTP file")
		return errNotFound
	}
	if err != nil {
		event(s.warnings.Warn()).Err(err).Msg("cannot open a TFTP file")
		return errUnreadable
	}
	defer file.Close()

	blocks := &blockReader{ReadSeeker: file, ctx: ctx, transfer: t}
	err = transmit(out, blocks)
	_, silent := errors.AsType[net.Error](err)
	_, panicked := errors.AsType[runtime.Error](err)
	switch {
	case err == nil:
		event(s.Log.Debug()).Int64("bytes", blocks.total).Msg("TFTP file sent")
		s.Files.Sent(name, t.client.Addr())
	case ctx.Err() != nil, errors.Is(err, errEvicted):
		event(s.Log.Debug()).Msg("TFTP transfer broken off")
	case !silent && !panicked && blocks.err == nil && blocks.count <= 1:
		// Firmware learns a file's size by starting a transfer and aborting it.
		event(s.Log.Debug()).Msg("TFTP size probe")
	default:
		event(s.warnings.Warn()).Err(cmp.Or(blocks.err, err)).Int64("bytes", blocks.total).Msg("TFTP transfer failed")
	}
	return nil
}

// drop counts a request that gets no answer, so that its client asks again where
// an error would make it give up. pin/tftp leaves such a request's socket to the
// garbage collector, so drop runs that before the sockets can pile up.
func (s *service) drop() {
	if s.dropped.Add(1)%int64(s.transfers.limit/4+1) == 0 {
		runtime.GC()
	}
}

// blockReader feeds a file to the library. That reads a block as soon as the
// one before is acknowledged, so the reads show the progress.
type blockReader struct {
	io.ReadSeeker
	ctx      context.Context
	transfer *transfer

	// count and total are the blocks and the bytes that have been read.
	count int
	total int64
	// err is why the file could not be read.
	err error
}

func (b *blockReader) Read(block []byte) (int, error) {
	if err := b.ctx.Err(); err != nil {
		abort(err)
	}
	n, err := b.ReadSeeker.Read(block)
	if err != nil && !errors.Is(err, io.EOF) {
		b.err = fmt.Errorf("read the file: %w", err)
		return 0, errUnreadable
	}
	if n > 0 {
		b.count++
		b.total += int64(n)
		b.transfer.advance(time.Now())
	}
	return n, err
}
