package config

import (
	"maps"
	"reflect"
	"slices"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// Empty reports whether the file was missing, or set nothing.
func (c *Config) Empty() bool { return len(c.lines) == 0 }

// Text gives the file that the settings were read from.
func (c *Config) Text() string { return c.text }

// Equal reports whether two values have the same settings, on whichever lines.
func (c Config) Equal(other Config) bool {
	c.lines, other.lines = nil, nil
	c.text, other.text = "", ""
	return reflect.DeepEqual(c, other)
}

// Differences gives the keys, down to those of a section, that two files write otherwise.
func (c *Config) Differences(other *Config) (keys []string) {
	ours, theirs := c.written(), other.written()
	all := maps.Clone(ours)
	maps.Copy(all, theirs)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if ours[key] != theirs[key] {
			keys = append(keys, key)
		}
	}
	return keys
}

func (c *Config) written() map[string]string {
	values := map[string]string{}
	root, _ := yamlfile.Parse(FileName, []byte(c.text)) // The settings were read from it.
	for _, top := range root.Entries() {
		for _, entry := range top.Entries() {
			values[top.Name()+"."+entry.Name()] = entry.Inline()
		}
		if !top.IsMapping() && !top.IsBlank() {
			values[top.Name()] = top.Inline()
		}
	}
	return values
}

// Apply gives the settings of a running bootd after an edit, and the keys that
// keep their running values until a restart. Neither value may be resolved.
//
// Those keys are the ones with which a slip would do harm at once: DHCP on the
// wrong network, dead URLs in the installs that are under way, an open
// dashboard, another store, or a cluster without its DNS and its balancer.
func (c *Config) Apply(edited Config) (next Config, restartDue []string) {
	differs := func(key string, changed bool) bool {
		if changed {
			restartDue = append(restartDue, key)
		}
		return changed
	}
	next = edited
	if differs("interface", edited.Interface != c.Interface) {
		// These describe the network of the other interface.
		next.Interface, next.Network, next.DHCP = c.Interface, c.Network, c.DHCP
		next.setClusters(c.Clusters())
	}
	if differs("dhcp.mode", edited.DHCP.Mode != c.DHCP.Mode) {
		next.DHCP = c.DHCP
	}
	if key := c.missingFrom(edited); differs(key, key != "") {
		next.setClusters(c.Clusters())
	}
	differs("http.port", edited.HTTPPort != c.HTTPPort)
	differs("admin.listen", edited.Admin != c.Admin)
	differs("admin.names", !slices.Equal(edited.AdminNames, c.AdminNames))
	differs("admin.token_file", edited.AdminTokenFile != c.AdminTokenFile)
	differs("admin.tls", edited.AdminTLS != c.AdminTLS)
	differs("store", !reflect.DeepEqual(edited.Etcd, c.Etcd))
	if differs("failover.address", edited.Failover.Address != c.Failover.Address) {
		next.Failover = c.Failover
	}
	next.HTTPPort, next.Etcd = c.HTTPPort, c.Etcd
	next.Admin, next.AdminNames, next.AdminTokenFile, next.AdminTLS = c.Admin, c.AdminNames, c.AdminTokenFile, c.AdminTLS
	return next, restartDue
}
