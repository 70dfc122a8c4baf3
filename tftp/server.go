package tftp

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"strings"
	"time"

	"github.com/pin/tftp/v3"
	"github.com/rs/zerolog"
)

const (
	defaultMTU = 1500
	// headers is what IPv4, UDP and TFTP add to a block.
	headers = 20 + 8 + 4
	// plainBlockSize is what a client gets without asking (RFC 1350).
	plainBlockSize = 512
)

// Server sends the files of a table to whoever asks.
type Server struct {
	Files Files
	// MTU is the interface's; zero means 1500. Blocks are made to fit it, since
	// firmware handles fragments badly.
	MTU int
	// MaxBlockSize lowers the block size further, for a path with a smaller
	// MTU than the interface. Zero means no such limit; the least is 512.
	MaxBlockSize int
	Log          zerolog.Logger
}

// service is a Server at work on one socket.
type service struct {
	*Server
	transfers transfers
	// warnings is for faults that every packet of a flood would repeat.
	warnings zerolog.Logger
}

// Serve answers requests on conn until ctx ends. Then it closes conn, breaks
// off the transfers, and returns nil. Nothing else may close conn.
func (s *Server) Serve(ctx context.Context, conn *net.UDPConn) error {
	service := &service{Server: s, warnings: s.Log.Sample(&zerolog.BurstSampler{Burst: 10, Period: 10 * time.Second})}
	service.transfers.limit = maxTransfers()
	library := tftp.NewServer(
		func(name string, sender io.ReaderFrom) error {
			service.send(ctx, cleanName(name), adopt(sender))
			return nil
		},
		func(name string, receiver io.WriterTo) error {
			client := refuse(receiver)
			s.Log.Debug().Str("file", name).Stringer("client", client).Msg("TFTP write refused")
			// After nil the library would go on to acknowledge.
			return fs.ErrPermission
		})
	library.SetTimeout(firstTimeout)
	library.SetRetries(retries)
	return serve(ctx, library, conn)
}

// cleanName undoes what firmware does to a name. Some ROMs read option 67 past
// its end, into the 0xFF that ends the options.
func cleanName(name string) string {
	for strings.HasSuffix(name, "\xff") {
		name = name[:len(name)-1]
	}
	return strings.TrimLeft(strings.ReplaceAll(name, `\`, "/"), "/")
}

func (s *Server) blockSize() int {
	size := cmp.Or(s.MTU, defaultMTU) - headers
	if s.MaxBlockSize > 0 {
		size = min(size, s.MaxBlockSize)
	}
	return max(size, plainBlockSize)
}

func (s *service) send(ctx context.Context, name string, out *sender) {
	defer out.close()
	event := func(e *zerolog.Event) *zerolog.Event { return e.Str("file", name).Stringer("client", out.address) }

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t := &transfer{client: out.address, request: name + "\x00" + out.describeOptions(), cancel: cancel}
	if err := s.transfers.admit(t, time.Now()); err != nil {
		// No error is sent: the client would give up, where now it asks again.
		if errors.Is(err, errBusy) {
			event(s.warnings.Warn()).Msg("too many TFTP transfers; this client will ask again")
		} else {
			event(s.Log.Debug()).Msg("duplicate TFTP request ignored")
		}
		return
	}
	defer s.transfers.remove(t)

	file, size, err := s.open(name, out)
	if errors.Is(err, fs.ErrNotExist) {
		// Healthy boots ask for such names as autoexec.ipxe.
		event(s.Log.Debug()).Msg("no such TFTP file")
		out.fail(codeNotFound, "file not found")
		return
	}
	if err != nil {
		event(s.warnings.Warn()).Err(err).Msg("cannot open a TFTP file")
		out.fail(codeOther, unreadable)
		return
	}
	defer file.Close()

	blocks := &blockReader{file: file, out: out, transfer: t}
	err = out.send(ctx, blocks, size, s.blockSize())
	_, silent := errors.AsType[net.Error](err)
	switch {
	case err == nil:
		event(s.Log.Debug()).Int64("bytes", size).Msg("TFTP file sent")
		s.Files.Sent(name, out.address.Addr())
	case ctx.Err() != nil:
		event(s.Log.Debug()).Msg("TFTP transfer broken off")
	case !silent && !blocks.failed && !t.underway():
		// Firmware learns a file's size by starting a transfer and aborting it.
		event(s.Log.Debug()).Msg("TFTP size probe")
	default:
		event(s.warnings.Warn()).Err(err).Int64("bytes", blocks.total).Msg("TFTP transfer failed")
	}
}

func (s *service) open(name string, out *sender) (io.ReadCloser, int64, error) {
	file, err := s.Files.Open(name, out.address.Addr())
	if err != nil {
		return nil, 0, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		file.Close()
		return nil, 0, err
	}
	return file, size, nil
}
