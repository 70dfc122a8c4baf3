package assets

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/bootd/bootd/boot"
)

// Request says which boot images to fetch.
type Request struct {
	// Kind is SCOS or CentOS, or empty for both.
	Kind Kind
	// Without Arches, SCOS is for x86_64 and CentOS for the tree's own architecture.
	Arches []boot.Arch
	// Stream is where SCOS's stream JSON is: a file, a URL, or "-" for Stdin. If it
	// is empty, the openshift-install on PATH is asked.
	Stream string
	Stdin  io.Reader
	// Tree is as for [Fetcher.CentOS].
	Tree string
}

// Fetch downloads the sets that a request names, and lists them.
func (f Fetcher) Fetch(ctx context.Context, assetsDir string, r Request) (fetched Catalog, err error) {
	if len(r.Arches) == 0 {
		r.Arches = []boot.Arch{""}
	}
	if r.Kind != CentOS {
		stream, err := f.readStream(ctx, r)
		if err != nil {
			return nil, err
		}
		for _, arch := range r.Arches {
			set, err := f.SCOS(ctx, assetsDir, stream, cmp.Or(arch, boot.AMD64))
			if err != nil {
				return nil, err
			}
			fetched = append(fetched, set)
		}
	}
	if r.Kind != SCOS {
		for _, arch := range r.Arches {
			set, err := f.CentOS(ctx, assetsDir, r.Tree, arch)
			if err != nil {
				return nil, err
			}
			fetched = append(fetched, set)
		}
	}
	return fetched, nil
}

func (f Fetcher) readStream(ctx context.Context, r Request) ([]byte, error) {
	switch {
	case r.Stream == "":
		return installerStream(ctx)
	case strings.Contains(r.Stream, "://"):
		return f.Stream(ctx, r.Stream)
	}
	// Nothing interrupts a read from a terminal or a pipe, so after Ctrl-C it
	// is left to end with the process.
	var data []byte
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		data, err = readLocalStream(r)
	}()
	select {
	case <-ctx.Done():
		return nil, errors.New("stopped while reading the stream")
	case <-done:
	}
	// The name may be a URL with a password and no scheme, so it is left out.
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("%w: give a readable file, an http(s):// URL or -", e.Err)
	}
	if err != nil {
		return nil, fmt.Errorf("--stream: %w", err)
	}
	return data, nil
}

func readLocalStream(r Request) ([]byte, error) {
	if r.Stream == "-" {
		return readDocument(r.Stdin)
	}
	f, err := os.Open(r.Stream)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readDocument(f)
}

func installerStream(ctx context.Context) ([]byte, error) {
	const command = "openshift-install coreos print-stream-json"
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "openshift-install", "coreos", "print-stream-json")
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	if cmd.Err != nil {
		return nil, errors.New("openshift-install is not on PATH: put your release's there, or pass --stream with the output of `" + command + "`")
	}
	data, err := cmd.Output()
	if err != nil {
		said := strings.TrimSpace(stderr.String())
		return nil, fmt.Errorf("`%s` failed (%w: %.200q): repair the installer, or pass --stream", command, err, said[strings.LastIndex(said, "\n")+1:])
	}
	return data, nil
}
