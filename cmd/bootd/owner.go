package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
)

var (
	// stayRoot has the commands that write nothing in the site, and either
	// need more than its owner may do or have no use for it.
	stayRoot = append([]string{"export"}, needNoSite...)
	// needNoSite has those that work for a user who may not enter the site.
	needNoSite = []string{"bootd", "doctor", "completion", "help", "manual", "version"}
	// readRootsFiles has those that take files from elsewhere, such as root's home.
	readRootsFiles = []string{"assets", "cluster", "import", "init", "restore"}
)

const (
	// networkCapabilities are those of bootd.service.
	networkCapabilities = 1<<unix.CAP_NET_BIND_SERVICE | 1<<unix.CAP_NET_RAW
	readCapability      = 1 << unix.CAP_DAC_READ_SEARCH
)

// actAsOwner makes root the user who owns the site before a command runs.
// So the service can use each file as soon as it exists, and no link or program
// that the owner has put there gets root's rights.
func (a *app) actAsOwner(cmd *cobra.Command, _ []string) error {
	top := cmd
	for top.HasParent() && top.Parent().HasParent() {
		top = top.Parent()
	}
	// Otherwise each of its files would be reported as a fault of the site.
	if _, err := os.Stat(a.dir + "/."); errors.Is(err, fs.ErrPermission) && !top.Hidden && !slices.Contains(needNoSite, top.Name()) {
		return fmt.Errorf("this user may not look into the site %s: run this with sudo, or name another site with --dir", a.dir)
	}
	// A site that is missing is for the command to make or to report.
	var site unix.Stat_t
	if os.Geteuid() != 0 || unix.Stat(a.dir, &site) != nil || site.Uid == 0 || slices.Contains(stayRoot, top.Name()) {
		return nil //nolint:nilerr // see above
	}
	owner := lookUpOwner(int(site.Uid), int(site.Gid))

	// What is left of root's rights over files belongs to this goroutine alone.
	runtime.LockOSThread()
	var err error
	switch {
	case top.Name() == "backup":
		// It makes the archive's file on this goroutine, and reads the site on another.
		err = owner.takeOtherThreads()
	case slices.Contains(readRootsFiles, top.Name()) && !holdsLinks(a.dir) && shieldFromLinks(a.dir) == nil:
		err = owner.become(readCapability)
	default:
		err = owner.become(0)
	}
	if err != nil {
		return fmt.Errorf("cannot act as user %s, who owns %s (%w): run this as that user", owner.name, a.dir, err)
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error { return owner.explain(run(cmd, args), args) }
	}
	return nil
}

type siteOwner struct {
	name     string
	uid, gid int
	groups   []int
}

// lookUpOwner settles for the directory's numbers, as a container may know no such user.
func lookUpOwner(uid, gid int) siteOwner {
	o := siteOwner{name: strconv.Itoa(uid), uid: uid, gid: gid}
	account, err := user.LookupId(o.name)
	if err != nil {
		return o
	}
	o.name = account.Username
	if gid, err := strconv.Atoi(account.Gid); err == nil {
		o.gid = gid
	}
	groups, _ := account.GroupIds()
	for _, group := range groups {
		if gid, err := strconv.Atoi(group); err == nil {
			o.groups = append(o.groups, gid)
		}
	}
	return o
}

// explain adds to a refusal, which root would not expect.
func (o siteOwner) explain(err error, args []string) error {
	unreachable := func(arg string) bool {
		_, err := os.Stat(arg)
		return strings.Contains(arg, "/") && errors.Is(err, fs.ErrPermission)
	}
	if err == nil || !strings.Contains(err.Error(), syscall.EACCES.Error()) && !slices.ContainsFunc(args, unreachable) {
		return err
	}
	return fmt.Errorf("%w (root acts here as user %s, who owns the site: put the file where that user can reach it, and `chown` it to that user)", err, o.name)
}

// become keeps the network's capabilities, and extra ones on the calling
// thread. Programs that bootd starts inherit none.
func (o siteOwner) become(extra uint32) error {
	header := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held, kept [2]unix.CapUserData
	if err := unix.Capget(header, &held[0]); err != nil {
		return err
	}
	if err := onAllThreads(unix.SYS_PRCTL, unix.PR_SET_KEEPCAPS, 1); err != nil {
		return err
	}
	if err := errors.Join(syscall.Setgroups(o.groups), syscall.Setgid(o.gid)); err != nil {
		return err
	}
	if err := syscall.Setuid(o.uid); err != nil {
		return err
	}
	kept[0].Permitted = held[0].Permitted & (networkCapabilities | extra)
	kept[0].Effective = held[0].Permitted & networkCapabilities
	if err := onAllThreads(unix.SYS_CAPSET, uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(&kept))); err != nil {
		return err
	}
	kept[0].Effective = kept[0].Permitted
	return unix.Capset(header, &kept[0])
}

// takeOtherThreads leaves only the calling thread root.
func (o siteOwner) takeOtherThreads() error {
	if err := errors.Join(syscall.Setgroups(o.groups), syscall.Setegid(o.gid), syscall.Seteuid(o.uid)); err != nil {
		return err
	}
	for _, call := range []uintptr{unix.SYS_SETRESUID, unix.SYS_SETRESGID} {
		if _, _, errno := syscall.RawSyscall(call, 0, 0, 0); errno != 0 {
			return errno
		}
	}
	return nil
}

// onAllThreads reaches only the calling one in a build with cgo, whose other
// threads then keep no capability.
//
//go:uintptrescapes
func onAllThreads(call, first, second uintptr) error {
	_, _, errno := syscall.AllThreadsSyscall(call, first, second, 0)
	if errno == syscall.ENOTSUP {
		_, _, errno = syscall.RawSyscall(call, first, second, 0)
	}
	if errno != 0 {
		return errno
	}
	return nil
}

// holdsLinks reports whether shieldFromLinks would cut off a part of the site.
func holdsLinks(dir string) bool {
	return filepath.WalkDir(dir+"/", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fs.ModeSymlink {
			return fs.ErrExist
		}
		return nil
	}) != nil
}

// shieldFromLinks gives the calling thread a view of dir in which the kernel
// follows no link, not even one that is made later. It takes Linux 5.14.
func shieldFromLinks(dir string) error {
	current, err := unix.Getwd()
	if err != nil {
		return err
	}
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	}
	// Without this, the mount would show outside too.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	site, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}
	if !filepath.IsAbs(site) {
		site = filepath.Join(current, site)
	}
	if err := unix.Mount(site, site, "", unix.MS_REC|unix.MS_BIND, ""); err != nil {
		return err
	}
	// The working directory may be under the new mount.
	if err := unix.Chdir(current); err != nil {
		return err
	}
	return unix.MountSetattr(unix.AT_FDCWD, site, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSYMFOLLOW})
}
