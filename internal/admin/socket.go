package admin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

const socketName = "admin.sock"

// withSocketPath names the socket through a descriptor of its directory, since
// a socket's path may have only 107 bytes and a site's may be longer.
func withSocketPath[T any](siteDir string, use func(path string) (T, error)) (T, error) {
	dir, err := os.Open(filepath.Join(siteDir, "state"))
	if err != nil {
		var none T
		return none, err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketName))
}

// Listen opens a site's admin socket, in place of one that an earlier run left.
// Only bootd's user and root may use it.
func Listen(siteDir string) (net.Listener, error) {
	l, err := withSocketPath(siteDir, func(path string) (net.Listener, error) {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		l, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
		if err != nil {
			return nil, err
		}
		l.SetUnlinkOnClose(false) // the path dies with the descriptor
		if err := os.Chmod(path, 0o600); err != nil {
			return nil, errors.Join(err, l.Close())
		}
		return l, nil
	})
	if err != nil {
		return nil, fmt.Errorf("commands do not reach bootd, as it cannot open state/%s (%w): mend the state directory", socketName, cause(err))
	}
	return l, nil
}

// cause leaves out the path in an error, which differs from one try to the next.
func cause(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}

// Dial connects to a site's admin socket.
func Dial(ctx context.Context, siteDir string) (net.Conn, error) {
	return withSocketPath(siteDir, func(path string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	})
}
