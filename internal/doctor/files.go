package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/internal/doctor/shellword"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/inventory"
)

const (
	// The database grows by doubling, and the built-in image takes about 60 MB.
	leastForState  = 16e6
	leastForAssets = 100e6
	// roomy holds an SCOS build beside the one before it.
	roomy = 3e9
)

// writtenDirs are those in which bootd creates files.
var writtenDirs = []string{".", "state", "discovered", "profiles", "assets", "assets/builtin"}

// access gives the rights that serve needs to a name in the site, or 0.
func access(name string, dir bool) uint32 {
	// Each directory in clusters/ is like cluster/.
	if listed, ok := strings.CutPrefix(name, config.ListDir+"/"); ok && (dir || strings.Contains(listed, "/")) {
		_, inside, _ := strings.Cut(listed, "/")
		name = filepath.Join(config.SectionDir, inside)
	}
	top, rest, _ := strings.Cut(name, "/")
	base := filepath.Base(name)
	switch {
	case dir && (slices.Contains(writtenDirs, name) || top == "state"):
		return unix.R_OK | unix.W_OK | unix.X_OK
	case strings.HasPrefix(base, ".") || strings.HasSuffix(base, "~"):
		return 0
	case dir && (top == "profiles" || top == "assets" || name == config.ListDir || name == "cluster" || name == "cluster/auth"):
		return unix.R_OK | unix.X_OK
	case dir:
		return 0
	case name == "state/bootd.db":
		return unix.R_OK | unix.W_OK
	case name == config.FileName, top == "profiles", top == "assets", top == "state" && rest != "admin.sock",
		top == "cluster" && (strings.HasSuffix(rest, ".ign") || slices.Contains([]string{"metadata.json", "build", "auth/kubeconfig"}, rest)):
		return unix.R_OK
	}
	return 0
}

// refusals are the names that an account may not use as serve has to.
type refusals struct{ unreadable, unwritable, readOnly []string }

func (r *refusals) try(path, name string, rights uint32) (readable bool) {
	if errors.Is(unix.Access(path, rights&^unix.W_OK), fs.ErrPermission) {
		r.unreadable = append(r.unreadable, name)
		return false
	}
	if err := unix.Access(path, rights); errors.Is(err, unix.EROFS) {
		r.readOnly = append(r.readOnly, name)
	} else if errors.Is(err, fs.ErrPermission) {
		r.unwritable = append(r.unwritable, name)
	}
	return true
}

// walk follows links to directories only at the top, where they cannot loop.
func (r *refusals) walk(site, name string) {
	path := filepath.Join(site, name)
	stat := os.Lstat
	if !strings.Contains(name, "/") {
		stat = os.Stat
	}
	info, err := stat(path)
	dir := err == nil && info.IsDir()
	if rights := access(name, dir); rights == 0 || !r.try(path, strings.Replace(path, site+"/", "", 1), rights) || !dir {
		return
	}
	entries, _ := os.ReadDir(path) // it was just found readable
	for _, entry := range entries {
		r.walk(site, filepath.Join(name, entry.Name()))
	}
}

// nearestExisting gives path, or the directory in which it would be created.
func nearestExisting(path string) string {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return path
}

func (e *exam) checkFiles(_ context.Context, c *Check) {
	a, dir := e.server, filepath.Clean(e.Dir)
	if a.missing {
		c.follow("capabilities")
		return
	}
	var r refusals
	err := a.Do(func() {
		if parent := nearestExisting(dir); parent != dir {
			r.try(parent, parent, unix.W_OK|unix.X_OK)
		} else if r.try(dir, dir, unix.R_OK|unix.X_OK) {
			r.walk(dir, ".")
		}
		e.checkAdminFiles(c)
	})
	if err != nil {
		c.add(Warning, "this user cannot see the site as the user "+a.Name+" does", "run `bootd doctor` as root")
		return
	}
	chown := fmt.Sprintf("run `chown -R %s %s && chmod -R u+rwX %[2]s`", shellword.Quote(a.Name), shellword.Quote(dir))
	if nearestExisting(dir) != dir {
		chown = fmt.Sprintf("run `install -d -o %s %s`", shellword.Quote(a.Name), shellword.Quote(dir))
	}
	if slices.Contains(r.unreadable, dir) {
		chown += ", and let that user enter the directories above it"
	}
	if r.unreadable != nil {
		c.add(Failed, fmt.Sprintf("the user %s cannot read %s", a.Name, some(r.unreadable)), chown)
	}
	if slices.Equal(r.unwritable, []string{"profiles"}) {
		c.add(Warning, fmt.Sprintf("the user %s cannot write profiles, so `bootd assign` and the dashboard cannot give roles", a.Name), chown)
	} else if r.unwritable != nil {
		c.add(Failed, fmt.Sprintf("the user %s cannot write %s", a.Name, some(r.unwritable)), chown)
	}
	if r.readOnly != nil {
		state := Failed
		if slices.Equal(r.readOnly, []string{"profiles"}) {
			state = Warning
		}
		c.add(state, "a read-only filesystem holds "+some(r.readOnly), "mount it read-write; if the kernel made it read-only, `dmesg` says why")
	}
	if c.State == Passed {
		c.describe("the user %s can use the site", a.Name)
	}
	if c.State != Failed {
		e.loadSite()
		e.checkClosed(c, dir)
	}
}

// checkClosed warns of a site that has secrets, and that any user may enter.
func (e *exam) checkClosed(c *Check, dir string) {
	info, err := os.Stat(dir)
	if err != nil || info.Mode()&0o001 == 0 {
		return
	}
	secrets := slices.DeleteFunc(e.snapshot.Secrets(dir), func(name string) bool {
		entries, err := os.ReadDir(filepath.Join(dir, name))
		return errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0
	})
	if len(secrets) > 0 {
		c.add(Warning, "every user of this box may enter the site, which has secrets in "+some(secrets), "run `chmod o-rwx "+shellword.Quote(dir)+"`")
	}
}

// checkAdminFiles finds what serve would lack for the admin address.
func (e *exam) checkAdminFiles(c *Check) {
	if !e.cfg.Admin.IsValid() {
		return
	}
	if _, err := e.cfg.AdminToken(); err != nil && e.cfg.AdminTokenFile != "" {
		c.add(Failed, err.Error(), "mend that file, or the setting")
	} else if err != nil && !e.report.Running {
		// The environment of serve may have another token than this one.
		c.add(Warning, err.Error(), "mend that, unless `bootd serve` gets a token from its own environment")
	}
	if files := e.cfg.AdminTLS; files.Cert != "" {
		if _, err := tls.LoadX509KeyPair(files.Cert, files.Key); err != nil {
			c.add(Failed, "admin.tls: "+err.Error(), "name a certificate and its key that the user "+e.server.Name+" can read")
		}
	}
}

func (e *exam) checkSpace(_ context.Context, c *Check) {
	seen := map[unix.Fsid]bool{}
	var free []string
	for _, need := range []struct {
		dir, without string
		least        uint64
	}{
		{"assets", "for a discovery image", leastForAssets},
		{"state", "to record leases and installs, and bootd then offers no boot file", leastForState},
	} {
		path := nearestExisting(filepath.Join(e.Dir, need.dir))
		var disk unix.Statfs_t
		if err := unix.Statfs(path, &disk); err != nil {
			c.add(Warning, fmt.Sprintf("the free space in %s is not known: %v", path, err), "run `bootd doctor` as root")
			continue
		}
		if seen[disk.Fsid] && disk.Fsid != (unix.Fsid{}) {
			continue
		}
		seen[disk.Fsid] = true
		bytes := disk.Bavail * uint64(disk.Bsize)
		has := fmt.Sprintf("%s free in %s", inventory.DiskSize(bytes), path)
		const cure = "free some space there, or move the site to a larger disk"
		switch {
		case disk.Files > 0 && disk.Ffree == 0:
			c.add(Failed, "there is no free inode in "+path, "remove some files there")
		case bytes < need.least:
			c.add(Failed, has+" is too little "+need.without, cure)
		case bytes < roomy && need.dir == "assets":
			c.add(Warning, has+" may be too little for another SCOS image", cure)
		case !slices.Contains(free, has):
			free = append(free, has)
		}
	}
	c.describe("%s", strings.Join(free, ", "))
}
