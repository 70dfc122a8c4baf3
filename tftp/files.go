// Package tftp serves boot files to firmware, read-only.
package tftp

import (
	"io"
	"net/netip"
)

// Files is the table of what can be fetched. Names reach it cleaned: with
// forward slashes, no leading slash and no trailing 0xFF.
type Files interface {
	// Open fails with fs.ErrNotExist for a name that is not in the table.
	Open(name string, client netip.Addr) (io.ReadSeekCloser, error)
	// Sent tells that the client has the whole file. A size probe is not a send.
	Sent(name string, client netip.Addr)
}
