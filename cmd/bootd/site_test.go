package main

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/appliance"
	"github.com/bootd/bootd/lab/loopback"
)

// addedByGit gives the files that `git add -A` picks up in a new repository.
func addedByGit(t *testing.T, dir string) string {
	t.Helper()
	git := exec.Command("sh", "-c", "git init -q && git add -A && git ls-files")
	git.Dir = dir
	git.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=" + t.TempDir(), "GIT_WORK_TREE=" + dir}
	files, err := git.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, files)
	}
	return strings.Join(strings.Fields(string(files)), " ")
}

const schemaFiles = " schemas/group.json schemas/profile.json schemas/settings.json"

func TestGitPicksUpNoSecretAfterInit(t *testing.T) {
	t.Parallel()
	sh := shell{T: t, dir: filepath.Join(t.TempDir(), "site")}
	sh.ok("init --interface nope0 --no-probe")
	for _, name := range []string{
		"cluster/auth/kubeconfig", "cluster-archive/1/auth/kubeadmin-password", "state/ssh.key", "before-restore/1/state/ssh.key",
		".prepare-1/bootstrap.ign", ".restore-1/state/ssh.key", "bootd-backup-1.tar.gz", "install-config.yaml", "install-config.yaml.bak",
		"pull-secret.txt", "secrets/bmc", "assets/scos/1/kernel", "discovered/a.yaml",
		"manifests/a.yaml", "profiles/cluster.yaml", "profiles/groups/files/state",
	} {
		sh.write(name, "text")
	}
	if got := addedByGit(t, sh.dir); got != ".gitignore bootd.yaml manifests/a.yaml profiles/cluster.yaml profiles/groups/files/state"+schemaFiles {
		t.Errorf("git picks up %s", got)
	}
}

func TestServeIgnoresNamedSecretsBesideTheOperatorsLines(t *testing.T) {
	t.Parallel()
	site := loopback.NewSite(t)
	const own, settings = "/state\r\n*.swp\r\n!state\r\n!*.txt", "interface: lo\ndhcp: {mode: off}\nnetwork: {cidr: 127.0.0.0/8}\n"
	site.Write(".gitignore", own)
	site.Write("bootd.yaml", settings+"admin: {token_file: token.txt}\n")
	site.Write("profiles/groups/unused.yaml", "bmc: {password_file: 'b[m]c *'}\n")
	for _, name := range []string{"vault/token", "b[m]c *", "bmc 1", "a.swp"} {
		site.Write(name, "a-token-of-some-length")
	}
	if err := os.Symlink("vault/token", filepath.Join(site.Dir, "token.txt")); err != nil {
		t.Fatal(err)
	}
	gitignore := func() string {
		text, _ := os.ReadFile(filepath.Join(site.Dir, ".gitignore"))
		return string(text)
	}
	site.Start()
	if got := addedByGit(t, site.Dir); got != ".gitignore bmc 1 bootd.yaml profiles/groups/unused.yaml"+schemaFiles || !strings.HasPrefix(gitignore(), own+"\n") {
		t.Errorf("git picks up %s, with:\n%s", got, gitignore())
	}

	// The first password's file stays ignored when nothing names it any more.
	site.Write("later.txt", "password")
	site.Write("profiles/groups/unused.yaml", "bmc: {password_file: "+filepath.Join(site.Dir, "later.txt")+"}\n")
	site.Eventually("the new file is ignored", func() bool { return strings.Contains(gitignore(), "later.txt") })
	site.Stop()
	site.Write("pull.json", "{}")
	site.Write("tls.key", "key")
	site.Write("bootd.yaml", settings+"admin: {tls: {cert: tls.crt, key: tls.key}}\n"+
		"cluster: {name: a, base_domain: example.com, pull_secret: pull.json, proxy: {http: 'http://u:password@proxy.invalid'}}\n")
	var warnings strings.Builder
	(&app{dir: site.Dir}).writeGitignore(&warnings)
	once := gitignore()
	(&app{dir: site.Dir}).writeGitignore(&warnings)
	if got := addedByGit(t, site.Dir); got != ".gitignore bmc 1 profiles/groups/unused.yaml"+schemaFiles || gitignore() != once || warnings.Len() > 0 {
		t.Errorf("git picks up %s, with:\n%s%s", got, gitignore(), &warnings)
	}
}

func TestASiteWhoseGitignoreCannotBeWrittenServes(t *testing.T) {
	t.Parallel()
	site := loopback.NewSite(t)
	// Modes do not stop root, and a directory in the file's place does.
	site.Write(".gitignore/in-the-way", "")
	site.Start()
	site.NewMachine().Discover()
	site.Stop()
	if count := strings.Count(site.Log(), "git may pick up secrets"); count != 1 {
		t.Errorf("%d warnings in:\n%s", count, site.Log())
	}
}

func TestANewSiteIsClosedHoweverItIsMade(t *testing.T) {
	t.Parallel()
	from := shell{T: t, dir: t.TempDir()}
	from.write("bootd.yaml", "interface: lo\n")
	from.write("groups/a.json", `{"id":"a","profile":"a","selector":{"mac":"02:00:00:00:00:01"}}`)
	from.write("profiles/a.json", `{"id":"a","boot":{"kernel":"http://images.invalid/linux"}}`)
	for _, part := range []string{"kernel.x86_64", "initramfs.x86_64.img", "rootfs.x86_64.img"} {
		from.write("scos-1-live-"+part, part)
	}
	archive := filepath.Join(t.TempDir(), "site.tar.gz")
	if err := os.Chmod(filepath.Join(from.dir, "bootd.yaml"), 0o644); err != nil {
		t.Fatal(err)
	}
	from.ok("backup " + archive)
	mode := func(path string) fs.FileMode {
		info, err := os.Stat(path)
		if err != nil {
			t.Fatal(err)
		}
		return info.Mode().Perm()
	}

	for _, line := range []string{"init --interface nope0 --no-probe", "serve", "restore " + archive, "import matchbox " + from.dir, "assets import scos " + from.dir} {
		// No directory, an empty one, and the packages' one.
		for before, want := range map[fs.FileMode]fs.FileMode{0: 0o700, 0o755: 0o750, 0o750: 0o750} {
			sh := shell{T: t, dir: filepath.Join(t.TempDir(), "site")}
			if before != 0 {
				if err := errors.Join(os.Mkdir(sh.dir, before), os.Chmod(sh.dir, before)); err != nil {
					t.Fatal(err)
				}
			}
			if line == "serve" {
				sh.fails("serve --interface nope0", "nope0")
			} else {
				sh.ok(line)
			}
			if got := mode(sh.dir); got != want {
				t.Errorf("%s: mode %o became %o, want %o", line, before, got, want)
			}
			writesSettings := strings.HasPrefix(line, "init") || strings.HasPrefix(line, "restore")
			if writesSettings && mode(filepath.Join(sh.dir, "bootd.yaml")) != 0o640 {
				t.Errorf("%s: bootd.yaml is not 0640", line)
			}
		}
	}

	if err := os.Chmod(from.dir, 0o755); err != nil {
		t.Fatal(err)
	}
	lock, err := appliance.Lock(from.dir)
	if err != nil || lock.Close() != nil || mode(from.dir) != 0o755 {
		t.Errorf("a site in use has mode %o: %v", mode(from.dir), err)
	}
}
