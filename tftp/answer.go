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

	"github.com/rs/zerolog"
)

// probeGrace is how long a size probe gets to end, when the request for the file
// itself has overtaken the client's abort.
const probeGrace = 50 * time.Millisecond

// answer handles one read request. It returns nil or a refusal.
func (s *service) answer(ctx context.Context, name string, out io.ReaderFrom) error {
	r := requestOf(out)
	t := &transfer{client: r.client, name: name}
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
		// Without an answer the client asks again, where an error would make it give up.
		r.socket.Close()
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
	err = transmit(s.senderFor(ctx, r, out), blocks)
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

// A sender returns when its client has acknowledged all of file, or the transfer
// has failed. It closes its socket in each case.
type sender func(file io.ReadSeeker) error

// senderFor leaves every request to the library but one that gets a window.
func (s *service) senderFor(ctx context.Context, r request, library io.ReaderFrom) sender {
	blockSize, windowSize, ok := grantWindow(r, s.blockSize())
	if !ok {
		limitBlockSize(library, s.blockSize())
		return func(file io.ReadSeeker) error {
			_, err := library.ReadFrom(file)
			return err
		}
	}
	w := &windowSender{
		request: r, blockSize: blockSize, windowSize: windowSize, timeout: s.transfers.timeout,
		pause: func(attempt int) error { return s.transfers.pause(ctx, attempt) },
	}
	return w.send
}

// blockReader feeds a file to a sender. That reads a block as soon as an
// earlier one is acknowledged, so the reads show the progress.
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
