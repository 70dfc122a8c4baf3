package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/appliance"
	"github.com/bootd/bootd/lab/loopback"
)

func TestABackupGivesTheSameSiteElsewhere(t *testing.T) {
	sh, site := serving(t)
	installed, discovered := site.NewMachine(), site.NewMachine()
	installed.Discover()
	discovered.Discover()
	installed.Drop("role: worker\nhostname: w0\n", boot.StatePending)
	installed.Install()
	sh.write("profiles/"+installed.MAC.Dashes()+".yaml", "role: worker\nhostname: [broken\n")
	installed.Await(boot.StateInstalled, ".yaml:")

	file := filepath.Join(t.TempDir(), "site.tar.gz")
	sh.ok("backup "+file, "keep it private")
	if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 {
		t.Errorf("the archive: %v, %v", info, err)
	}
	sh.fails("backup "+file, "exists")
	sh.fails("backup "+filepath.Join(site.Dir, "profiles", "b.tar.gz"), "inside the site")
	sh.fails("backup "+filepath.Join(file+".d", "b.tar.gz"), "a directory that exists")
	sh.fails("backup /proc/b.tar.gz", "another directory")

	other := loopback.NewSite(t)
	there := shell{T: t, dir: other.Dir}
	there.fails("restore "+file, "bootd.yaml", "--replace")
	there.ok("restore --replace "+file, "before-restore/")
	other.Start()
	there.has(there.ok("show w0"), "installed", "DISK1")
	there.has(there.ok("show "+discovered.MAC.String()), "discovered", "DISK2")
	there.has(there.ok("cluster status --json"), loopback.ClusterID)
	if here, restored := sh.ok("assets list --json"), there.ok("assets list --json"); here != restored {
		t.Errorf("images:\n%s\nbecame\n%s", here, restored)
	}
}

func TestARestoreRevivesNoOrder(t *testing.T) {
	sh, site := serving(t)
	m := site.NewMachine()
	m.Discover()
	m.Drop("role: worker\nhostname: w0\n", boot.StatePending)
	m.Install()
	sh.fails("reinstall w0 --yes", "The order stands")
	sh.stdin = sh.ok("backup -")
	spent := m.Install()

	site.Stop()
	sh.ok("restore - --replace")
	site.Start()
	sh.ok("show w0", "installed", "waits to be confirmed")
	if script := m.Boot(); strings.Contains(script, "kernel") {
		t.Errorf("after the restore it boots:\n%s", script)
	}
	site.Settle()
	if _, answer := m.Guard(spent); answer.Disk != "" {
		t.Errorf("the spent order's URL got a go-ahead: %+v", answer)
	}
}

func TestBackupAndRestoreWithoutAServer(t *testing.T) {
	sh, site := serving(t)
	site.NewMachine().Discover()
	site.Stop()
	file := filepath.Join(t.TempDir(), "site.tar.gz")
	sh.ok("backup --no-images --json "+file, `"images": false`)

	fresh := shell{T: t, dir: filepath.Join(t.TempDir(), "new")}
	fresh.fails("backup "+file+".2", "there is no site")
	fresh.fails("restore "+filepath.Join(site.Dir, "bootd.yaml"), "not a bootd backup")
	fresh.ok("restore "+file, "assets fetch")
	if images := fresh.ok("assets list --json"); strings.Contains(images, "scos") {
		t.Errorf("images came along: %s", images)
	}

	lock, err := appliance.Lock(site.Dir)
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	sh.fails("restore --replace "+file, "stop it first")
	sh.fails("backup "+file+".2", "does not answer")
}
