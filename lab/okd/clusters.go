package okd

import (
	"context"
	"errors"
	"net/netip"
)

// AddCluster gives the machines of another cluster on the rack's network. A fault
// that one of them finds ends the rack's context too. The caller must close it.
func (r *Rack) AddCluster() (*Cluster, error) {
	c, err := newCluster(r.ctx, r.Lab, r.Network)
	if err != nil {
		return nil, err
	}
	r.added++
	c.count = r.added * 32 // Its MACs and serials are its own.
	context.AfterFunc(c.ctx, func() {
		if found, ok := errors.AsType[fault](context.Cause(c.ctx)); ok {
			r.stop(found)
		}
	})
	return c, nil
}

// AddAddress gives bootd's interface another address, as an operator does for a cluster.
func (r *Rack) AddAddress(address netip.Addr) error {
	_, err := r.box.Run(r.ctx, "ip", "address", "add", address.String()+"/32", "dev", "eth0")
	return err
}

// KillAPI ends the cluster's API server and etcd for good.
func (c *Cluster) KillAPI() {
	c.api().killed.Store(true)
	c.api().server.Close()
}

// Reinstall tells the simulation which cluster the machine's next install is of. It
// gets that cluster's config, and trusts its API, only through bootd all the same.
func (m *Machine) Reinstall(c *Cluster) { m.next.Store(c) }

// followDisk is called between two boots, of which the first has written the disk.
func (m *Machine) followDisk() {
	if c := m.next.Swap(nil); c != nil {
		m.cluster = c
	}
}
