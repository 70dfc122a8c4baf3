package appliance

import (
	"net"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/internal/admin"
)

// listenForCommands never fails: a full or read-only disk has no room for the
// admin socket, and a running cluster needs its reservations all the same.
func listenForCommands(dir string, log zerolog.Logger) net.Listener {
	socket, err := admin.Listen(dir)
	if err == nil {
		return socket
	}
	log.Error().Err(err).Msg("cannot open the admin socket, so commands do not reach this bootd until the state directory is mended")
	return &lateSocket{dir: dir, log: log}
}

// lateSocket is an admin socket that is opened as soon as it can be.
type lateSocket struct {
	dir string
	log zerolog.Logger

	mu     sync.Mutex
	socket net.Listener
	closed bool
}

func (l *lateSocket) Accept() (net.Conn, error) {
	for ; ; time.Sleep(lookInterval) {
		switch socket, closed := l.open(); {
		case closed:
			return nil, net.ErrClosed
		case socket != nil:
			return socket.Accept()
		}
	}
}

func (l *lateSocket) open() (socket net.Listener, closed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.socket == nil && !l.closed {
		if socket, err := admin.Listen(l.dir); err == nil {
			l.socket = socket
			l.log.Info().Msg("the admin socket is open")
		}
	}
	return l.socket, l.closed
}

func (l *lateSocket) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed = true; l.socket == nil {
		return nil
	}
	return l.socket.Close()
}

func (l *lateSocket) Addr() net.Addr { return &net.UnixAddr{Net: "unix", Name: l.dir} }
