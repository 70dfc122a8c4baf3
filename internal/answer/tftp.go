package answer

import (
	"io"
	"io/fs"
	"net/netip"

	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/loader"
)

// TFTP implements tftp.Files.
type TFTP struct{ *Answers }

// Open gives a loader.
func (TFTP) Open(name string, _ netip.Addr) (io.ReadSeekCloser, error) {
	return openLoader(name)
}

// Sent implements tftp.Files.
func (t TFTP) Sent(name string, client netip.Addr) {
	t.Fleet.NoteAt(client, host.KindLoader, "fetched "+name+" by TFTP")
}

func openLoader(name string) (io.ReadSeekCloser, error) {
	image, ok := loader.File(name)
	if !ok {
		return nil, fs.ErrNotExist
	}
	return inMemory(image), nil
}
