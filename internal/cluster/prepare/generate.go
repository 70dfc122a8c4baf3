package prepare

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/ipam/probe"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

const (
	// fakeSecret satisfies the installer. OKD's images need no login.
	fakeSecret = `{"auths":{"fake":{"auth":"aWQ6cGFzcwo="}}}`
	// maxFile is far above any object that a cluster stores.
	maxFile = 16 << 20
)

// generate makes an install-config.yaml from the settings and the profiles.
func (j Job) generate(sshKey string) (c installConfig, err error) {
	cfg := *j.Config
	if !cfg.Network.CIDR.IsValid() {
		if err := resolve(&cfg); err != nil {
			return c, err
		}
	}
	snap := site.Load(j.Dir, &cfg)
	workers := countWorkers(snap)
	cluster := cfg.Cluster
	c.APIVersion, c.Metadata.Name, c.BaseDomain = "v1", cluster.Name, cluster.BaseDomain
	c.ControlPlane = pool{Name: "master", Replicas: &cluster.ControlPlanes}
	// From the count the installer decides whether the control plane runs workloads, and how many routers run.
	c.Compute = []pool{{Name: "worker", Replicas: &workers}}
	if j.singleNode {
		c.makeSingleNode()
	}
	c.Platform = platformOf(cluster, snap.Profiles)
	c.Networking.MachineNetwork = machineNetworks(snap)
	c.Proxy = proxyOf(cluster)
	for _, m := range cluster.Mirrors {
		c.Mirrors = append(c.Mirrors, mirror(m))
	}
	c.SSHKey = sshKey
	if c.PullSecret, err = readPullSecret(cluster.PullSecret); err != nil {
		return c, fmt.Errorf("cluster.pull_secret: %s: %w", yamlfile.Printable(cluster.PullSecret, 200), err)
	}
	if c.TrustBundle, err = readTrustBundle(cluster.TrustBundle); err != nil {
		return c, fmt.Errorf("cluster.trust_bundle: %s: %w", yamlfile.Printable(cluster.TrustBundle, 200), err)
	}
	c.text, err = yaml.Marshal(c)
	return c, err
}

func resolve(cfg *config.Config) error {
	const cure = "set network.cidr in bootd.yaml, or set interface to the one on the nodes' network"
	if cfg.Interface == "" {
		return errors.New("the nodes' network is not known: " + cure)
	}
	link, err := probe.FindLink(cfg.Interface)
	if err != nil {
		return fmt.Errorf("%w; or set network.cidr", err)
	}
	return cfg.Resolve(link.Addresses)
}

func countWorkers(snap *site.Snapshot) (workers int) {
	later := 0
	for _, p := range snap.Profiles {
		if p.Role == boot.RoleWorker {
			workers++
		}
		if p.Then == boot.RoleWorker {
			later++
		}
	}
	// A count of one gives one router for good (pkg/asset/manifests/topologies.go of
	// openshift/installer), so a reused bootstrap host counts only beside another worker.
	if workers > 0 {
		workers += later
	}
	return workers
}

func proxyOf(cluster *config.Cluster) proxy {
	p := proxy{HTTP: cluster.Proxy.HTTP, HTTPS: cluster.Proxy.HTTPS}
	switch {
	case p == proxy{}:
	case slices.Contains(cluster.Proxy.NoProxy, "*"):
		p.NoProxy = "*"
	default:
		// The installer exempts the networks and api-int, but not the routes
		// that operators probe, which an outside proxy cannot resolve.
		direct := append(slices.Clone(cluster.Proxy.NoProxy), "."+cluster.Domain())
		if cluster.AppsDomain != "" {
			direct = append(direct, "."+cluster.AppsDomain)
		}
		slices.Sort(direct)
		p.NoProxy = strings.Join(slices.Compact(direct), ",")
	}
	return p
}

func readPullSecret(path string) (string, error) {
	if path == "" {
		return fakeSecret, nil
	}
	data, err := yamlfile.ReadFile(path, maxFile)
	if err != nil {
		return "", err
	}
	var secret bytes.Buffer
	if json.Compact(&secret, []byte(yamlfile.Decode(data))) != nil {
		return "", errors.New("it is not whole JSON: name a file such as `podman login --authfile` writes")
	}
	return secret.String(), nil
}

func readTrustBundle(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	data, err := yamlfile.ReadFile(path, maxFile)
	if err != nil {
		return "", err
	}
	text := yamlfile.Decode(data)
	if strings.Contains(text, "PRIVATE KEY") {
		return "", errors.New("it holds a private key, which every node would get: leave only the certificates")
	}
	if !x509.NewCertPool().AppendCertsFromPEM([]byte(text)) {
		return "", errors.New("it holds no certificate: name a PEM file, with lines such as -----BEGIN CERTIFICATE-----")
	}
	return text, nil
}
