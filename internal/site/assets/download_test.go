package assets

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bootd/bootd/lab/mirror"
)

var quick = Fetcher{Pause: time.Microsecond}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v, want one line with %q", err, want)
	}
}

// sendPart answers rightly, but with only the first n bytes of the body.
func sendPart(w http.ResponseWriter, r *http.Request, file []byte, n int) {
	var from int
	_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &from)
	w.Header().Set("Content-Length", fmt.Sprint(len(file)-from))
	if from > 0 {
		w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", from, len(file)-1, len(file)))
		w.WriteHeader(http.StatusPartialContent)
	}
	_, _ = w.Write(file[from:min(from+n, len(file))])
	w.(http.Flusher).Flush()
}

func dropAfter(n int) mirror.Fault {
	return func(w http.ResponseWriter, r *http.Request, file []byte) bool {
		sendPart(w, r, file, n)
		return true
	}
}

func noRange(fault mirror.Fault) mirror.Fault {
	return func(w http.ResponseWriter, r *http.Request, file []byte) bool {
		r.Header.Del("Range")
		return fault != nil && fault(w, r, file)
	}
}

func once(fault mirror.Fault) mirror.Fault {
	var done atomic.Bool
	return func(w http.ResponseWriter, r *http.Request, file []byte) bool {
		return !done.Swap(true) && fault(w, r, file)
	}
}

func raw(answer string) mirror.Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ []byte) bool {
		conn, _, _ := w.(http.Hijacker).Hijack()
		_, _ = io.WriteString(conn, answer)
		_ = conn.Close()
		return true
	}
}

func status(code int) mirror.Fault {
	return raw(fmt.Sprintf("HTTP/1.1 %d X\r\nContent-Length: 0\r\n\r\n", code))
}

func TestDownload(t *testing.T) {
	file := string(mirror.Contents("file"))
	for name, c := range map[string]struct {
		part  string
		fault mirror.Fault
		// from has each request's offset, in kB.
		from []int
		err  string
		left int
	}{
		"plain":                 {from: []int{0}},
		"resumed":               {part: file[:30_000], from: []int{30}},
		"whole part":            {part: file},
		"corrupt part":          {part: "xx" + file[2:30_000], from: []int{30, 0}},
		"part too long, so 416": {part: file + file, from: []int{200, 0}},
		"range ignored":         {part: file[:30_000], fault: noRange(nil), from: []int{30}},
		"many drops":            {fault: dropAfter(15_000), from: []int{0, 15, 30, 45, 60, 75, 90}},
		"drop, no length":       {fault: once(raw("HTTP/1.0 200 OK\r\n\r\n" + file[:20_000])), from: []int{0, 20}},
		"wrong range": {part: file[:30_000], from: []int{30, 0},
			fault: once(raw("HTTP/1.1 206 X\r\nContent-Range: bytes 5-5/100000\r\nContent-Length: 1\r\n\r\nx"))},
		"short range": {part: file[:30_000], from: []int{30, 31},
			fault: once(raw("HTTP/1.1 206 X\r\nContent-Range: bytes 30000-30999/100000\r\nContent-Length: 1000\r\n\r\n" + file[30_000:31_000]))},
		"busy once":          {fault: once(status(503)), from: []int{0, 0}},
		"busy for ever":      {part: file[:30_000], fault: status(503), from: []int{30, 30, 30, 30, 30}, err: "after 5 tries", left: 30_000},
		"same drop for ever": {fault: noRange(dropAfter(15_000)), from: []int{0, 15, 15, 15, 15}, err: "after 5 tries", left: 15_000},
		"forbidden":          {fault: status(403), from: []int{0}, err: "403 Forbidden"},
		"wrong file":         {part: file[:30_000], fault: raw("HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n<html>"), from: []int{30}, err: "SHA-256"},
	} {
		t.Run(name, func(t *testing.T) {
			server, dir := mirror.New(t), folder(t, files{".f.part": c.part, "f": "old"})
			server.Break(c.fault)
			err := quick.Download(t.Context(), server.URL+"/f", server.Put("/f", []byte(file)), filepath.Join(dir, "f"))
			want := file
			if c.err != "" {
				want = "old"
				wantError(t, err, c.err)
			} else if err != nil {
				t.Error(err)
			}
			if got, _ := os.ReadFile(filepath.Join(dir, "f")); string(got) != want {
				t.Errorf("the file has %d bytes, which are not the %d wanted", len(got), len(want))
			}
			if left, err := os.ReadFile(filepath.Join(dir, ".f.part")); len(left) != c.left || (err == nil) != (c.left > 0) {
				t.Errorf("a part of %d bytes is left: %v", len(left), err)
			}
			var from []int
			for _, request := range server.Requests() {
				var offset int
				_, _ = fmt.Sscanf(request, "/f bytes=%d-", &offset)
				from = append(from, offset/1000)
			}
			if !slices.Equal(from, c.from) {
				t.Errorf("asked from %v, want %v", from, c.from)
			}
		})
	}
}

func TestAStalledServerTimesOut(t *testing.T) {
	for _, sent := range []int{0, 1000} {
		server, f := mirror.New(t), quick
		f.Stall = 20 * time.Millisecond
		server.Break(noRange(func(w http.ResponseWriter, r *http.Request, file []byte) bool {
			if sent > 0 {
				sendPart(w, r, file, sent)
			}
			<-r.Context().Done()
			return true
		}))
		wantError(t, f.Download(t.Context(), server.URL+"/f", server.Put("/f", mirror.Contents("")), filepath.Join(t.TempDir(), "f")), "sent nothing")
	}
}

func TestAFullDiskIsNotRetried(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer full.Close()
	server := mirror.New(t)
	u, _ := parseURL("", server.URL+"/f")
	part, err := openPartial(filepath.Join(t.TempDir(), "f"))
	if err != nil {
		t.Fatal(err)
	}
	_ = part.file.Close()
	part.file = full
	wantError(t, (&transfer{Fetcher: quick, origin: origin{url: u, sha256: server.Put("/f", []byte("x"))}, part: part}).run(t.Context()), "has room")
	if got := server.Requests(); len(got) != 1 {
		t.Error(got)
	}
}

func TestCredentialsAreSentAndNeverShown(t *testing.T) {
	server, f := mirror.New(t), quick
	sum := server.Put("/f", []byte("x"))
	var said strings.Builder
	f.Progress = func(p Progress) { said.WriteString(p.Name + p.Note) }
	host := strings.TrimPrefix(server.URL, "http://")
	good := "http://secretuser:secretword@" + host + "/f?token=secret"
	server.Break(func(w http.ResponseWriter, r *http.Request, file []byte) bool {
		user, word, _ := r.BasicAuth()
		return user+word+r.URL.RawQuery != "secretusersecretwordtoken=secret" && status(401)(w, r, file)
	})
	if err := f.Download(t.Context(), good, sum, filepath.Join(t.TempDir(), "f")); err != nil {
		t.Error(err)
	}
	for _, fault := range []mirror.Fault{status(401), status(404), status(500), raw("")} {
		server.Break(fault)
		for _, location := range []string{good, "secret:secret@" + host, "http://u:secret%@" + host, "http://" + host + "/secret@x/f", "ftp://u:secret@" + host} {
			err := f.Download(t.Context(), location, sum, filepath.Join(t.TempDir(), "f"))
			if err == nil || strings.Contains(err.Error()+said.String(), "secret") {
				t.Errorf("%s: %v; %s", location, err, &said)
			}
		}
	}
}

func TestProxies(t *testing.T) {
	server := mirror.New(t)
	sum := server.Put("/f", []byte("x"))
	secure := httptest.NewTLSServer(server)
	defer secure.Close()
	var proxied atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		proxied.Add(1)
		if r.Header.Get("Proxy-Authorization") == "" {
			w.WriteHeader(http.StatusProxyAuthRequired)
		} else if r.Method != http.MethodConnect {
			server.ServeHTTP(w, r)
		} else if far, err := net.Dial("tcp", secure.Listener.Addr().String()); err == nil {
			near, _, _ := w.(http.Hijacker).Hijack()
			_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
			_, _ = io.Copy(near, far)
			_ = near.Close()
		}
	}))
	defer proxy.Close()
	via := "http://user:word@" + proxy.Listener.Addr().String()
	for name, value := range map[string]string{"HTTP_PROXY": via, "HTTPS_PROXY": via, "NO_PROXY": "direct.invalid"} {
		t.Setenv(name, value)
		t.Setenv(strings.ToLower(name), value)
	}
	transport := newTransport()
	transport.TLSClientConfig = secure.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	transport.TLSClientConfig.ServerName = "example.com" // The name in httptest's certificate.
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != proxy.Listener.Addr().String() {
			address = strings.TrimPrefix(server.URL, "http://")
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	f := quick
	f.Client = &http.Client{Transport: transport}
	for location, want := range map[string]int32{"http://images.invalid/f": 1, "https://images.invalid/f": 1, "http://direct.invalid/f": 0} {
		path := filepath.Join(t.TempDir(), "f")
		err := f.Download(t.Context(), location, sum, path)
		got, _ := os.ReadFile(path)
		if n := proxied.Swap(0); err != nil || n != want || !bytes.Equal(got, []byte("x")) {
			t.Errorf("%s: %q after %d requests to the proxy: %v", location, got, n, err)
		}
	}
	// Without a client of the caller's, the proxy is used too, and TLS is checked.
	wantError(t, quick.Download(t.Context(), "https://images.invalid/f", sum, filepath.Join(t.TempDir(), "f")), "SSL_CERT_FILE")
}
