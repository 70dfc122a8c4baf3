package http

import (
	"context"
	"io"
	"net"
	nethttp "net/http"
	"time"
)

// downloads sends the bodies of files outside net/http, which holds 25 KB for as long
// as a handler runs, while thousands of machines may be downloading at once. It is
// also the listener by which net/http gets a connection back for its next request.
type downloads struct {
	address net.Addr
	limiter *limiter
	// life ends with Close, which breaks off the downloads.
	life     context.Context
	end      context.CancelFunc
	finished chan net.Conn
}

func newDownloads(address net.Addr, limiter *limiter) *downloads {
	d := &downloads{address: address, limiter: limiter, finished: make(chan net.Conn)}
	d.life, d.end = context.WithCancel(context.Background())
	return d
}

// serve answers a request with a file, and may return before that is sent. It calls
// done once it has no more use for the file.
func (d *downloads) serve(w nethttp.ResponseWriter, r *nethttp.Request, file io.ReadSeeker, done func()) {
	answer := &headerWriter{ResponseWriter: w}
	nethttp.ServeContent(answer, r, "", time.Time{}, file)
	if answer.unsent == 0 {
		done()
		return
	}
	conn, buffered, err := nethttp.NewResponseController(w).Hijack()
	if err != nil {
		done()
		return
	}
	// What the client has sent beyond its header would be lost to the next request.
	reusable := !r.Close && r.ContentLength == 0 && buffered.Reader.Buffered() == 0
	size := answer.unsent
	go func() {
		stop := context.AfterFunc(d.life, func() { conn.Close() })
		err := sendFile(conn.(*net.TCPConn), file, size)
		stop()
		done()
		d.limiter.release(conn)
		if err != nil || !reusable {
			conn.Close()
			return
		}
		d.giveBack(conn)
	}()
}

// giveBack has net/http take a connection for a new one. So the limiter admits it
// again, and the wait for its next request is that for a first one.
func (d *downloads) giveBack(conn net.Conn) {
	select {
	case d.finished <- conn:
	case <-d.life.Done():
		conn.Close()
	}
}

func (d *downloads) Accept() (net.Conn, error) {
	select {
	case conn := <-d.finished:
		return conn, nil
	case <-d.life.Done():
		return nil, net.ErrClosed
	}
}

func (d *downloads) Close() error {
	d.end()
	return nil
}

func (d *downloads) Addr() net.Addr { return d.address }

// A headerWriter is a response that leaves out the body of a file, or of one range of it.
type headerWriter struct {
	nethttp.ResponseWriter
	// unsent is the size of the body, which starts at the file's offset.
	unsent int64
}

// ReadFrom is how ServeContent sends a body. That of several ranges is not a part
// of the file, and is sent as usual.
func (h *headerWriter) ReadFrom(body io.Reader) (int64, error) {
	if part, ok := body.(*io.LimitedReader); ok {
		if _, ofFile := part.R.(io.Seeker); ofFile {
			h.unsent = part.N
			return part.N, nil
		}
	}
	return io.Copy(h.ResponseWriter, body)
}
