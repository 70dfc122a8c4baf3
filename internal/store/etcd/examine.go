package etcd

import (
	"context"
	"errors"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// Member is what one endpoint says.
type Member struct {
	Endpoint string
	// Fault is why it cannot take writes, or nil.
	Fault error
	// Cluster tells one etcd from another, and Voters counts its members. Both are 0
	// without an answer.
	Cluster   uint64
	Voters    int
	SizeBytes int64
}

// Members asks each endpoint, side by side.
func (s Site) Members(ctx context.Context) []Member {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	members := make([]Member, len(s.Settings.Endpoints))
	var asking sync.WaitGroup
	for i, endpoint := range s.Settings.Endpoints {
		asking.Go(func() {
			members[i].Endpoint = endpoint
			if err := s.ask(ctx, &members[i]); err != nil {
				members[i].Fault = errors.New(describe(err))
			}
		})
	}
	asking.Wait()
	return members
}

func (s Site) ask(ctx context.Context, about *Member) error {
	m, err := dial(s.Settings, about.Endpoint)
	if err != nil {
		return err
	}
	defer m.conn.Close()
	status, err := pb.NewMaintenanceClient(m.conn).Status(ctx, &pb.StatusRequest{})
	if err != nil {
		return err
	}
	about.Cluster, about.SizeBytes = status.Header.ClusterId, status.DbSize
	if len(status.Errors) > 0 {
		return errors.New(status.Errors[0])
	}
	list, err := pb.NewClusterClient(m.conn).MemberList(ctx, &pb.MemberListRequest{})
	for _, listed := range list.GetMembers() {
		if !listed.IsLearner {
			about.Voters++
		}
	}
	return err
}

// Boxes gives those on which bootd runs.
func (s Site) Boxes() ([]Box, error) {
	l := s.newLog()
	defer l.close()
	boxes, err := l.boxes()
	return asOf("", boxes), err
}
