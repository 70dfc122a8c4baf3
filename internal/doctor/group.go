package doctor

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/failover"
	"github.com/bootd/bootd/internal/store/etcd"
)

// largeEtcd is three quarters of etcd's default quota.
const largeEtcd = 3 << 29

func (e *exam) etcd() etcd.Site {
	return etcd.Site{Settings: e.cfg.Etcd, Dir: filepath.Join(e.Dir, "state")}
}

func (e *exam) checkEtcd(ctx context.Context, c *Check) {
	site := e.etcd()
	if fault := failover.Unencrypted(e.cfg.Etcd); fault.Cause != "" {
		c.add(Warning, fault.Cause, fault.Cure)
	}
	var working, broken []etcd.Member
	for _, m := range site.Members(ctx) {
		if m.Fault == nil {
			working = append(working, m)
		} else {
			broken = append(broken, m)
		}
	}
	state := Warning
	if len(working) == 0 {
		state = Failed
	}
	for _, m := range broken {
		c.add(state, fmt.Sprintf("%s: %v", m.Endpoint, m.Fault), "see `journalctl -u etcd` there, and check the endpoint and `store.etcd.tls`")
	}
	if len(working) == 0 {
		return
	}
	e.checkMembers(c, working)
	// The address check has told of a box without one.
	if !e.cfg.Address.IsValid() {
		return
	}
	if err := site.Check(e.cfg.Address); err != nil {
		cause, cure, _ := strings.Cut(err.Error(), ": ")
		c.add(Failed, cause, cure)
	}
}

func (e *exam) checkMembers(c *Check, working []etcd.Member) {
	first, listed := working[0], len(e.cfg.Etcd.Endpoints)
	for _, m := range working {
		if m.Cluster != first.Cluster {
			c.add(Failed, fmt.Sprintf("%s and %s are of two different etcd clusters", first.Endpoint, m.Endpoint),
				"start the members with one ETCD_INITIAL_CLUSTER; Debian's package starts one of its own, whose data must go first")
		}
		if m.SizeBytes > largeEtcd {
			c.add(Warning, fmt.Sprintf("%s holds %d MB, and by default etcd takes no writes past 2 GiB", m.Endpoint, m.SizeBytes/1e6),
				"set ETCD_AUTO_COMPACTION_RETENTION=1h, and run `etcdctl defrag`")
		}
	}
	switch {
	case !e.cfg.Failover.On():
	case first.Voters < 3:
		c.add(Warning, fmt.Sprintf("etcd has too few members (%d) to lose one", first.Voters), "run three: one on each box, and a third voter")
	case listed == 1:
		c.add(Warning, "the settings name only one of etcd's members, and bootd asks no other", "list each in `store.etcd.endpoints`")
	}
	c.describe("%d of %d endpoints answer", len(working), listed)
}

func (e *exam) checkGroup(ctx context.Context, c *Check) {
	boxes, err := e.etcd().Boxes()
	switch {
	case err != nil:
		c.add(Failed, err.Error(), "mend etcd")
		return
	case len(boxes) == 0:
		c.add(Next, "bootd runs on no box", "start it, and then keepalived with the config from `bootd export keepalived`")
		return
	}
	var names []etcd.Name
	for _, box := range boxes {
		names = append(names, box.Name)
	}
	c.describe("bootd runs on %s", all(names))
	for _, fault := range failover.Faults(boxes, e.cfg.Box) {
		c.add(Warning, fault.Cause, fault.Cure)
	}
	ctx, stop := context.WithTimeout(ctx, answerTimeout)
	defer stop()
	status, _ := client.Client{Dir: e.Dir}.Failover(ctx) // It need not run here.
	if status.Active != nil {
		c.describe("bootd runs on %s; %s is active", all(names), status.Active)
	}
	if status.Unfit != "" {
		c.add(Warning, "this box is not fit to hold the address: "+status.Unfit, "see the problems that `bootd hosts` lists")
	}
	if len(status.DifferingFiles) > 0 {
		c.add(Warning, "this box starts no install, as it differs from the last active one in "+some(status.DifferingFiles),
			"make the files the same; or, if this box is active and has the right ones, run `bootd failover accept`")
	}
}
