package tftp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/pin/tftp/v3"
	"github.com/rs/zerolog"
)

const (
	defaultMTU = 1500
	// headers is what IPv4, UDP and TFTP add to a block.
	headers = 20 + 8 + headerSize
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
	library   *tftp.Server
	transfers *transfers
	// warnings is for faults that every packet of a flood would repeat.
	warnings zerolog.Logger
}

// Serve answers requests on conn until ctx ends. Then it closes conn, breaks
// off the transfers, and returns nil. Nothing else may close conn.
func (s *Server) Serve(ctx context.Context, conn *net.UDPConn) error {
	return s.serve(ctx, conn, newTransfers(maxTransfers()))
}

func (s *Server) serve(ctx context.Context, conn *net.UDPConn, table *transfers) error {
	service := &service{Server: s, transfers: table, warnings: s.Log.Sample(&zerolog.BurstSampler{Burst: 10, Period: 10 * time.Second})}
	// Shutdown may panic if the last handler returns just as the read loop starts
	// another, so during a stop each handler waits for that loop to end.
	loopEnded := make(chan struct{})
	outlastLoop := func() {
		if ctx.Err() != nil {
			<-loopEnded
		}
	}
	library := tftp.NewServer(
		func(name string, out io.ReaderFrom) error {
			defer outlastLoop()
			return service.answer(ctx, cleanName(name), out)
		},
		func(name string, in io.WriterTo) error {
			defer outlastLoop()
			client := clientOf(in.(tftp.IncomingTransfer).RemoteAddr())
			s.Log.Debug().Str("file", name).Stringer("client", client).Msg("TFTP write refused")
			return errReadOnly
		})
	service.library = library
	library.SetHook(onlyRefusals{})
	library.SetTimeout(table.timeout())
	library.SetRetries(retries)
	library.SetBackoff(func(attempt int) time.Duration {
		if err := table.pause(ctx, attempt); err != nil {
			abort(err)
		}
		return 0
	})

	defer conn.Close()
	defer library.Shutdown()
	defer close(loopEnded)
	defer context.AfterFunc(ctx, library.Shutdown)()
	if err := library.Serve(conn); err != nil {
		return fmt.Errorf("serve TFTP: %w", err)
	}
	return nil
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
