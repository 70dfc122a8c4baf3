package http

import (
	"cmp"
	"errors"
	"io"
	"net"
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

// turns has a buffer for each download that may run at once. Go has no priorities,
// so a DHCP reply would otherwise wait behind each download that is ready to run:
// with thousands of them, for longer than firmware waits. A turn is one write, and
// never waits for the client.
type turns chan []byte

func newTurns() turns {
	t := make(turns, runtime.GOMAXPROCS(0))
	for range cap(t) {
		t.add()
	}
	return t
}

func (t turns) add() { t <- make([]byte, bufferBytes) }

// A sender makes one write of at most left bytes to a socket.
type sender func(socket int, left int64, buffer []byte) (int, error)

// send writes the next size bytes of a file to a connection.
func (t turns) send(conn *net.TCPConn, file io.ReadSeeker, size int64) error {
	socket, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	if onDisk, ok := file.(interface{ Fd() uintptr }); ok {
		size, err = t.inTurns(socket, size, func(socket int, left int64, _ []byte) (int, error) {
			return syscall.Sendfile(socket, int(onDisk.Fd()), nil, int(min(left, turnBytes)))
		})
		// Some filesystems have no sendfile.
		if !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EINVAL) {
			return err
		}
	}
	_, err = t.inTurns(socket, size, copying(file))
	return err
}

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

// inTurns sends size bytes, and gives how many are left if it cannot.
func (t turns) inTurns(socket syscall.RawConn, size int64, send sender) (left int64, err error) {
	left = size
	waitErr := socket.Write(func(socket uintptr) (done bool) {
		for left > 0 {
			buffer := <-t
			overdue := time.AfterFunc(turnTime, t.add)
			n, sendErr := send(int(socket), left, buffer)
			if overdue.Stop() {
				t <- buffer
			}
			switch {
			case errors.Is(sendErr, syscall.EAGAIN):
				return false
			case errors.Is(sendErr, syscall.EINTR):
			case sendErr != nil || n == 0:
				err = os.NewSyscallError("send", cmp.Or(sendErr, io.ErrUnexpectedEOF))
				return true
			default:
				left -= int64(n)
			}
		}
		return true
	})
	return left, errors.Join(waitErr, err)
}
