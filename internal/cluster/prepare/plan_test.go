package prepare

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

// hosts writes the site's only profiles: h1.yaml for the host h1, and so on.
func (r *rig) hosts(profiles ...string) {
	r.ownHosts = true
	for i, text := range profiles {
		r.write(fmt.Sprintf("profiles/h%d.yaml", i+1), fmt.Sprintf("# mine\nmac: '52:54:00:00:01:%02d'\nhostname: h%[1]d\n%s\n", i+1, text))
	}
}

const (
	cp        = "role: control-plane"
	bootstrap = "role: bootstrap"
	lent      = "role: bootstrap\nthen: control-plane"
)

func TestThreeHostsLendOne(t *testing.T) {
	r := newRig(t, settings+"  api_address: 198.18.0.5\n")
	r.noImages = true
	r.hosts(cp, cp+"\nip: 198.18.0.12", cp, "role: worker", "role: ignore")
	r.seen = map[boot.MAC]bool{{0x52, 0x54, 0, 0, 1, 1}: true, {0x52, 0x54, 0, 0, 1, 3}: true}
	summary := func(got Result) (text string) {
		for _, h := range got.Hosts {
			text += fmt.Sprintf("%s %s/%s chosen=%t unseen=%t; ", h.Hostname, h.Role, h.Then, h.Chosen, h.Unseen)
		}
		return text
	}
	const want = "h3 bootstrap/control-plane chosen=true unseen=false; h1 control-plane/ chosen=false unseen=false; " +
		"h2 control-plane/ chosen=false unseen=true; h4 worker/ chosen=false unseen=true; "
	got := r.ok()
	if summary(got) != want || got.Shape != site.LentBootstrap || got.ControlPlanes != 3 || got.APIAddress.String() != "198.18.0.5" {
		t.Errorf("got %+v", got)
	}
	r.has(r.read("profiles/h3.yaml"), "# mine\n", "role: bootstrap\n", "then: control-plane\n")

	// The next cluster finds the choice made.
	r.must(os.RemoveAll(r.path("cluster")))
	if again := summary(r.ok()); again != strings.Replace(want, "chosen=true", "chosen=false", 1) {
		t.Errorf("then got %s", again)
	}
}

func TestASingleNodeHasTheClustersAddresses(t *testing.T) {
	r := newRig(t, settings+"  control_planes: 1\n")
	r.noImages = true
	r.hosts(cp + "\nip: 198.18.0.11")
	if got := r.ok(); fmt.Sprint(got.Shape, " ", got.APIAddress, got.IngressAddress, got.Hosts[0].Chosen) != "single-node 198.18.0.11 198.18.0.11 false" {
		t.Errorf("got %+v", got)
	}
}

func TestRolesThatMakeNoCluster(t *testing.T) {
	for want, c := range map[string]struct {
		size  int
		hosts []string
	}{
		"no host has the role control-plane, and the cluster needs 3": {3, nil},
		"no host has the role control-plane: give it to 1":            {1, []string{"role: worker"}},
		"only 2 of 3 hosts have the role control-plane (h1, h2)":      {3, []string{cp, cp}},
		"or put `then: control-plane` in profiles/h3.yaml":            {3, []string{cp, cp, bootstrap}},
		"h2.yaml: 2 hosts have the role bootstrap (h1, h2)":           {3, []string{bootstrap, bootstrap, cp, cp, cp}},
		"`bootd assign 52:54:00:00:01:02 control-plane` takes":        {3, []string{bootstrap, lent, cp, cp}},
		"the control plane of 3 is full without it (h2, h3, h4)":      {3, []string{lent, cp, cp, cp}},
		"a control plane of one has no host to lend":                  {1, []string{lent}},
		"(h1, h2), and `cluster.control_planes` is 1":                 {1, []string{cp, cp, bootstrap}},
		"(h1, h2, h3, h4), and `cluster.control_planes` is 3":         {3, []string{cp, cp, cp, cp}},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, fmt.Sprintf("%s  control_planes: %d\n", settings, c.size))
			r.hosts(c.hosts...)
			r.fails(want)
		})
	}
}

func TestAChoiceThatIsOutOfDateIsNotWritten(t *testing.T) {
	r := newRig(t, settings)
	r.hosts(cp, cp, cp)
	cfg, err := config.Load(r.dir)
	r.must(err)
	job := Job{Dir: r.dir, Config: cfg, Say: r.say, Seen: func([]boot.MAC) (map[boot.MAC]bool, error) { return nil, errors.New("damaged") }}
	plan, err := job.plan()
	r.must(err)
	r.has(r.said.String(), "cannot tell which hosts have been seen on the network: damaged")
	r.hosts(cp, cp, "role: worker")
	if err := job.lend(plan); err == nil || strings.Contains(r.read("profiles/h3.yaml"), "bootstrap") || plan.Hosts[0].Unseen {
		t.Errorf("got %v for %+v", err, plan)
	}
}
