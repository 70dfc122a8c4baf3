//go:build real

package group_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/failover"
	"github.com/bootd/bootd/lab/group"
	"github.com/bootd/bootd/lab/hall"
)

// TestAGroup shares one site, so each part has the history of those before it.
func TestAGroup(t *testing.T) {
	r := newRig(t)
	part := func(name string, test func(*rig)) {
		passed := t.Run(name, func(t *testing.T) {
			r.T = t
			r.settle()
			test(r)
		})
		if !passed {
			t.Fatal(r.lab.Tails(40))
		}
	}
	part("a standby is warm", standbyIsWarm)
	for _, fault := range group.Faults {
		part("the active box is "+fault.Name, func(r *rig) { survives(r, fault) })
	}
	part("the standby is cut off from the machines", standbyIsCutOff)
	part("both boxes hold the address", bothHoldTheAddress)
	part("without etcd", withoutEtcd)
	part("files differ", filesDiffer)
	part("back to one box and again to etcd", movesBackAndForth)
}

func standbyIsWarm(r *rig) {
	m := r.installed()
	r.eventually(func(ctx context.Context) error {
		h, err := r.standby.API.Host(ctx, m.MAC.String())
		if err == nil && (h.State != boot.StateInstalled || h.IP != m.Address || len(h.Reasons) > 0) {
			err = fmt.Errorf("the standby has %+v", h.Host)
		}
		return err
	})
	r.says(r.run(r.standby, "failover", "status"), `is a standby\. \S+ \(`+r.active.Address.String()+`\) is active`)
	r.says(r.refused(r.standby, "reinstall", m.MAC.String(), "--yes", "--force"), `nothing was done, as this box is a standby.*`+r.active.Address.String())
	r.says(r.refused(r.standby, "failover", "check", "--active"), "is a standby")
	r.eventually(func(ctx context.Context) error {
		_, err := r.active.Site.Run(ctx, "failover", "check", "--active")
		return err
	})
	before := r.run(r.active, "hosts", "--json")
	probed, _ := r.standby.Host.Run(r.ctx, r.standby.Site.Command("doctor")...)
	r.says(probed, `etcd +3 of 3 endpoints answer\n.*group +bootd runs on .* is active\n`)
	if after := r.run(r.active, "hosts", "--json"); strings.Count(after, `"mac"`) != strings.Count(before, `"mac"`) {
		r.Errorf("the standby's probe has become a host: %s", after)
	}
	r.eventually(func(ctx context.Context) error {
		s, err := r.active.API.Status(ctx)
		if err == nil && len(s.Problems) > 0 {
			err = fmt.Errorf("the active box has problems: %v", s.Problems)
		}
		return err
	})
	for _, name := range []string{"state/install.key", "state/ssh.key"} {
		if r.read(r.active, name) != r.read(r.standby, name) {
			r.Errorf("%s differs", name)
		}
	}
	r.audit(r.standby)
}

// survives strikes at once after an order and a result have been acknowledged, while
// machines take leases and install, and some are between their go-ahead and their result.
func survives(r *rig, fault group.Fault) {
	struck, successor := r.active, r.standby
	ordered := r.installed()
	work := r.startWork()
	finish := r.startInstalls(3)
	r.installed()
	r.order(ordered)
	r.must(fault.Strike(r.ctx, struck))

	finish()
	r.lease()
	r.awaitServices()
	r.awaitActive(successor)
	r.must(r.install(ordered))

	r.must(fault.Mend(r.ctx, struck))
	r.settle()
	work.stop()
	r.audit(r.active)
}

func (r *rig) order(m *hall.Machine) {
	r.Helper()
	_, err := r.active.API.Order(r.ctx, m.MAC.String(), admin.Agreement{Force: true})
	r.must(err)
	r.expectWrite(m)
}

// A standby that hears no advert takes the address, and must leave the store alone.
func standbyIsCutOff(r *rig) {
	r.must(r.standby.CutFromMachines(true))
	r.awaitProblem(r.active, "each hold 198.18.0.1")
	r.installed()
	if s := r.status(r.standby); s.Role != failover.Standby || s.Active.Address != r.active.Address {
		r.Errorf("the standby says %+v", s)
	}
	r.must(r.standby.CutFromMachines(false))
}

// The router sends all packets to one box, and then to the other.
func bothHoldTheAddress(r *rig) {
	for _, b := range r.Boxes {
		r.on(b.Host, "nft", "add table ip split; add chain ip split in { type filter hook input priority 0; }; add rule ip split in ip protocol 112 drop")
	}
	r.awaitProblem(r.active, "each hold 198.18.0.1")
	work := r.startWork()
	for _, b := range []*group.Box{r.active, r.standby, r.active} {
		finish := r.startInstalls(2)
		mac := strings.Fields(r.on(b.Host, "ip", "-brief", "link", "show", "eth0"))[2]
		r.on(r.Hall.Host, "ip", "neighbour", "replace", group.Address.String(), "lladdr", mac, "dev", "eth0", "nud", "permanent")
		finish()
		r.lease()
		r.awaitActive(b)
	}
	r.on(r.Hall.Host, "ip", "neighbour", "delete", group.Address.String(), "dev", "eth0")
	for _, b := range r.Boxes {
		r.on(b.Host, "nft", "delete table ip split")
	}
	r.settle()
	work.stop()
	r.audit(r.active)
}

func withoutEtcd(r *rig) {
	holder, reserved := r.active, r.Hall.Machines(firstReserved, 1)[0]
	for _, b := range r.Boxes {
		r.must(b.Site.Write(reserved.ProfileFile(), "role: discovery\nip: 10.16.0.5\n"))
	}
	r.eventually(func(ctx context.Context) error { _, err := holder.API.Host(ctx, reserved.MAC.String()); return err })
	goesOn := func() {
		r.awaitServices()
		r.eventually(r.AskTime)
		_, err := reserved.Lease(r.ctx, hall.Linux)
		if err != nil || reserved.Address.String() != "10.16.0.5" {
			r.Fatalf("the reserved address is %s: %v", reserved.Address, err)
		}
	}
	killEtcd := func() {
		for _, member := range r.Etcd.Members {
			member.Kill()
		}
		r.awaitProblem(r.active, "no machine gets a boot file or a new lease: etcd at")
		r.awaitProblem(r.standby, "no machine gets a boot file or a new lease: etcd at")
	}
	startEtcd := func() {
		for _, member := range r.Etcd.Members {
			r.must(member.Start())
		}
	}

	killEtcd()
	goesOn()
	r.says(r.refused(holder, "failover", "check"), "not fit")
	r.run(holder, "failover", "check", "--running")
	r.says(r.doctor(holder), `failed +etcd +https://198.19.0.2:2379: .*connection refused`)
	startEtcd()
	r.settle()

	// The standby serves from what it has followed.
	holder = r.active
	killEtcd()
	holder.KillBootd()
	r.awaitActive(r.standby)
	goesOn()
	startEtcd()
	r.must(holder.StartBootd())
	r.settle()
	r.installed()
	r.audit(r.active)
}

func filesDiffer(r *rig) {
	handOver := func() {
		r.must(r.active.StopKeepalived(r.ctx))
		r.awaitActive(r.standby)
		r.must(r.active.StartKeepalived(r.ctx))
		r.settle()
	}
	awaitHeld := func(m *hall.Machine) {
		r.awaitProblem(r.active, "this box starts no install")
		h, err := r.active.API.Host(r.ctx, m.MAC.String())
		r.must(err)
		r.says(fmt.Sprint(h.State, h.Reasons), "held.*"+m.ProfileFile())
	}

	// The active box's edit reaches the other only after that has taken over.
	m, edit := r.worker(), "role: worker\nhostname: edited\n"
	r.must(r.active.Site.Write(m.ProfileFile(), edit))
	r.awaitProblem(r.standby, "files differ from the last active box's ("+m.ProfileFile()+")")
	r.awaitProblem(r.active, "the files on")
	r.says(r.doctor(r.standby), "differs from the last active one in "+m.ProfileFile())
	r.says(r.refused(r.standby, "backup", filepath.Join(r.TempDir(), "site.tar.gz")), "no backup was made, as this box's files differ")
	handOver()
	awaitHeld(m)
	// Being the last active box does not make its files right.
	r.must(errors.Join(r.active.StopKeepalived(r.ctx), r.standby.StopKeepalived(r.ctx), r.active.StopBootd(r.ctx)))
	r.must(errors.Join(r.active.StartBootd(), r.active.StartKeepalived(r.ctx)))
	r.awaitActive(r.active)
	r.must(r.standby.StartKeepalived(r.ctx))
	awaitHeld(m)
	r.must(r.active.Site.Write(m.ProfileFile(), edit))
	r.must(r.install(m))
	if m.Stamp.Hostname != "edited" {
		r.Errorf("it was installed as %s", m.Stamp.Hostname)
	}

	// An edit on a box that is held holds the other too, until their files are the same.
	r.settle()
	m, other := r.worker(), r.worker()
	r.must(r.active.Site.Write(m.ProfileFile(), "role: worker\nhostname: first\n"))
	r.awaitProblem(r.standby, "files differ")
	handOver()
	r.says(r.refused(r.active, "failover", "check", "--active"), "may have old files")
	r.must(r.active.Site.Write(other.ProfileFile(), "role: worker\nhostname: second\n"))
	r.awaitProblem(r.standby, other.ProfileFile())
	handOver()
	awaitHeld(other)
	r.must(r.active.Site.Write(other.ProfileFile(), r.read(r.standby, other.ProfileFile())))
	r.must(r.standby.Site.Write(m.ProfileFile(), r.read(r.active, m.ProfileFile())))
	r.must(errors.Join(r.install(m), r.install(other)))

	r.settle()
	m = r.worker()
	r.must(r.standby.Site.Write(m.ProfileFile(), "role: worker\nhostname: accepted\n"))
	r.awaitProblem(r.standby, "files differ")
	r.says(r.refused(r.standby, "failover", "accept", "--yes"), "this box is a standby")
	handOver()
	awaitHeld(m)
	r.says(r.refused(r.active, "failover", "accept"), "nothing was accepted")
	r.run(r.active, "failover", "accept", "--yes")
	r.must(r.install(m))
	r.awaitProblem(r.standby, "files differ")
	r.must(r.standby.Site.Write(m.ProfileFile(), r.read(r.active, m.ProfileFile())))
	r.audit(r.active)
}

func movesBackAndForth(r *rig) {
	one, other := r.active, r.standby
	ordered := r.installed()
	r.order(ordered)
	r.must(errors.Join(other.StopKeepalived(r.ctx), one.StopKeepalived(r.ctx), one.StopBootd(r.ctx)))
	r.says(r.refused(one, "store", "move", "bbolt"), "bootd runs on .*"+other.Address.String())
	r.must(other.StopBootd(r.ctx))
	r.audit(one) // A backup with bootd stopped reads etcd itself.

	const stray = "profiles/groups/worker.yaml"
	r.must(one.Site.Write(stray, "labels: {rack: a}\n"))
	r.says(r.refused(one, "store", "move", "bbolt"), "nothing was moved, .*"+stray)
	r.must(os.Remove(filepath.Join(one.Site.Dir, stray)))
	r.run(one, "store", "move", "bbolt")
	r.says(r.doctor(one), `failed +etcd .*\n +the store has left etcd`)
	r.must(other.StartBootd())
	r.awaitProblem(other, "the store has left etcd")
	r.says(r.refused(other, "failover", "check", "--running"), "disable --now")
	r.must(other.StopBootd(r.ctx))
	shared := r.read(one, "bootd.yaml")
	alone, _, _ := strings.Cut(shared, "store:")
	r.must(one.Site.Write("bootd.yaml", alone))
	own, moving := one.Address.String()+"/24", group.Address.String()+"/24"
	readdress := func(from, to string) {
		r.on(one.Host, "sh", "-ec", `ip address delete "$0" dev eth0; ip address add "$1" dev eth0; ip route add default via 198.18.0.254`, from, to)
		r.on(r.Hall.Host, "ip", "neighbour", "flush", "dev", "eth0")
	}
	readdress(own, moving)
	r.on(one.Host, "ip", "address", "add", group.Ingress.String()+"/32", "dev", "eth0")
	r.must(one.StartBootd())
	r.must(r.install(ordered))
	r.lease()
	r.audit(one)

	// The backup of one box comes back as a group.
	archive := filepath.Join(r.TempDir(), "site.tar.gz")
	r.run(one, "backup", archive)
	r.must(one.StopBootd(r.ctx))
	r.on(one.Host, "ip", "address", "delete", group.Ingress.String()+"/32", "dev", "eth0")
	readdress(moving, own)
	r.run(one, "restore", archive, "--replace")
	r.must(one.Site.Write("bootd.yaml", shared))
	r.must(r.Start(r.ctx))
	r.settle()
	r.installed()
	r.audit(r.standby)
}
