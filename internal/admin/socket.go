package admin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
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
	return withSocketPath(siteDir, func(path string) (net.Listener, error) {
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
}

// Dial connects to a site's admin socket.
func Dial(ctx context.Context, siteDir string) (net.Conn, error) {
	return withSocketPath(siteDir, func(path string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	})
}
