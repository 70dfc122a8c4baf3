package config

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

const (
	// SectionDir has the files of the cluster under `cluster:`, or of one that the settings do not name.
	SectionDir = "cluster"
	// ListDir has a directory for each cluster under `clusters:`.
	ListDir = "clusters"
)

// Listed is true for a cluster under `clusters:`. c may be nil, here and in the
// three methods that follow.
func (c *Cluster) Listed() bool { return c != nil && c.item != "" }

// Dir is where the installer's files are, from the site directory.
func (c *Cluster) Dir() string {
	if c.Listed() {
		return ListDir + "/" + c.Name
	}
	return SectionDir
}

// Within gives the cluster's own part of a directory of the site, such as manifests.
func (c *Cluster) Within(dir string) string {
	if c.Listed() {
		return dir + "/" + c.Name
	}
	return dir
}

// Setting gives the path of one of the cluster's keys in bootd.yaml.
func (c *Cluster) Setting(key string) string {
	if c.Listed() {
		return c.item + "." + key
	}
	return "cluster." + key
}

// Clusters gives every cluster of the site, the one under `cluster:` first.
func (c *Config) Clusters() []*Cluster {
	if c.clusters == nil && c.Cluster != nil {
		return []*Cluster{c.Cluster}
	}
	return c.clusters
}

// Several is true for a site with more than one cluster.
func (c *Config) Several() bool { return len(c.clusters) > 1 }

// ClusterName is the name of Cluster, or "".
func (c *Config) ClusterName() string {
	if c.Cluster == nil {
		return ""
	}
	return c.Cluster.Name
}

// ClusterNames gives the name of each cluster.
func (c *Config) ClusterNames() (names []string) {
	for _, k := range c.Clusters() {
		names = append(names, k.Name)
	}
	return names
}

// Of gives the settings as one of the site's clusters sees them: with k as their Cluster.
func (c *Config) Of(k *Cluster) *Config {
	if !c.Several() {
		return c
	}
	view := *c
	view.Cluster, view.view = k, true
	if k.Listed() {
		view.Install.Build = ""
	}
	view.Network.DNS = c.dnsOf(k)
	return &view
}

// Command gives a `bootd cluster` command for Cluster, in backticks.
func (c *Config) Command(words string) string {
	if c.Several() {
		words += " --cluster " + c.Cluster.Name
	}
	return "`bootd cluster " + words + "`"
}

// IsView is true for the settings of one cluster among several.
func (c *Config) IsView() bool { return c.view }

// Find gives the cluster that a profile means by a name. With no name that is
// the one under `cluster:`, or the only one. It is nil for a site without any.
func (c *Config) Find(name string) (*Cluster, error) {
	all := c.Clusters()
	for _, k := range all {
		if strings.EqualFold(k.Name, name) || name == "" && (len(all) == 1 || !k.Listed()) {
			return k, nil
		}
	}
	names := strings.Join(c.ClusterNames(), ", ")
	switch {
	case name == "" && all == nil:
		return nil, nil
	case name == "":
		return nil, fmt.Errorf("the site has several clusters: name one of %s", names)
	case all == nil:
		return nil, fmt.Errorf("%s has no cluster, so none is named %s: add it there, or leave the name out", FileName, yamlfile.Show(name))
	}
	return nil, fmt.Errorf("%s has no cluster %s: add it there under `clusters:`, or name one of %s", FileName, yamlfile.Show(name), names)
}

// ClusterAt gives the cluster that has an address for its API or its routes, or nil.
func (c *Config) ClusterAt(address netip.Addr) *Cluster {
	for _, k := range c.Clusters() {
		if k.APIAddress == address || k.IngressAddress == address {
			return k
		}
	}
	return nil
}

// Choose gives the settings of the cluster that a command is for. Among several
// it must be named, as the command may be a reset.
func (c *Config) Choose(name string) (*Config, error) {
	if name == "" && c.Several() {
		return nil, fmt.Errorf("the site has several clusters (%s): name one with --cluster, or in the API with ?cluster=", strings.Join(c.ClusterNames(), ", "))
	}
	k, err := c.Find(name)
	if err != nil {
		return nil, err
	}
	return c.Of(k), nil
}

func (c *Config) readClusters(list *yamlfile.Node, dir string) error {
	for i, n := range list.Items() {
		if err := c.readCluster(n, dir, fmt.Sprintf("clusters[%d]", i)); err != nil {
			return err
		}
	}
	return nil
}

// addCluster keeps the one under `cluster:` first, wherever it is in the file.
func (c *Config) addCluster(k *Cluster) {
	if k.Listed() {
		c.setClusters(append(c.Clusters(), k))
	} else {
		c.setClusters(slices.Insert(c.Clusters(), 0, k))
	}
}

// setClusters leaves a view with the cluster that it is of.
func (c *Config) setClusters(all []*Cluster) {
	chosen := 0
	if c.view {
		chosen = slices.Index(c.clusters, c.Cluster)
	}
	c.Cluster, c.clusters = nil, nil
	if len(all) > 0 {
		c.Cluster = all[chosen]
	}
	if len(all) > 1 {
		c.clusters = all
	}
}

// checkSection refuses a site that has only `clusters:`, and what belongs to `cluster:`.
// To pass over cluster/ would take a running cluster's balancer and names away.
func (c *Config) checkSection(dir string) error {
	if !c.Cluster.Listed() {
		return nil
	}
	if _, err := os.Stat(filepath.Join(dir, SectionDir, "metadata.json")); err == nil {
		return c.errorf("clusters", "cluster/ has the files of a cluster, and only `cluster:` reads them: keep that cluster under `cluster:` and list only the others here, "+
			"or stop bootd and move cluster/ to clusters/NAME")
	}
	if c.Install.Build != "" {
		return c.errorf("install.build", "is not for the clusters under `clusters:`, as each has its own release: remove it, and write the build in clusters/NAME/build")
	}
	return nil
}

// checkClusters refuses what two clusters cannot share.
func (c *Config) checkClusters() error {
	for i, k := range c.clusters {
		if err := c.checkOutsideRanges(k); err != nil {
			return err
		}
		for _, other := range c.clusters[:i] {
			switch {
			case k.Name == other.Name || k.Domain() == other.Domain():
				return c.errorf(k.Setting("name"), "there is a cluster %s already: give each its own name", other.Domain())
			case k.AppsDomain != "" && k.AppsDomain == other.AppsDomain:
				return c.errorf(k.Setting("apps_domain"), "%s is that of the cluster %s: give each its own", k.AppsDomain, other.Name)
			}
			if err := c.checkApart(k, other); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkOutsideRanges keeps a cluster that is added from taking the lease of another's node.
func (c *Config) checkOutsideRanges(k *Cluster) error {
	for _, s := range c.Subnets() {
		if k.Listed() && (s.Range.Contains(k.APIAddress) || s.Range.Contains(k.IngressAddress)) {
			return c.errorf(k.Setting("api_address"), "this or ingress_address is in the DHCP range %s, where a node may have it: choose addresses outside the range", s.Range)
		}
	}
	return nil
}

// checkApart also holds before Resolve, when two addresses that are left out are both zero.
func (c *Config) checkApart(k, other *Cluster) error {
	for _, own := range []struct {
		key     string
		address netip.Addr
	}{{"api_address", k.APIAddress}, {"ingress_address", k.IngressAddress}} {
		if own.address != other.APIAddress && own.address != other.IngressAddress {
			continue
		}
		shared := "is left out, and so is bootd's own address, which"
		if own.address.IsValid() {
			shared = own.address.String()
		}
		cure := "for bootd to balance it, add that with `ip address add ADDRESS/32 dev " + cmp.Or(c.Interface, "INTERFACE") + "`"
		if k.ControlPlanes == 1 {
			cure = "a single node only reserves it, so it must not be the node's own; with a bootstrap host, and " + cure
		}
		return c.errorf(k.Setting(own.key), "%s is the cluster %s's too, and a port can lead to only one cluster: give %s an unused address; %s", shared, other.Name, k.Name, cure)
	}
	return nil
}

// missingFrom gives the key of a running cluster that an edit has removed, or "".
func (c *Config) missingFrom(edited Config) string {
	for _, k := range c.Clusters() {
		switch {
		case slices.ContainsFunc(edited.Clusters(), func(other *Cluster) bool { return other.Dir() == k.Dir() }):
		case k.Listed():
			return "clusters"
		default:
			return "cluster"
		}
	}
	return ""
}

// ShortName gives a hostname without the domain of any of the site's clusters. It
// has one owner in the whole site, so that it names one host to every command and
// stays a machine's when that moves to another cluster.
func (c *Config) ShortName(hostname string) string {
	label, domain, _ := strings.Cut(hostname, ".")
	if slices.ContainsFunc(c.Clusters(), func(k *Cluster) bool { return k.Domain() == domain }) {
		return label
	}
	return hostname
}

// Spellings gives every hostname that has the same short name, hostname first.
func (c *Config) Spellings(hostname string) []string {
	short := c.ShortName(hostname)
	spellings := []string{hostname, short}
	for _, k := range c.Clusters() {
		spellings = append(spellings, k.Qualify(short))
	}
	return spellings
}
