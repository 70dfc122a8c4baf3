package config

import (
	"reflect"
	"strings"
	"testing"
)

const okd = "cluster:\n  name: okd\n  base_domain: example.com\n  "

func TestProxyOrMirrorMakesASiteOffline(t *testing.T) {
	for text, want := range map[string]bool{
		"trust_bundle: ca.pem":                                            false,
		"proxy: {http: 'http://p:3128'}":                                  true,
		"proxy: {https: 'https://u:pw@p'}":                                true,
		"mirrors: [{source: a.example/okd, mirrors: 'b.example:5000/c'}]": true,
	} {
		if got := mustLoad(t, okd+text).Cluster.Offline(); got != want {
			t.Errorf("%s: offline is %v", text, got)
		}
	}
}

func TestNoProxyIsAListOrHasCommas(t *testing.T) {
	got := mustLoad(t, okd+`proxy: {http: "http://p", no_proxy: [".Example.com, 10.0.0.0/8", 198.18.0.1]}`).Cluster.Proxy.NoProxy
	if want := []string{".example.com", "10.0.0.0/8", "198.18.0.1"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestRegistryFaults(t *testing.T) {
	for text, want := range map[string]string{
		"proxy: {http: 'https://u:SECRET@p'}":                         "not a proxy's URL",
		"proxy: {https: 'u:SECRET@p:3128'}":                           "not a proxy's URL",
		"proxy: {https: 'http://u:1/SECRET@p'}":                       "not a proxy's URL",
		"proxy: {no_proxy: example.com}":                              "has only no_proxy",
		"proxy: {http: 'http://p', no_proxy: '*.example.com'}":        "not a domain",
		"mirrors: [{source: a.example/okd}]":                          "needs both",
		"mirrors: [{source: a.example/okd, mirrors: 'u:SECRET@b/c'}]": "not a repository",
		`pull_secret: '{"auths":{"a":{"auth":"SECRET"}}}'`:            "name that file",
		`trust_bundle: "-----BEGIN CERTIFICATE-----\nSECRET"`:         "name that file",
	} {
		_, err := load(t, okd+text)
		if err == nil || !strings.HasPrefix(err.Error(), "bootd.yaml:4: ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
