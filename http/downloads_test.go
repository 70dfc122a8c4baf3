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

// firstBytes asks for a short download, and keeps its connection.
const firstBytes = "GET /assets/image HTTP/1.1\r\nHost: b\r\nRange: bytes=0-9\r\n\r\n"

func TestAnAnswerWithoutTheFileKeepsItsConnection(t *testing.T) {
	r := start(t, func(*limits) {})
	conn := r.send(stranger, "")
	answers := bufio.NewReader(conn)
	for _, c := range []struct {
		method, ranges string
		status         int
	}{{"HEAD", "0-", 206}, {"GET", "99999999-", 416}, {"GET", "0-9", 206}, {"HEAD", "0-9", 206}} {
		_, err := fmt.Fprintf(conn, "%s /assets/image HTTP/1.1\r\nHost: b\r\nRange: bytes=%s\r\n\r\n", c.method, c.ranges)
		r.must(err)
		resp, err := nethttp.ReadResponse(answers, &nethttp.Request{Method: c.method})
		r.must(err)
		r.must(resp.Body.Close())
		r.awaitFileClosed()
		if resp.StatusCode != c.status || r.sent.Load() != 0 {
			t.Errorf("%+v: got %s, and %d files count as sent", c, resp.Status, r.sent.Load())
		}
	}
}

func TestADownloadCountsUntilItsClientIsGone(t *testing.T) {
	r := start(t, func(l *limits) { l.perClient = 1 })
	conn := r.send(stranger, download)
	_, err := io.CopyN(io.Discard, conn, 1<<10)
	r.must(err)
	r.expect(stranger, health, "503")
	conn.Close()
	r.awaitFileClosed()
	r.awaitRoom(stranger)
	if r.sent.Load() != 0 {
		t.Error("a part of the file counts as sent")
	}
}

func TestAConnectionCountsOnceAfterItsDownloads(t *testing.T) {
	r := start(t, func(l *limits) { l.perClient = 1 })
	conn := r.send(stranger, "")
	answers := bufio.NewReader(conn)
	for _, request := range []string{firstBytes, firstBytes, health} {
		_, err := io.WriteString(conn, request)
		r.must(err)
		resp, err := nethttp.ReadResponse(answers, nil)
		r.must(err)
		r.must(resp.Body.Close())
		if resp.StatusCode/100 != 2 {
			t.Fatalf("got %s", resp.Status)
		}
	}
	r.expect(stranger, health, "503")
	conn.Close()
	r.awaitRoom(stranger)
}

func TestARequestBehindADownloadIsNotLeftWaiting(t *testing.T) {
	r := start(t, func(l *limits) { l.header, l.idle = time.Hour, time.Hour })
	whole := strings.Replace(download, "close", "keep-alive", 1)
	n, err := io.Copy(io.Discard, r.send(stranger, whole+health))
	if err != nil || n < 64<<20 || r.sent.Load() != 1 {
		t.Errorf("got %d bytes, and %d files count as sent: %v", n, r.sent.Load(), err)
	}
}

func TestAStopBreaksOffDownloads(t *testing.T) {
	r := start(t, func(l *limits) { l.stall = time.Hour })
	conn := r.send(stranger, download)
	_, err := io.CopyN(io.Discard, conn, 1<<10)
	r.must(err)
	r.stop()
	r.awaitFileClosed()
	if n, err := io.Copy(io.Discard, conn); err != nil || n >= 63<<20 {
		t.Errorf("got %d more bytes: %v", n, err)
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
