//go:build real

package packages

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/installer"
	"github.com/bootd/bootd/lab/mirror"
)

// An admin is root, at work in a site that the service's user owns.
type admin struct {
	*testing.T
	host *lab.Host
	// Only root may enter home, where commands run. Anyone may enter public.
	home, public, site string
}

func newAdmin(t *testing.T) admin {
	t.Parallel()
	_, _, host := newBox(t)
	a := admin{T: t, host: host, home: t.TempDir(), public: t.TempDir()}
	must(t, os.Chmod(a.home, 0o700))
	must(t, os.Chmod(filepath.Dir(a.public), 0o755))
	a.site = a.newSite("site")
	return a
}

func (a admin) newSite(name string) string {
	site := filepath.Join(a.public, name)
	sh(a.T, `install -d -o "$2" -g "$2" -m 750 "$1"`, site, strconv.Itoa(serviceUser))
	return site
}

func (a admin) command(args ...string) []string {
	return append([]string{"env", "--chdir", a.home, filepath.Join(unpacked, "usr/bin/bootd"), "--dir", a.site}, args...)
}

// ok runs a command, after which the service's user must own all of the site.
func (a admin) ok(args ...string) string {
	a.Helper()
	out, err := a.host.Run(ctx, a.command(args...)...)
	must(a.T, err)
	a.checkOwner()
	return out
}

func (a admin) checkOwner() {
	a.Helper()
	if foreign := sh(a.T, `find "$1" -ignore_readdir_race ! -uid "$2" -o ! -gid "$2"`, a.site, strconv.Itoa(serviceUser)); foreign != "" {
		a.Errorf("these are not the service's:\n%s", foreign)
	}
}

func (a admin) fails(complaint string, args ...string) {
	a.Helper()
	out, err := a.host.Run(ctx, a.command(args...)...)
	if err == nil {
		a.Errorf("%v succeeded", args)
	}
	contains(a.T, out, complaint)
	a.checkOwner()
}

// settings builds the stand-in for openshift-install in public, and names a program there as the installer.
func (a admin) settings(program string) {
	_, err := installer.Build(a.public, mirror.New(a.T).SCOS("https://images.invalid", "", "9.0.20250510-0"))
	must(a.T, err)
	sh(a.T, `echo "$2" >"$1"/bootd.yaml && chown --reference "$1" "$1"/bootd.yaml`, a.site,
		"interface: eth0\ndiscovery: {kernel: /missing}\ncluster: {name: okd, base_domain: example.com, installer: "+filepath.Join(a.public, program)+"}")
	sh(a.T, `cd "$1" && mkdir -p profiles && for n in 1 2 3; do echo 'role: control-plane' >profiles/52-54-00-00-0c-0$n.yaml; done && chown -R --reference . profiles`, a.site)
}

func TestRootLeavesTheSiteToItsOwner(t *testing.T) {
	a := newAdmin(t)
	sh(t, `ssh-keygen -q -t ed25519 -N '' -f "$1"/key`, a.home)
	a.ok("init", "--interface", "eth0", "--ssh-key", "key.pub")
	a.settings("openshift-install")

	sh(t, `cd "$1" && umask 077 && mkdir scos && printf 'mac,role,hostname,ip\n%s,worker,w0,198.18.0.21\n' "$2" >hosts.csv &&
		for part in kernel initramfs rootfs; do cp "$3"/*-$part.* scos; done`, a.home, mac, images.SCOS)
	a.ok("assets", "import", "scos", "scos")
	a.ok("cluster", "prepare", "--no-images")
	a.ok("import", "csv", filepath.Join(a.home, "hosts.csv"))
	a.ok("backup", "offline.tar.gz")
	a.ok("export", "bind", "--out", "zones")
	a.fails("kernel", "doctor")

	server, err := a.host.Start(a.command("serve")...)
	must(t, err)
	_, err = server.Expect(ctx, `"serving"`)
	must(t, err)
	checkUnprivileged(t, server.Pid)
	a.ok("backup", "site.tar.gz")

	a.site = a.newSite("restored")
	a.ok("restore", "site.tar.gz")
	contains(t, a.ok("check", "--json"), `"w0"`)
}

func TestRootIsNotLedByTheOwnersLinks(t *testing.T) {
	a := newAdmin(t)
	sh(t, `ln -s "$1" "$2"/assets && chown -h --reference "$2" "$2"/assets && cp -r "$3" "$4"/scos`, a.home, a.site, images.SCOS, a.public)
	a.fails("assets/.fetch: permission denied", "assets", "import", "scos", filepath.Join(a.public, "scos"))
	a.fails("root acts here as user 867", "assets", "import", "scos", filepath.Join(a.home, "scos"))
	if written := sh(t, `rm "$2"/assets && ls -A "$1"`, a.home, a.site); written != "" {
		t.Errorf("root's home now has %s", written)
	}

	// The settings name this program, so it is the owner's. It makes a link while the command runs.
	script := "#!/bin/sh\ncd " + a.site + " && grep -E '^(Uid|CapPrm)' /proc/self/status >rights\n" +
		"ln -sf " + a.home + "/private.yaml install-config.yaml\nexec " + a.public + `/openshift-install "$@"`
	must(t, os.WriteFile(filepath.Join(a.public, "linker"), []byte(script), 0o755))
	a.settings("linker")
	must(t, os.WriteFile(filepath.Join(a.home, "private.yaml"), []byte("pullSecret: private\n"), 0o600))
	a.fails("too many levels of symbolic links", "cluster", "prepare", "--no-images")
	contains(t, sh(t, `cat "$1"/rights`, a.site), "Uid:\t867\t867\t867\t867", "CapPrm:\t0000000000000000")
	// Now the link is there from the start.
	a.fails("permission denied", "cluster", "prepare", "--no-images")
	a.fails("permission denied", "backup", "site.tar.gz")
}
