package etcd

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	announceEvery = time.Second
	// presence is how many seconds a box stays listed after it last announced itself.
	presence = 5
)

// Name tells a box from the others.
type Name struct {
	// Address is the box's own, and is its identity.
	Address  netip.Addr `json:"address"`
	Hostname string     `json:"hostname"`
}

func (n Name) String() string { return fmt.Sprintf("%s (%s)", n.Hostname, n.Address) }

// Box is what a running bootd says of itself.
type Box struct {
	Name
	Version string `json:"version"`
	// Serves is the address that it tells machines, and HoldsAddress whether it has that now.
	Serves       netip.Addr `json:"serves"`
	HoldsAddress bool       `json:"holds_address"`
	// FilesDiffer is true while its files are not those of the last active box.
	FilesDiffer bool `json:"files_differ"`
}

func (b *Backend) boxKey() string { return b.log.key("boxes/" + b.opts.Self().Address.String()) }

// announce lists this box under a new lease, and reads the others, if that is due.
func (b *Backend) announce() error {
	if time.Since(b.announcedAt) < announceEvery {
		return nil
	}
	self, _ := json.Marshal(b.opts.Self()) // Any box encodes.
	err := b.log.call(func(ctx context.Context, m *member) error {
		lease, err := pb.NewLeaseClient(m.conn).LeaseGrant(ctx, &pb.LeaseGrantRequest{TTL: presence})
		if err != nil {
			return err
		}
		_, err = m.Put(ctx, b.boxKey(), string(self), clientv3.WithLease(clientv3.LeaseID(lease.ID)))
		return err
	})
	if err != nil {
		return err
	}
	boxes, err := b.log.boxes()
	if err != nil {
		return err
	}
	b.boxes, b.announcedAt = boxes, time.Now()
	return nil
}

func (b *Backend) leave() error {
	return b.log.call(func(ctx context.Context, m *member) error {
		_, err := m.Delete(ctx, b.boxKey())
		return err
	})
}

func (l *log) boxes() (boxes []Box, err error) {
	found, err := l.get(l.key("boxes/"), clientv3.WithPrefix())
	if err != nil {
		return nil, err
	}
	for _, kv := range found.Kvs {
		var box Box
		if err := json.Unmarshal(kv.Value, &box); err != nil {
			return nil, notOurs(kv.Key)
		}
		boxes = append(boxes, box)
	}
	return boxes, nil
}
