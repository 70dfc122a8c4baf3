package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

const (
	postTimeout = 10 * time.Second
	// These keep a message's text within what a chat shows.
	maxLines, maxLineLength = 10, 300
)

// Message is the body of a post.
type Message struct {
	// Text sums up the events for people.
	Text   string  `json:"text"`
	Events []Event `json:"events"`
	// Dropped counts the events that the queue had no room for.
	Dropped int `json:"dropped,omitempty"`
}

// withoutMarkup keeps what a machine has said from becoming a link or a mention in a chat.
var withoutMarkup = strings.NewReplacer("<", "‹", ">", "›", "](", "] (", "@", "@\u200b")

// message has a line for each of the latest events, those of hosts last.
func (b batch) message() Message {
	var others, hosts []string
	for _, e := range b.events {
		line := "bootd: " + withoutMarkup.Replace(yamlfile.Printable(e.Text, maxLineLength))
		if e.Kind == KindHost {
			hosts = append(hosts, line)
		} else {
			others = append(others, line)
		}
	}
	others = last(others, maxLines)
	lines := slices.Concat(others, last(hosts, maxLines-len(others)))
	if more := len(b.events) + b.dropped - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more: see `bootd hosts` and `bootd operations`", more))
	}
	return Message{Text: strings.Join(lines, "\n"), Events: b.events, Dropped: b.dropped}
}

func last(lines []string, n int) []string { return lines[max(0, len(lines)-n):] }

// client follows no redirect, which would hand the message to whomever the receiver names.
var client = &http.Client{
	Timeout:       postTimeout,
	Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

var errTooLarge = errors.New("it finds the post too large (status 413): raise the receiver's limit")

// post gives errors with a cure, and with no part of the URL or of the answer.
func post(ctx context.Context, hook config.Webhook, message Message) error {
	target, err := hook.Target()
	if err != nil {
		return err
	}
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "bootd")
	resp, err := client.Do(req)
	if err != nil {
		return withoutURL(err)
	}
	defer resp.Body.Close()
	switch {
	case resp.StatusCode/100 == 2:
		return nil
	case resp.StatusCode == http.StatusRequestEntityTooLarge:
		return errTooLarge
	case resp.StatusCode/100 == 3:
		return fmt.Errorf("it redirects (status %d), which bootd does not follow: give the URL that it leads to", resp.StatusCode)
	}
	return fmt.Errorf("it answers with status %d: check the URL, and the receiver's log", resp.StatusCode)
}

// withoutURL words an error afresh, as those of the libraries quote the URL or its host.
func withoutURL(err error) error {
	if _, is := errors.AsType[*net.DNSError](err); is {
		return errors.New("its name does not resolve: check the URL, and this box's DNS")
	}
	if _, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return errors.New("its certificate is not trusted for its name: check the URL, or add its CA to this box's")
	}
	if errno, is := errors.AsType[syscall.Errno](err); is {
		return fmt.Errorf("%w: check the URL, and that the receiver runs", errno)
	}
	if timeout, is := errors.AsType[net.Error](err); is && timeout.Timeout() {
		return fmt.Errorf("it does not answer within %s: check the URL, and any firewall or proxy", postTimeout)
	}
	return errors.New("it gives no HTTP answer: check the URL's scheme and port")
}
