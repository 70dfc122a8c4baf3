package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"time"
)

// A statusError is an HTTP answer other than 200.
type statusError int

func (s statusError) Error() string { return fmt.Sprintf("HTTP status %d", int(s)) }

// transient is what curl and coreos-installer both try again after.
func (s statusError) transient() bool {
	return slices.Contains([]statusError{408, 429, 500, 502, 503, 504}, s)
}

// request makes one request on a connection of its own, as curl does. It follows up
// to 10 redirects, as coreos-installer does by the default of its library, reqwest.
func request(url string, body io.Writer) error {
	req, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return statusError(resp.StatusCode)
	}
	_, err = io.CopyBuffer(body, resp.Body, make([]byte, 1<<20))
	return err
}

// curl acts as curl --fail --retry 3, which gives up on a refused connection.
func curl(url string, body io.Writer) error {
	const retries = 3
	for try := 0; ; try++ {
		err := request(url, body)
		if err == nil {
			return nil
		}
		if status, ok := errors.AsType[statusError](err); !ok || !status.transient() || try == retries {
			return fmt.Errorf("GET %s: %w", url, err)
		}
		time.Sleep(time.Second << try)
	}
}

// curlFile saves a download.
func curlFile(url, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(curl(url, file), file.Close())
}
