package answer

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/rootfs"
)

const (
	kickstartPath = "/discovery.ks"
	loaderPrefix  = "/ipxe/"
	agentPrefix   = "/agent/"
	assetPrefix   = "/assets/"
)

// Open implements http.Backend.
func (h HTTP) Open(urlPath string, client netip.Addr) (io.ReadSeekCloser, error) {
	h.count("http", "file")
	if urlPath == kickstartPath {
		return inMemory(rootfs.Kickstart(h.URL(), h.config().SSHKeys)), nil
	}
	if name, ok := strings.CutPrefix(urlPath, loaderPrefix); ok {
		return h.openLoader(name, client)
	}
	if name, ok := strings.CutPrefix(urlPath, assetPrefix); ok {
		return h.openAsset(name, client)
	}
	arch, err := boot.ParseArch(strings.TrimPrefix(urlPath, agentPrefix))
	if err != nil {
		return nil, fs.ErrNotExist
	}
	agent, err := h.Agent(arch)
	return inMemory(agent), err
}

// openAsset follows no link out of the assets directory, as the site's secrets
// lie beside it.
func (a *Answers) openAsset(name string, client netip.Addr) (io.ReadSeekCloser, error) {
	root, err := os.OpenRoot(a.AssetsDir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	info, err := root.Stat(name)
	if err == nil {
		err = assets.CheckPublic(a.AssetsDir, name)
	}
	// A client gives up at "not found", and these may pass.
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.EIO) {
		return nil, err
	}
	if err != nil || !info.Mode().IsRegular() {
		return nil, fs.ErrNotExist
	}
	f, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	h, known := a.Fleet.BriefAt(client)
	if !known {
		return f, nil
	}
	return download{f, a.Timelines.StartDownload(h.MACs[0], func() timeline.Download {
		sent, _ := f.Seek(0, io.SeekCurrent) // sendfile moves the offset too
		return timeline.Download{File: path.Base(name), SentBytes: min(sent, info.Size()), SizeBytes: info.Size()}
	})}, nil
}

// download keeps its file's methods, and so sendfile.
type download struct {
	*os.File
	done func()
}

// Read uses pread. A read(2) that waits for a slow disk locks the file's offset,
// and so would block whoever asks for the download's progress.
func (d download) Read(p []byte) (int, error) {
	offset, err := d.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, err
	}
	n, readErr := d.ReadAt(p, offset)
	_, err = d.Seek(int64(n), io.SeekCurrent)
	return n, cmp.Or(err, readErr)
}

func (d download) Close() error {
	d.done()
	return d.File.Close()
}

// Sent implements http.Backend.
func (h HTTP) Sent(urlPath string, client netip.Addr) {
	if kind := h.kindOf(urlPath); kind != "" {
		h.Fleet.NoteAt(client, kind, "fetched "+urlPath)
	}
}

// kindOf gives the step of a boot that a file belongs to, if any.
func (a *Answers) kindOf(urlPath string) timeline.Kind {
	name, asset := strings.CutPrefix(urlPath, assetPrefix)
	switch {
	case urlPath == kickstartPath:
		return timeline.KindKickstart
	case strings.HasPrefix(urlPath, loaderPrefix):
		return timeline.KindLoader
	case !asset:
		return timeline.KindAgent
	case path.Dir(path.Dir(name)) == builtinDir && path.Base(name) == builtinKernel:
		return timeline.KindKernel
	case path.Dir(path.Dir(name)) == builtinDir:
		return timeline.KindRootfs // that initrd is the whole system
	}
	for _, set := range a.Fleet.Site().Assets {
		switch name {
		case set.Kernel:
			return timeline.KindKernel
		case set.Initrd:
			return timeline.KindInitrd
		case set.Rootfs:
			return timeline.KindRootfs
		}
	}
	return ""
}

type memoryFile struct{ *bytes.Reader }

func (memoryFile) Close() error { return nil }

func inMemory(data []byte) io.ReadSeekCloser { return memoryFile{bytes.NewReader(data)} }
