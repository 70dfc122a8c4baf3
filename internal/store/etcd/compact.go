package etcd

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// compactEvery is a variable for a test, which cannot wait that long.
var compactEvery = time.Minute

// compactor drops etcd's history. By default etcd keeps every old value, and takes no more
// writes once those fill its quota.
type compactor struct {
	// revision was the head's at the time of the last run.
	revision int64
	ranAt    time.Time
}

// run compacts up to the last run, if one is due. A compaction is of all keys, so it
// leaves an etcd that has others to its own settings.
func (c *compactor) run(l *log) error {
	if time.Since(c.ranAt) < compactEvery {
		return nil
	}
	revision := c.revision
	c.revision, c.ranAt = l.revision, time.Now()
	if revision == 0 {
		return nil
	}
	shared, err := l.hasOtherKeys()
	if err != nil || shared {
		return err
	}
	return l.call(func(ctx context.Context, m *member) error {
		if _, err := m.Compact(ctx, revision); !errors.Is(err, rpctypes.ErrCompacted) {
			return err
		}
		return nil
	})
}

func (l *log) hasOtherKeys() (bool, error) {
	prefix := l.settings.Prefix
	before, err := l.get("\x00", clientv3.WithRange(prefix), clientv3.WithCountOnly())
	if err != nil {
		return false, err
	}
	after, err := l.get(clientv3.GetPrefixRangeEnd(prefix), clientv3.WithFromKey(), clientv3.WithCountOnly())
	if err != nil {
		return false, err
	}
	return before.Count+after.Count > 0, nil
}
