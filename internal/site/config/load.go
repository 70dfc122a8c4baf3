package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

// FileName is the settings file in a site directory.
const FileName = "bootd.yaml"

// Load reads a site's settings. Without a file they are the defaults.
// Interface may be empty, since the command line can supply it.
func Load(dir string) (*Config, error) {
	data, err := read(dir)
	if err != nil {
		return nil, err
	}
	return Parse(dir, data)
}

// Parse reads settings from a text, as if that were the bootd.yaml of a site.
func Parse(dir string, data []byte) (*Config, error) {
	root, err := yamlfile.Parse(FileName, data)
	if err != nil {
		return nil, err
	}
	c := &Config{
		DHCP:      DHCP{Mode: ModeProxy, LeaseTime: 12 * time.Hour},
		HTTPPort:  8080,
		Admin:     DefaultAdmin,
		Discovery: Discovery{Image: ImageAuto},
		lines:     map[string]int{},
		text:      string(data),
	}
	if err := root.Read(c.keys(dir).Noting(c.lines, "")); err != nil {
		return nil, err
	}
	if err := cmp.Or(c.checkSection(dir), c.check()); err != nil {
		return nil, err
	}
	return c, nil
}

func read(dir string) ([]byte, error) {
	path := filepath.Join(dir, FileName)
	data, err := yamlfile.ReadFile(path, yamlfile.MaxSize)
	if err == nil {
		return data, nil
	}
	// A link that leads nowhere is not a wish for the defaults.
	if _, missing := os.Lstat(path); !errors.Is(missing, fs.ErrNotExist) {
		return nil, &yamlfile.Error{File: FileName, Message: err.Error()}
	}
	if _, err := os.Stat(filepath.Join(dir, "bootd.yml")); err == nil {
		return nil, &yamlfile.Error{File: "bootd.yml", Message: "is not read under this name: rename it to " + FileName}
	}
	return nil, nil
}

func (c *Config) keys(dir string) yamlfile.Keys {
	return yamlfile.Keys{
		"interface": yamlfile.Into(&c.Interface, parseInterface),
		"network": c.section("network", yamlfile.Keys{
			"cidr":       yamlfile.Into(&c.Network.CIDR, parseCIDR),
			"gateway":    yamlfile.Into(&c.Network.Gateway, parseAddr),
			"dns":        yamlfile.Append(&c.Network.DNS, parseAddr),
			"forwarders": yamlfile.Append(&c.Network.Forwarders, parseAddr),
			"ntp":        yamlfile.Append(&c.Network.NTP, parseAddr),
			"vlan":       yamlfile.Into(&c.Network.VLAN, parseVLAN),
		}),
		"dhcp": c.section("dhcp", yamlfile.Keys{
			"mode":       yamlfile.Into(&c.DHCP.Mode, parseMode),
			"range":      yamlfile.Into(&c.DHCP.Range, parseRange),
			"lease_time": yamlfile.Into(&c.DHCP.LeaseTime, parseLeaseTime),
			"subnets":    c.readSubnets,
		}),
		"http":        c.section("http", yamlfile.Keys{"port": yamlfile.Into(&c.HTTPPort, parsePort)}),
		"tftp":        c.section("tftp", yamlfile.Keys{"max_block_size": yamlfile.Into(&c.TFTPBlockSize, parseBlockSize)}),
		"secure_boot": yamlfile.Into(&c.SecureBoot, yamlfile.Bool),
		"loader":      yamlfile.Append(&c.Loaders, boot.ParseLoaderName),
		"kernel_args": yamlfile.KernelArgs(&c.KernelArgs),
		"admin":       c.section("admin", c.adminKeys(dir)),
		"discovery": c.section("discovery", yamlfile.Keys{
			"image":   yamlfile.Into(&c.Discovery.Image, yamlfile.Choice(ImageAuto, ImageKickstart, ImageBuiltin)),
			"unknown": yamlfile.Into(&c.Discovery.IgnoreUnknown, either("discover", "ignore")),
			"kernel":  yamlfile.Into(&c.Discovery.Kernel, pathFrom(dir)),
			"modules": yamlfile.Into(&c.Discovery.Modules, pathFrom(dir)),
		}),
		"ssh_authorized_keys": yamlfile.Append(&c.SSHKeys, parseSSHKey),
		"install": c.section("install", yamlfile.Keys{
			"checks": yamlfile.Into(&c.Install.WarnOnly, either("enforce", "warn")),
			"reboot": yamlfile.Into(&c.Install.ManualReboot, either("auto", "manual")),
			"build":  yamlfile.Into(&c.Install.Build, parseBuild),
		}),
		"store":    c.section("store", yamlfile.Keys{"etcd": func(n *yamlfile.Node) error { return c.readEtcd(n, dir) }}),
		"failover": c.readFailover,
		"notify":   func(n *yamlfile.Node) error { return c.readNotify(n, dir) },
		"cluster":  func(n *yamlfile.Node) error { return c.readCluster(n, dir, "") },
		"clusters": func(n *yamlfile.Node) error { return c.readClusters(n, dir) },
	}
}

// section keeps the lines of its settings, for the checks that compare them with others.
func (c *Config) section(name string, keys yamlfile.Keys) func(*yamlfile.Node) error {
	return func(n *yamlfile.Node) error { return n.Read(keys.Noting(c.lines, name+".")) }
}

func (c *Config) readSubnets(list *yamlfile.Node) error {
	for i, n := range list.Items() {
		var s Subnet
		if err := n.Read(yamlfile.Keys{
			"cidr":    yamlfile.Into(&s.CIDR, parseCIDR),
			"range":   yamlfile.Into(&s.Range, parseRange),
			"gateway": yamlfile.Into(&s.Gateway, parseAddr),
		}.Noting(c.lines, subnetPrefix(i))); err != nil {
			return err
		}
		if !s.CIDR.IsValid() {
			return n.Errorf("a subnet has no cidr: add one, such as cidr: 198.51.100.0/24")
		}
		c.DHCP.Subnets = append(c.DHCP.Subnets, s)
	}
	return nil
}

func (c *Config) readCluster(n *yamlfile.Node, dir, item string) error {
	k := &Cluster{item: item, ControlPlanes: 3}
	if err := n.Read(yamlfile.Keys{
		"name":            yamlfile.Into(&k.Name, parseDomain),
		"base_domain":     yamlfile.Into(&k.BaseDomain, parseDomain),
		"release":         yamlfile.Into(&k.Release, parseRelease),
		"platform":        yamlfile.Into(&k.BareMetal, either("none", "baremetal")),
		"api_address":     yamlfile.Into(&k.APIAddress, parseAddr),
		"ingress_address": yamlfile.Into(&k.IngressAddress, parseAddr),
		"control_planes":  yamlfile.Into(&k.ControlPlanes, parseControlPlanes),
		"approve_csrs":    yamlfile.Into(&k.ManualCSRs, parseOff),
		"apps_domain":     yamlfile.Into(&k.AppsDomain, parseDomain),
		"pull_secret":     yamlfile.Into(&k.PullSecret, pathFrom(dir)),
		"trust_bundle":    yamlfile.Into(&k.TrustBundle, pathFrom(dir)),
		"installer":       yamlfile.Into(&k.Installer, pathFrom(dir)),
		"proxy":           k.Proxy.read,
		"mirrors":         k.readMirrors,
	}.Noting(c.lines, k.Setting(""))); err != nil {
		return err
	}
	if k.Name == "" || k.BaseDomain == "" {
		return n.Errorf("needs both name and base_domain: add them, such as name: okd and base_domain: example.com")
	}
	c.lines[k.Setting("")] = n.Line()
	c.addCluster(k)
	return nil
}

func subnetPrefix(i int) string { return fmt.Sprintf("dhcp.subnets[%d].", i) }

// Line gives the line of a setting such as cluster.pull_secret, or 0.
func (c *Config) Line(key string) int { return c.lines[key] }
