package config

import (
	"slices"
	"strings"
	"testing"
)

func TestNotify(t *testing.T) {
	c, err := Parse("/site", []byte("notify:\n  - url: https://a.example/hush?k=v\n  - url_file: secrets/b\n"))
	if err != nil || !slices.Equal(c.Notify, []Webhook{{URL: "https://a.example/hush?k=v"}, {File: "/site/secrets/b"}}) {
		t.Fatalf("got %+v, %v", c, err)
	}
	for text, want := range map[string]string{
		"[{url: a.example/hush}]":                        "starts with https://",
		"[{url: 'ftp://a.example/hush'}]":                "starts with https://",
		"[{url: 'https://a.example/hush%zz'}]":           "starts with https://",
		"[{url_file: 'https://a.example/hush'}]":         "put it in a file",
		"[{url: 'https://a.example/hush', url_file: b}]": "either url or url_file",
		"[{}]":                                            "either url or url_file",
		"[{uri: 'https://a.example/hush'}]":               "unknown key",
		"[{https://a.example/hush}]":                      "url: URL",
		"\n  - https://a.example/hush: yes":               "url: URL",
		"https://a.example/hush":                          "expected keys",
		"\n  - url: \"https://a.example/hush\n  - url: b": "bootd.yaml",
	} {
		_, err := Parse("/site", []byte("notify: "+text+"\n"))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
