package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// Etcd is the store.etcd section.
type Etcd struct {
	// Endpoints are URLs with a scheme, a host and a port, and nothing else.
	Endpoints []string
	// Prefix ends in a slash.
	Prefix string
	// CA, Cert and Key are absolute paths, or empty.
	CA, Cert, Key string

	// members has the endpoints that are addresses. As a rule the other boxes are among them.
	members []netip.Addr
}

// Failover is the failover section. It is zero for a site with one box.
type Failover struct {
	// Address is the one that keepalived moves, and that machines are told.
	Address netip.Addr
	// MoreAddresses are those of clusters, and move with it.
	MoreAddresses []netip.Addr
}

// On reports whether the site has a group of boxes.
func (f Failover) On() bool { return f.Address.IsValid() }

// Addresses gives all that keepalived moves.
func (f Failover) Addresses() []netip.Addr {
	if !f.On() {
		return nil
	}
	return append([]netip.Addr{f.Address}, f.MoreAddresses...)
}

// Unencrypted gives the endpoints that bootd's keys would reach in the clear, over a network.
func (e *Etcd) Unencrypted() (endpoints []string) {
	for _, endpoint := range e.Endpoints {
		u, _ := url.Parse(endpoint) // The settings have been checked.
		if u.Scheme == "http" && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
			endpoints = append(endpoints, endpoint)
		}
	}
	return endpoints
}

func (c *Config) readEtcd(n *yamlfile.Node, dir string) error {
	e := &Etcd{Prefix: "/bootd/"}
	tls := yamlfile.Keys{
		"ca":   yamlfile.Into(&e.CA, pathFrom(dir)),
		"cert": yamlfile.Into(&e.Cert, pathFrom(dir)),
		"key":  yamlfile.Into(&e.Key, pathFrom(dir)),
	}
	if err := n.Read(yamlfile.Keys{
		"endpoints": yamlfile.Append(&e.Endpoints, parseEndpoint),
		"prefix":    yamlfile.Into(&e.Prefix, parsePrefix),
		"tls":       c.section("store.etcd.tls", tls),
	}.Noting(c.lines, "store.etcd.")); err != nil {
		return err
	}
	isPlain := func(endpoint string) bool { return strings.HasPrefix(endpoint, "http://") }
	switch {
	case len(e.Endpoints) == 0:
		return n.Errorf("has no endpoints: list etcd's members, such as endpoints: [https://198.18.0.2:2379]")
	case (e.Cert == "") != (e.Key == ""):
		return n.Errorf("tls needs both cert and key, or neither")
	case e.CA+e.Cert != "" && slices.ContainsFunc(e.Endpoints, isPlain):
		return n.Errorf("has tls and an endpoint with http://, which would not use it: write https://")
	}
	for _, endpoint := range e.Endpoints {
		_, address, _ := strings.Cut(endpoint, "://")
		if member, err := netip.ParseAddrPort(address); err == nil && member.Addr().Is4() {
			e.members = append(e.members, member.Addr())
		}
	}
	c.Etcd = e
	return nil
}

// parseEndpoint takes one without a scheme to have TLS, as bootd's keys go there.
func parseEndpoint(s string) (string, error) {
	if strings.Contains(s, "@") {
		return "", errors.New("an endpoint takes no user or password: bootd proves itself to etcd with tls.cert and tls.key")
	}
	text := s
	if !strings.Contains(s, "://") {
		text = "https://" + s
	}
	u, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || strings.Contains(u.Host, ",") || u.String() != u.Scheme+"://"+u.Host {
		return "", fmt.Errorf("%s is not an endpoint: make each member an item of the list, such as https://198.18.0.2:2379", yamlfile.Show(s))
	}
	port := cmp.Or(u.Port(), "2379")
	if _, err := parsePort(port); err != nil {
		return "", err
	}
	return u.Scheme + "://" + net.JoinHostPort(u.Hostname(), port), nil
}

var parsePrefixText = yamlfile.Matching(`^[!-~]{1,200}$`, "is not a prefix: use ASCII without spaces, such as /bootd/rack1")

// parsePrefix adds a slash, or /rack1 would have the keys of /rack10.
func parsePrefix(s string) (string, error) {
	prefix, err := parsePrefixText(s)
	return strings.TrimSuffix(prefix, "/") + "/", err
}

func (c *Config) readFailover(n *yamlfile.Node) error {
	if err := n.Read(yamlfile.Keys{
		"address":        yamlfile.Into(&c.Failover.Address, parseAddr),
		"more_addresses": yamlfile.Append(&c.Failover.MoreAddresses, parseAddr),
	}.Noting(c.lines, "failover.")); err != nil {
		return err
	}
	if !c.Failover.On() {
		return n.Errorf("has no address: add the one that machines are told, such as address: 198.18.0.1")
	}
	return nil
}

// floats reports whether keepalived moves an address of the interface.
func (c *Config) floats(p netip.Prefix) bool {
	return slices.Contains(c.Failover.Addresses(), p.Addr())
}

// checkFailover compares the section with the other settings, as far as they are known.
func (c *Config) checkFailover() error {
	f, own := c.Failover, c.Subnets()[0]
	switch {
	case !f.On():
		return nil
	case c.Etcd == nil:
		return c.errorf("failover.address", "boxes share their state through etcd: add store.etcd, or remove failover")
	case own.CIDR.IsValid() && !own.IsHost(f.Address):
		return c.errorf("failover.address", "%s is not a host address in %s: choose an unused one on the machines' network", f.Address, own.CIDR)
	case f.Address == c.Network.Gateway:
		return c.errorf("failover.address", "%s is the gateway: choose an unused address", f.Address)
	case own.Range.Contains(c.Box):
		return c.errorf("dhcp.range", "it has this box's own address %s, which another box would lease out: give each box an address outside the range", c.Box)
	}
	for i, address := range f.MoreAddresses {
		k := c.ClusterAt(address)
		if slices.Contains(f.Addresses()[:i+1], address) {
			return c.errorf("failover.more_addresses", "%s is listed twice: remove it here", address)
		}
		if k == nil || k.BareMetal {
			return c.errorf("failover.more_addresses", "%s is no api_address or ingress_address that bootd balances: remove it", address)
		}
	}
	return nil
}

// checkFloating refuses a cluster's address that would stay behind on this box.
func (c *Config) checkFloating(k *Cluster, fixed []netip.Prefix) error {
	for _, p := range fixed {
		if c.Failover.On() && !k.BareMetal && (p.Addr() == k.APIAddress || p.Addr() == k.IngressAddress) {
			return c.errorf("failover.address", "the cluster %s has %s, which is fixed on this box and would not move: "+
				"take it off the interface, and add it to failover.more_addresses", k.Name, p.Addr())
		}
	}
	return nil
}

// Shared gives what each key says, down to those of a section, without the keys in
// which the boxes of a group may differ.
func (c *Config) Shared() map[string]string {
	values := c.written()
	perBox := []string{"interface", "admin", "store", "discovery.kernel", "discovery.modules"}
	for key := range values {
		section, _, _ := strings.Cut(key, ".")
		if slices.Contains(perBox, section) || slices.Contains(perBox, key) {
			delete(values, key)
		}
	}
	return values
}
