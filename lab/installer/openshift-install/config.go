package main

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"gopkg.in/yaml.v3"
)

const defaultMachineNetwork = "10.0.0.0/16"

var subdomain = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$`)

type installConfig struct {
	APIVersion   string `yaml:"apiVersion"`
	BaseDomain   string `yaml:"baseDomain"`
	Metadata     struct{ Name string }
	ControlPlane pool `yaml:"controlPlane"`
	Compute      []pool
	Networking   struct {
		Type    string    `yaml:"networkType"`
		Machine []network `yaml:"machineNetwork"`
		Cluster []struct {
			CIDR       string
			HostPrefix int `yaml:"hostPrefix"`
		} `yaml:"clusterNetwork"`
		Service []string `yaml:"serviceNetwork"`
	}
	Platform platform
	Proxy    *struct {
		HTTP    string `yaml:"httpProxy"`
		HTTPS   string `yaml:"httpsProxy"`
		NoProxy string `yaml:"noProxy"`
	}
	Mirrors []struct {
		Source  string
		Mirrors []string
	} `yaml:"imageDigestSources"`
	TrustBundle string            `yaml:"additionalTrustBundle"`
	TrustPolicy string            `yaml:"additionalTrustBundlePolicy"`
	InPlace     *bootstrapInPlace `yaml:"bootstrapInPlace"`
	FIPS        bool
	PullSecret  string `yaml:"pullSecret"`
	SSHKey      string `yaml:"sshKey"`
}

type pool struct {
	Name, Architecture, Hyperthreading string
	Replicas                           *int
}

type network struct{ CIDR string }

func (p pool) count() int { return *cmp.Or(p.Replicas, new(3)) }

func (c *installConfig) domain() string {
	return c.Metadata.Name + "." + strings.TrimSuffix(c.BaseDomain, ".")
}

// faults quote the bad value as the real installer does, secret or not.
type faults []string

func (f *faults) unless(ok bool, field string, value any, rule string) {
	if !ok {
		*f = append(*f, fmt.Sprintf("%s: Invalid value: %#v: %s", field, value, rule))
	}
}

func parseConfig(data []byte) (*installConfig, error) {
	c := &installConfig{}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(c); err != nil {
		return nil, fmt.Errorf("failed to unmarshal install-config.yaml: %w", err)
	}
	if len(c.Compute) == 0 {
		c.Compute = []pool{{Name: "worker"}}
	}
	var f faults
	f.unless(c.APIVersion == "v1", "apiVersion", c.APIVersion, "must be v1")
	f.unless(subdomain.MatchString(c.Metadata.Name), "metadata.name", c.Metadata.Name, "must be a lower-case DNS name")
	f.unless(subdomain.MatchString(strings.TrimSuffix(c.BaseDomain, ".")), "baseDomain", c.BaseDomain, "must be a lower-case DNS name")
	c.checkPlatform(&f)
	f.unless(c.ControlPlane.count() > 0, "controlPlane.replicas", c.ControlPlane.count(), "must be positive")
	f.unless(cmp.Or(c.ControlPlane.Name, "master") == "master", "controlPlane.name", c.ControlPlane.Name, "must be master")
	for _, p := range c.Compute {
		f.unless(p.count() >= 0, "compute.replicas", p.count(), "must not be negative")
		f.unless(p.Name == "worker", "compute.name", p.Name, "must be worker")
	}
	_, _, _, _, err := ssh.ParseAuthorizedKey([]byte(c.SSHKey))
	f.unless(c.SSHKey == "" || err == nil, "sshKey", c.SSHKey, "ssh: no key found")
	f.unless(c.TrustBundle == "" || x509.NewCertPool().AppendCertsFromPEM([]byte(c.TrustBundle)), "additionalTrustBundle", c.TrustBundle, "invalid block")
	c.checkNetworks(&f)
	c.checkRegistries(&f)
	if f != nil {
		return nil, fmt.Errorf(`invalid "install-config.yaml" file: [%s]`, strings.Join(f, ", "))
	}
	return c, nil
}

func (c *installConfig) checkNetworks(f *faults) {
	var machines, pods []string
	for _, n := range c.Networking.Machine {
		machines = append(machines, n.CIDR)
	}
	for _, n := range c.Networking.Cluster {
		pods = append(pods, n.CIDR)
	}
	var seen []netip.Prefix
	check := func(field string, cidrs []string, byDefault string) {
		if len(cidrs) == 0 {
			cidrs = []string{byDefault}
		}
		for _, cidr := range cidrs {
			prefix, err := netip.ParsePrefix(cidr)
			f.unless(err == nil && prefix == prefix.Masked(), field, cidr, "invalid network address")
			f.unless(!slices.ContainsFunc(seen, prefix.Overlaps), field, cidr, "must not overlap with another network")
			seen = append(seen, prefix)
		}
	}
	check("networking.machineNetwork", machines, defaultMachineNetwork)
	check("networking.serviceNetwork", c.Networking.Service, "172.30.0.0/16")
	check("networking.clusterNetwork", pods, "10.128.0.0/14")
}

func (c *installConfig) checkRegistries(f *faults) {
	var secret struct {
		Auths map[string]struct{ Auth, CredsStore *string }
	}
	err := json.Unmarshal([]byte(c.PullSecret), &secret)
	f.unless(err == nil && len(secret.Auths) > 0, "pullSecret", c.PullSecret, "auths required")
	for registry, login := range secret.Auths {
		f.unless(login.Auth != nil || login.CredsStore != nil, "pullSecret", c.PullSecret, registry+" requires either auth or credsStore")
	}
	for _, m := range c.Mirrors {
		for _, name := range append([]string{m.Source}, m.Mirrors...) {
			f.unless(name != "" && !strings.Contains(name, "://") && !strings.Contains(name, "@"), "imageDigestSources", name, "must be a repository")
		}
	}
	p := c.Proxy
	if p == nil {
		return
	}
	hasScheme := func(text string, schemes ...string) bool {
		u, err := url.Parse(text)
		return text == "" || err == nil && slices.Contains(schemes, u.Scheme)
	}
	f.unless(p.HTTP+p.HTTPS != "", "proxy", "", "must include httpProxy or httpsProxy")
	f.unless(hasScheme(p.HTTP, "http"), "proxy.httpProxy", p.HTTP, "must be an http URL")
	f.unless(hasScheme(p.HTTPS, "http", "https"), "proxy.httpsProxy", p.HTTPS, "must be an http or https URL")
	if p.NoProxy == "" || p.NoProxy == "*" {
		return
	}
	for name := range strings.SplitSeq(p.NoProxy, ",") {
		_, err := netip.ParsePrefix(name)
		f.unless(err == nil || subdomain.MatchString(strings.Trim(name, ".")), "proxy.noProxy", name, "must be a network or a domain, without spaces or wildcards")
	}
}
