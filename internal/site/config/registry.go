package config

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

var repositoryName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]*(:\d+)?(/[a-z0-9]+([._-]+[a-z0-9]+)*)*$`)

// Proxy is how nodes reach the outside. Its URLs may hold passwords.
type Proxy struct {
	HTTP, HTTPS string
	NoProxy     []string
}

// Mirror names the registries that hold copies of a repository's images.
type Mirror struct {
	Source  string
	Mirrors []string
}

// Offline reports whether nodes get images through a proxy or from a mirror,
// and so need no route to the internet.
func (c *Cluster) Offline() bool {
	return c.Proxy.HTTP != "" || c.Proxy.HTTPS != "" || len(c.Mirrors) > 0
}

func (p *Proxy) read(n *yamlfile.Node) error {
	var lists [][]string
	if err := n.Read(yamlfile.Keys{
		"http":     yamlfile.Into(&p.HTTP, proxyURL("http")),
		"https":    yamlfile.Into(&p.HTTPS, proxyURL("http", "https")),
		"no_proxy": yamlfile.Append(&lists, parseNoProxy),
	}); err != nil {
		return err
	}
	if p.NoProxy = slices.Concat(lists...); p.NoProxy != nil && p.HTTP == "" && p.HTTPS == "" {
		return n.Errorf("has only no_proxy: add http or https, such as https: http://proxy.example.com:3128")
	}
	return nil
}

// proxyURL never quotes its input, which may hold a password.
func proxyURL(schemes ...string) func(string) (string, error) {
	return func(s string) (string, error) {
		u, err := url.Parse(s)
		if err != nil || !slices.Contains(schemes, u.Scheme) || u.Hostname() == "" || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
			return "", fmt.Errorf("this is not a proxy's URL: write %s://[USER:PASSWORD@]HOST:PORT, and percent-encode a password's punctuation",
				strings.Join(schemes, ":// or "))
		}
		return s, nil
	}
}

// parseNoProxy also takes the commas of the environment variable.
func parseNoProxy(s string) ([]string, error) {
	names := strings.Fields(strings.ToLower(strings.ReplaceAll(s, ",", " ")))
	for _, name := range names {
		_, notNetwork := netip.ParsePrefix(name)
		if _, notDomain := parseDomain(strings.TrimPrefix(name, ".")); notNetwork != nil && notDomain != nil && name != "*" {
			return nil, fmt.Errorf("%s is not a domain, an address or a network: write one such as .example.com or 198.18.0.0/24", yamlfile.Show(name))
		}
	}
	return names, nil
}

func (c *Cluster) readMirrors(list *yamlfile.Node) error {
	for _, n := range list.Items() {
		var m Mirror
		if err := n.Read(yamlfile.Keys{
			"source":  yamlfile.Into(&m.Source, parseRepository),
			"mirrors": yamlfile.Append(&m.Mirrors, parseRepository),
		}); err != nil {
			return err
		}
		if m.Source == "" || len(m.Mirrors) == 0 {
			return n.Errorf("a mirror needs both source and mirrors: copy them from the imageDigestSources that the mirroring tool printed")
		}
		c.Mirrors = append(c.Mirrors, m)
	}
	return nil
}

// parseRepository does not quote its input, in which a login may have been typed.
func parseRepository(s string) (string, error) {
	if !repositoryName.MatchString(s) {
		return "", errors.New("this is not a repository: write HOST[:PORT]/PATH with no scheme, login, tag or digest, such as registry.example.com:5000/okd")
	}
	return s, nil
}
