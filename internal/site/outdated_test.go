package site

import (
	"fmt"
	"os"
	"testing"
	"time"
)

// The loader has read host 1's file, and is still at another host's, when the
// operator takes overwrite out.
func TestAnEditDuringASlowLoadOutdatesTheProfile(t *testing.T) {
	f := newSite(t, fileA, worker(1, "overwrite: true"), fileB, worker(2))
	before := f.Snapshot()
	f.write("profiles/files/motd", "x")
	f.write("profiles/b.bu", withMOTD)
	if before.Outdated(f.ready(before, 1)) {
		t.Fatal("another host's files outdated the profile")
	}
	loading, resume, loaded := make(chan struct{}), make(chan struct{}), make(chan *Snapshot)
	// The watcher reads the clock after the files and before it publishes.
	f.opts.Now = func() time.Time {
		close(loading)
		<-resume
		return time.Now()
	}
	go func() { loaded <- f.Refresh() }()
	<-loading
	f.write(fileA, worker(1))
	if !before.Outdated(f.ready(before, 1)) {
		t.Error("the profile is not outdated during the load")
	}
	close(resume)
	late := <-loaded
	if p := f.ready(late, 1); !p.Overwrite || !late.Outdated(p) {
		t.Errorf("the load that missed the edit gave overwrite %v, outdated %v", p.Overwrite, late.Outdated(p))
	}
	f.opts.Now = time.Now
	next := f.Refresh()
	if p := f.ready(next, 1); p.Overwrite || next.Outdated(p) {
		t.Errorf("the next load gave overwrite %v, outdated %v", p.Overwrite, next.Outdated(p))
	}
	if !next.Outdated(f.ready(before, 1)) {
		t.Error("the old profile counts as current in the new snapshot")
	}
}

func TestEveryFileOfAProfileOutdatesIt(t *testing.T) {
	write := func(file, text string) func(*fixture) { return func(f *fixture) { f.write(file, text) } }
	remove := func(file string) func(*fixture) { return func(f *fixture) { f.must(os.RemoveAll(f.at(file))) } }
	for name, c := range map[string]struct {
		change func(*fixture)
		want   bool
	}{
		"same size":          {write(fileA, worker(1, "group: rack", "overwrite: off")), true},
		"broken":             {write(fileA, "["), true},
		"touched":            {func(f *fixture) { f.must(os.Chtimes(f.at(fileA), time.Now(), time.Now())) }, true},
		"new Ignition":       {write("profiles/a.IGN", ignition), true},
		"new script":         {write("profiles/a.ipxe", "#!ipxe\n"), true},
		"Butane gone":        {remove("profiles/a.bu"), true},
		"local file":         {write("profiles/files/motd", "two"), true},
		"local file gone":    {remove("profiles/files"), true},
		"template's tree":    {write("profiles/groups/tree/sub/new", ""), true},
		"group":              {write("profiles/groups/rack.yaml", "adopt: true"), true},
		"group gone":         {remove("profiles/groups/rack.yaml"), true},
		"new group":          {write("profiles/groups/Worker.yml", "adopt: true"), true},
		"role's file":        {write("cluster/worker.ign", ignition), true},
		"cluster's ID":       {write("cluster/metadata.json", `{"clusterID":"a"}`), true},
		"embedded manifests": {write("cluster/bootstrap.ign", ignition), true},
		"new manifest":       {write("manifests/new.json", "{"), true},
		"manifests gone":     {remove("manifests"), true},
		"another host":       {write(fileB, worker(2)), false},
		"another group":      {write("profiles/groups/master.yaml", ""), false},
		"another role":       {write("cluster/master.ign", ignition), false},
		"editor's leftovers": {write("profiles/groups/.all.yaml.swp", ""), false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newSite(t, fileA, worker(1, "group: rack", "overwrite: yes"), "profiles/a.bu", withMOTD, "profiles/files/motd", "one",
				"profiles/groups/rack.yaml", "", "profiles/groups/tree/sub/old", "",
				"profiles/groups/all.bu", butane+"storage: {trees: [{local: tree, path: '/srv/{{ .role }}'}]}",
				varManifest, wipes("98-var", "worker", "/dev/vdb"))
			snap := f.Snapshot()
			p := f.ready(snap, 1)
			if snap.Outdated(p) {
				t.Fatal("outdated before any change")
			}
			c.change(f)
			if got := snap.Outdated(p); got != c.want {
				t.Errorf("outdated is %v", got)
			}
			if next := f.Refresh(); next.Outdated(next.ByMAC[mac(1)]) {
				t.Error("still outdated after a load")
			}
		})
	}
}

func TestAProfileStaysOutdatedDuringAnUnfinishedSave(t *testing.T) {
	f := newSite(t, fileA, worker(1, "overwrite: true"))
	f.write(fileA, "")
	now := time.Now()
	f.loader.scan(now)
	if snap := f.loader.build(now); !snap.Outdated(f.ready(snap, 1)) {
		t.Error("the truncated file's old contents count as current")
	}
	if snap := f.later(); snap.Outdated(snap.ByMAC[mac(1)]) {
		t.Error("still outdated after the wait")
	}
}

func TestASuccessorIsOutdatedByItsOwnGroups(t *testing.T) {
	f := newSite(t, fileA, fmt.Sprintf("{mac: %q, role: bootstrap, then: worker}", mac(1)))
	snap := f.Snapshot()
	first := f.ready(snap, 1)
	if snap.Outdated(snap.Successors[first]) {
		t.Fatal("outdated before any change")
	}
	f.write("profiles/groups/worker.yaml", "overwrite: true")
	if snap.Outdated(first) || !snap.Outdated(snap.Successors[first]) {
		t.Error("the worker group must outdate the worker alone")
	}
}
