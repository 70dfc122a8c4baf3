package config

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// Webhook is an item of `notify:`, and has one of its two fields. The URL is a
// secret, so no error quotes it, nor the file's name, which may be a pasted URL.
type Webhook struct {
	URL string
	// File is the absolute path of a file that holds the URL.
	File string
}

func (c *Config) readNotify(list *yamlfile.Node, dir string) error {
	for _, n := range list.Items() {
		// A URL may be read as a key, and the error for an unknown key would quote it.
		for _, entry := range n.Entries() {
			if strings.ContainsAny(entry.Name(), ":/") {
				return n.Errorf("has a URL in place of a key: write url: URL, or url_file: FILE")
			}
		}
		var w Webhook
		if err := n.Read(yamlfile.Keys{
			"url":      yamlfile.Into(&w.URL, parseWebhookURL),
			"url_file": yamlfile.Into(&w.File, webhookFile(dir)),
		}); err != nil {
			return err
		}
		if (w.URL == "") == (w.File == "") {
			return n.Errorf("needs either url or url_file: keep one, such as url_file: secrets/webhook")
		}
		c.Notify = append(c.Notify, w)
	}
	return nil
}

func parseWebhookURL(s string) (string, error) {
	u, err := url.Parse(s)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Contains(s, " ") {
		return "", errors.New("this is not a webhook's URL: write one that starts with https:// or http://, on one line")
	}
	return s, nil
}

func webhookFile(dir string) func(string) (string, error) {
	return func(s string) (string, error) {
		if strings.Contains(s, "://") {
			return "", errors.New("this is a URL: put it in a file and name that file here, or use url")
		}
		return pathFrom(dir)(s)
	}
}

// Target gives the URL. Call it at each use, so that a changed file needs no restart.
func (w Webhook) Target() (string, error) {
	if w.File == "" {
		return w.URL, nil
	}
	data, err := yamlfile.ReadFile(w.File, yamlfile.MaxSize)
	if err != nil {
		return "", fmt.Errorf("its url_file %w", err)
	}
	target, err := parseWebhookURL(strings.TrimSpace(yamlfile.Decode(data)))
	if err != nil {
		return "", fmt.Errorf("in its url_file, %w", err)
	}
	return target, nil
}
