package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster/kube"
	"github.com/bootd/bootd/internal/condition"
)

const (
	dialTimeout    = 2 * time.Second
	copyKubeconfig = "copy it again from openshift-install's directory"
)

// newClient makes no request. Its errors are worded for the operator.
func (c *controller) newClient(kubeconfig []byte) (*kube.Client, error) {
	dir := c.config.Cluster.Dir()
	file := dir + "/auth/kubeconfig"
	if kubeconfig == nil {
		return nil, fmt.Errorf("%s is missing: run %s, or `openshift-install create ignition-configs --dir %s` in the site directory", file, c.config.Command("prepare"), dir)
	}
	dial, directHost := c.dialWithFallback, ""
	if c.config.Cluster != nil {
		dial, directHost = c.dialAPIAddress, c.apiName()
	}
	client, err := kube.New(kubeconfig, dial, directHost)
	if errors.Is(err, kube.ErrKubeconfig) {
		return nil, condition.New(NextKubeconfig, fmt.Sprintf("%s is %v", file, err), copyKubeconfig)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return client, nil
}

func (c *controller) apiName() string { return "api." + c.config.Cluster.Domain() }

// dialAPIAddress takes the API's address from the settings, and resolves any other name.
func (c *controller) dialAPIAddress(ctx context.Context, network, address string) (net.Conn, error) {
	name, _, _ := net.SplitHostPort(address)
	if strings.EqualFold(name, c.apiName()) {
		address = withIP(address, c.orSingleNode(c.config.Cluster.APIAddress))
	}
	return orDefault(c.dial)(ctx, network, address)
}

// dialWithFallback tries the hosts that may run an API server, if this box
// cannot resolve the cluster's names.
func (c *controller) dialWithFallback(ctx context.Context, network, address string) (net.Conn, error) {
	dial := orDefault(c.dial)
	conn, err := dial(ctx, network, address)
	if _, unresolved := errors.AsType[*net.DNSError](err); !unresolved {
		return conn, err
	}
	for _, v := range members(c.Fleet.HostsWithRoles()) {
		if v.Role == boot.RoleWorker || !v.State.Installed() || !v.Address.IsValid() {
			continue
		}
		conn, err := dial(ctx, network, withIP(address, v.Address))
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

// dialIngress takes the routers' address from the settings, and without any
// resolves the route's name.
func (c *controller) dialIngress(ctx context.Context, network, address string) (net.Conn, error) {
	if c.config.Cluster != nil {
		address = withIP(address, c.orSingleNode(c.config.Cluster.IngressAddress))
	}
	return orDefault(c.dial)(ctx, network, address)
}

// withIP replaces the host in host:port.
func withIP(address string, ip netip.Addr) string {
	_, port, _ := net.SplitHostPort(address)
	return net.JoinHostPort(ip.String(), port)
}

// orDefault returns the system's dialer in place of nil.
func orDefault(dial kube.DialFunc) kube.DialFunc {
	if dial == nil {
		return (&net.Dialer{Timeout: dialTimeout}).DialContext
	}
	return dial
}
