package assets

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
)

const (
	// maxTries bounds the requests in a row that bring nothing new.
	maxTries = 5
	// maxDocument is far above any stream or .treeinfo, and far below an image
	// that was named by mistake.
	maxDocument = 8 << 20
)

var errNotFound = errors.New("404 Not Found")

// Fetcher downloads images and other files, and imports images. Its zero value is ready to use.
type Fetcher struct {
	// Client should have no Timeout, which would cut a long download short.
	// Nil means one that honours HTTP_PROXY, HTTPS_PROXY and NO_PROXY.
	Client *http.Client
	// Mirror is a URL that replaces the scheme and host of upstream URLs.
	Mirror string
	// Progress, unless nil, is called on the caller's goroutine.
	Progress func(Progress)
	// Stall is how long a server may be silent; zero means 30 s.
	Stall time.Duration
	// Pause comes before the first retry, and doubles; zero means 1 s.
	Pause time.Duration
}

// Progress is how far a file has come, or a note about it.
type Progress struct {
	Name string
	// Action is "checking" or "copying" for a local file, and empty for a download.
	Action string
	// Total is 0 while the size is unknown.
	Done, Total int64
	Verified    bool
	// Note, when set, is the whole news: a retry, a wait or a skipped download.
	Note string
}

func (f Fetcher) report(p Progress) {
	if f.Progress != nil {
		f.Progress(p)
	}
}

func (f Fetcher) note(name, format string, args ...any) {
	f.report(Progress{Name: name, Note: fmt.Sprintf(format, args...)})
}

func newTransport() *http.Transport {
	proxy := httpproxy.FromEnvironment().ProxyFunc()
	return &http.Transport{
		Proxy:             func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		DisableKeepAlives: true,
	}
}

// parseURL never repeats its input, which may hold a password.
func parseURL(what, text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" &&
		// A bare / ? or # in a password makes its start pass for the host.
		!strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@") {
		return u, nil
	}
	return nil, fmt.Errorf("%s is not a usable URL: write http[s]://[USER:PASSWORD@]HOST/PATH, and percent-encode any other @ and a password's punctuation", what)
}

// shown leaves out the parts of a URL that can hold credentials.
func shown(u *url.URL) string { return u.Scheme + "://" + u.Host + u.EscapedPath() }

// mirrored puts an upstream URL's path under the mirror's. Upstream's
// credentials and query are not the mirror's to see.
func (f Fetcher) mirrored(upstream *url.URL) (*url.URL, error) {
	if f.Mirror == "" {
		return upstream, nil
	}
	mirror, err := parseURL("the mirror", f.Mirror)
	if err != nil {
		return nil, err
	}
	// The inner join resolves any "..", which so stays under the mirror's path.
	return below(mirror, below(upstream).EscapedPath()), nil
}

// below joins escaped path elements to a URL, whose own path may be empty.
func below(base *url.URL, elements ...string) *url.URL {
	u := *base
	u.Path = cmp.Or(u.Path, "/")
	return u.JoinPath(elements...)
}

// passing is a fault that another try may not meet.
type passing struct{ error }

// retry calls try until it succeeds or fails for good. try gives how many bytes
// it now has: only a new best earns more tries, so a server that starts over
// and breaks off at the same place cannot keep a download going for ever.
func (f Fetcher) retry(ctx context.Context, name string, u *url.URL, try func() (int64, error)) error {
	var best int64
	for failures := 1; ; failures++ {
		have, err := try()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return interrupted(ctx)
		case !errors.As(err, new(passing)):
			return fmt.Errorf("%s: %w", shown(u), err)
		case have > best:
			best, failures = have, 1
		case failures >= maxTries:
			return fmt.Errorf("%s: %w, after %d tries: check the network, HTTPS_PROXY or the mirror, then run the command again to resume", shown(u), err, maxTries)
		}
		f.note(name, "%v; trying again", err)
		if err := sleep(ctx, cmp.Or(f.Pause, time.Second)<<(failures-1)); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return interrupted(ctx)
	case <-time.After(d):
		return nil
	}
}

func interrupted(ctx context.Context) error {
	return fmt.Errorf("the download was stopped (%w): run the command again to resume", ctx.Err())
}

// get asks for u from an offset on, and hands a 200, 206 or 416 to use. Faults
// of the network, in reading the body too, are [passing].
func (f Fetcher) get(ctx context.Context, u *url.URL, offset int64, use func(*http.Response, io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := cmp.Or(f.Stall, 30*time.Second)
	watchdog := time.AfterFunc(stall, func() { cancel(fmt.Errorf("the server sent nothing for %v", stall)) })
	defer watchdog.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return withoutURL(err)
	}
	// Offsets and checksums are of the file as it is stored.
	request.Header.Set("Accept-Encoding", "identity")
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	client := f.Client
	if client == nil {
		client = &http.Client{Transport: newTransport()}
	}
	response, err := client.Do(request)
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return fmt.Errorf("%w: check the clock, or name the authority's certificate in SSL_CERT_FILE", withoutURL(err))
	} else if err != nil {
		return passing{cmp.Or(context.Cause(ctx), withoutURL(err))}
	}
	defer response.Body.Close()
	body := response.Body
	if err := refusal(response.StatusCode, offset > 0); err != nil {
		return err
	}
	return use(response, readerFunc(func(p []byte) (int, error) {
		// The time that a slow disk takes between reads is not the server's.
		watchdog.Reset(stall)
		n, err := body.Read(p)
		watchdog.Stop()
		if err != nil && !errors.Is(err, io.EOF) {
			err = passing{cmp.Or(context.Cause(ctx), fmt.Errorf("the connection broke (%w)", err))}
		}
		return n, err
	}))
}

type readerFunc func([]byte) (int, error)

func (r readerFunc) Read(p []byte) (int, error) { return r(p) }

// withoutURL drops net/http's copy of the URL, which hides only the password.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}

func refusal(code int, ranged bool) error {
	status := strings.TrimSpace(fmt.Sprintf("%d %s", code, http.StatusText(code)))
	switch {
	case code == http.StatusOK, ranged && (code == http.StatusPartialContent || code == http.StatusRequestedRangeNotSatisfiable):
		return nil
	case code >= 500, code == http.StatusRequestTimeout, code == http.StatusTooManyRequests:
		return passing{errors.New(status)}
	case code == http.StatusNotFound:
		return fmt.Errorf("%w: check the URL, and that a mirror keeps upstream's paths", errNotFound)
	}
	return fmt.Errorf("%s: check the URL, and the user and password for the server or the proxy", status)
}

// document reads a small file that has no checksum.
func (f Fetcher) document(ctx context.Context, name string, u *url.URL) (data []byte, err error) {
	err = f.retry(ctx, name, u, func() (int64, error) {
		return 0, f.get(ctx, u, 0, func(_ *http.Response, body io.Reader) (err error) {
			data, err = readDocument(body)
			return err
		})
	})
	return data, err
}

func readDocument(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxDocument+1))
	if len(data) > maxDocument {
		return nil, fmt.Errorf("it is over %d MiB, too large for a list of images: check that it is the right file", maxDocument>>20)
	}
	return data, err
}
