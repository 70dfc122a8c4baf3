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
	// FilesDigest is the same on boxes with the same files. It is empty until the box has
	// seen the last takeover, as its files may have changed since it said so.
	FilesDigest string `json:"files_digest"`
	// FilesDiffer is true while its files are not the last active box's.
	FilesDiffer bool `json:"files_differ"`
}

// announcement is a box in etcd, with the term that it had last seen.
type announcement struct {
	Box
	Term string `json:"term"`
}

// asOf gives the boxes as far as what they have said counts in a term.
func asOf(term string, announcements []announcement) (boxes []Box) {
	for _, a := range announcements {
		if a.Term != term {
			a.FilesDigest = ""
		}
		boxes = append(boxes, a.Box)
	}
	return boxes
}

func (b *Backend) boxKey() string { return b.log.key("boxes/" + b.opts.Self().Address.String()) }

// announce lists this box under a new lease, and reads the others, if that is due.
func (b *Backend) announce() error {
	if time.Since(b.announcedAt) < announceEvery {
		return nil
	}
	self, _ := json.Marshal(announcement{b.opts.Self(), b.log.head.Term}) // Any box encodes.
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

func (l *log) boxes() (boxes []announcement, err error) {
	found, err := l.get(l.key("boxes/"), clientv3.WithPrefix())
	if err != nil {
		return nil, err
	}
	for _, kv := range found.Kvs {
		var box announcement
		if err := json.Unmarshal(kv.Value, &box); err != nil {
			return nil, notOurs(kv.Key)
		}
		boxes = append(boxes, box)
	}
	return boxes, nil
}
