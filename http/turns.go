package http

import (
	"errors"
	"io"
	"net"
	nethttp "net/http"
	"os"
	"runtime"
	"syscall"
	"time"
)

// The most that a download sends in one turn, by sendfile and through a buffer.
const turnBytes, bufferBytes = 1 << 20, 128 << 10

// turnTime is how long a turn may last. Then it passes on, so that a read which
// blocks on its disk stops no other download.
const turnTime = 100 * time.Millisecond

// turns has a buffer for each download that may run at once.
type turns chan []byte

func newTurns() turns {
	t := make(turns, runtime.GOMAXPROCS(0))
	for range cap(t) {
		t.add()
	}
	return t
}

func (t turns) add() { t <- make([]byte, bufferBytes) }

// connKey has a request's connection in its context.
type connKey struct{}

// A turnTaker is a response whose file takes turns at the processor. Go has no
// priorities, so a DHCP reply would otherwise wait behind each download that is
// ready to run: with thousands of them, for longer than firmware waits. A turn is
// one write, and never waits for the client.
type turnTaker struct {
	nethttp.ResponseWriter
	socket syscall.RawConn
	turns  turns
}

func (t turns) taking(w nethttp.ResponseWriter, r *nethttp.Request) nethttp.ResponseWriter {
	if tcp, ok := r.Context().Value(connKey{}).(*net.TCPConn); ok {
		if socket, err := tcp.SyscallConn(); err == nil {
			return turnTaker{w, socket, t}
		}
	}
	return w
}

// A sender makes one write of at most left bytes to a socket.
type sender func(socket int, left int64, buffer []byte) (int, error)

// ReadFrom is how ServeContent sends a file, or one range of it. net/http's own
// would also hold 32 KiB for as long as a download lasts.
func (t turnTaker) ReadFrom(r io.Reader) (int64, error) {
	var file io.ReadSeeker
	part, _ := r.(*io.LimitedReader)
	if part != nil {
		file, _ = part.R.(io.ReadSeeker)
	}
	if file == nil {
		return io.Copy(t.ResponseWriter, r)
	}
	if err := nethttp.NewResponseController(t.ResponseWriter).Flush(); err != nil {
		return 0, err
	}
	size, err := part.N, errors.ErrUnsupported
	if onDisk, ok := file.(interface{ Fd() uintptr }); ok {
		err = t.inTurns(part, func(socket int, left int64, _ []byte) (int, error) {
			return syscall.Sendfile(socket, int(onDisk.Fd()), nil, int(min(left, turnBytes)))
		})
	}
	// Some filesystems have no sendfile.
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		err = t.inTurns(part, copying(file))
	}
	sent, countErr := t.ResponseWriter.(io.ReaderFrom).ReadFrom(alreadySent(size - part.N))
	return sent, errors.Join(err, countErr)
}

// alreadySent has net/http count bytes that went past it. It closes a connection
// whose count is short of the Content-Length.
type alreadySent int64

func (n alreadySent) WriteTo(io.Writer) (int64, error) { return int64(n), nil }
func (alreadySent) Read([]byte) (int, error)           { return 0, io.EOF }

// copying steps back over what the socket did not take, as the buffer goes to the next turn.
func copying(file io.ReadSeeker) sender {
	return func(socket int, left int64, buffer []byte) (int, error) {
		read, err := file.Read(buffer[:min(left, bufferBytes)])
		if read == 0 {
			return 0, err
		}
		written, err := syscall.Write(socket, buffer[:read])
		if _, err := file.Seek(int64(max(written, 0)-read), io.SeekCurrent); err != nil {
			return 0, err
		}
		return written, err
	}
}

// inTurns sends until nothing is left of part, or its file ends.
func (t turnTaker) inTurns(part *io.LimitedReader, send sender) (err error) {
	waitErr := t.socket.Write(func(socket uintptr) (done bool) {
		for part.N > 0 {
			buffer := <-t.turns
			overdue := time.AfterFunc(turnTime, t.turns.add)
			n, sendErr := send(int(socket), part.N, buffer)
			if overdue.Stop() {
				t.turns <- buffer
			}
			switch {
			case errors.Is(sendErr, syscall.EAGAIN):
				return false
			case errors.Is(sendErr, syscall.EINTR):
			case sendErr != nil || n == 0:
				err = os.NewSyscallError("send", sendErr)
				return true
			default:
				part.N -= int64(n)
			}
		}
		return true
	})
	return errors.Join(waitErr, err)
}
