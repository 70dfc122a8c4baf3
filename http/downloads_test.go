package http

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	nethttp "net/http"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestFilesAndRangesArriveWholeOnOneConnection(t *testing.T) {
	r := start(t, func(*limits) {})
	data := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	r.must(os.WriteFile(r.image, data, 0o600))
	conn := r.send(stranger, "")
	answers := bufio.NewReader(conn)
	get := func(path, ranges string) []byte {
		_, err := fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: b\r\nRange: bytes=%s\r\n\r\n", path, ranges)
		r.must(err)
		resp, err := nethttp.ReadResponse(answers, nil)
		r.must(err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		r.must(err)
		return body
	}
	for _, path := range []string{"/assets/image", inMemory} {
		for ranges, want := range map[string][]byte{"0-": data, "7-9": data[7:10], "5-9000000": data[5:9000001]} {
			if got := get(path, ranges); !bytes.Equal(got, want) {
				t.Errorf("%s, %s: got %d bytes, which differ from the file's %d", path, ranges, len(got), len(want))
			}
		}
		if got := get(path, "0-99,200-299"); !bytes.Contains(got, data[:100]) || !bytes.Contains(got, data[200:300]) {
			t.Errorf("%s: two ranges gave %q", path, got)
		}
	}
}

func TestStalledClientsDelayNoOtherDownload(t *testing.T) {
	r := start(t, func(l *limits) { l.perClient = l.connections })
	for range runtime.GOMAXPROCS(0) + 1 {
		_, err := io.CopyN(io.Discard, r.send(stranger, download), 1<<10)
		r.must(err)
	}
	if n, err := io.Copy(io.Discard, r.send(another, download)); n < 64<<20 {
		t.Errorf("got %d bytes: %v", n, err)
	}
}

// onDeadDisk is the path of a hungFile.
const onDeadDisk = "/assets/hung"

// hungFile is a file whose reads block until the test ends.
type hungFile struct {
	io.ReadSeekCloser
	rig *rig
}

func (f hungFile) Read([]byte) (int, error) {
	ended := f.rig.t.Context().Done()
	select {
	case f.rig.hung <- struct{}{}:
		<-ended
	case <-ended:
	}
	return 0, syscall.EIO
}

func TestBlockedReadsDelayNoOtherDownload(t *testing.T) {
	r := start(t, func(l *limits) { l.perClient = l.connections })
	for range runtime.GOMAXPROCS(0) {
		r.send(stranger, strings.Replace(download, "/assets/image", onDeadDisk, 1))
		select {
		case <-r.hung:
		case <-time.After(patience):
			t.Fatal("the file was never read")
		}
	}
	if n, err := io.Copy(io.Discard, r.send(another, download)); n < 64<<20 {
		t.Errorf("got %d bytes: %v", n, err)
	}
}

func TestAFileThatShrinksEndsItsDownload(t *testing.T) {
	r := start(t, func(*limits) {})
	conn := r.send(stranger, strings.Replace(download, "close", "keep-alive", 1))
	_, err := io.CopyN(io.Discard, conn, 1<<10)
	r.must(err)
	r.must(os.Truncate(r.image, 48<<20))
	if n, err := io.Copy(io.Discard, conn); err != nil || n > 48<<20 {
		t.Errorf("got %d bytes: %v", n, err)
	}
}
