package http

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"

	"github.com/bootd/bootd/internal/turn"
)

// The most that a download sends in one turn, by sendfile and through a buffer.
const turnBytes, bufferBytes = 1 << 20, 128 << 10

var buffers = sync.Pool{New: func() any { return new([bufferBytes]byte) }}

// A sender makes one write of at most left bytes to a socket.
type sender func(socket int, left int64) (int, error)

// sendFile writes the next size bytes of a file to a connection.
func sendFile(conn *net.TCPConn, file io.ReadSeeker, size int64) error {
	socket, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	if onDisk, ok := file.(interface{ Fd() uintptr }); ok {
		size, err = inTurns(socket, size, func(socket int, left int64) (int, error) {
			return syscall.Sendfile(socket, int(onDisk.Fd()), nil, int(min(left, turnBytes)))
		})
		// Some filesystems have no sendfile.
		if !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EINVAL) {
			return err
		}
	}
	_, err = inTurns(socket, size, copying(file))
	return err
}

// copying steps back over what the socket did not take, as the buffer goes to the next turn.
func copying(file io.ReadSeeker) sender {
	return func(socket int, left int64) (int, error) {
		buffer := buffers.Get().(*[bufferBytes]byte)
		defer buffers.Put(buffer)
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

// inTurns sends size bytes, and gives how many are left if it cannot. A turn is one
// write, and never waits for the client.
func inTurns(socket syscall.RawConn, size int64, send sender) (left int64, err error) {
	left = size
	waitErr := socket.Write(func(socket uintptr) (done bool) {
		for left > 0 {
			endTurn := turn.HTTP.Take()
			n, sendErr := send(int(socket), left)
			endTurn()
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
