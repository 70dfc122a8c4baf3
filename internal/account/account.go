// Package account looks users up, and lets root act as one of them.
package account

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The capabilities of bootd.service, as masks.
const (
	BindCapability = 1 << unix.CAP_NET_BIND_SERVICE
	RawCapability  = 1 << unix.CAP_NET_RAW
)

// User is a user of this box.
type User struct {
	Name     string
	UID, GID int
	Groups   []int
}

// Lookup finds a user by name or by number. If there is none, only Name is set.
func Lookup(name string) (u User, found bool) {
	entry, err := user.Lookup(name)
	if err != nil {
		entry, err = user.LookupId(name)
	}
	if err != nil {
		return User{Name: name}, false
	}
	return fromEntry(entry), true
}

func fromEntry(entry *user.User) User {
	u := User{Name: entry.Username}
	u.UID, _ = strconv.Atoi(entry.Uid) // on Linux these are numbers
	u.GID, _ = strconv.Atoi(entry.Gid)
	groups, _ := entry.GroupIds() // its own group is known all the same
	for _, group := range groups {
		gid, _ := strconv.Atoi(group)
		u.Groups = append(u.Groups, gid)
	}
	return u
}

// Name gives a user's name, or else the number as text.
func Name(uid int) string {
	if entry, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return entry.Username
	}
	return strconv.Itoa(uid)
}

// OwnerOf gives the owner of a directory, if that exists. A container may know no
// such user, and then the directory's own numbers are used.
func OwnerOf(dir string) (u User, exists bool) {
	var info unix.Stat_t
	if unix.Stat(dir, &info) != nil {
		return u, false
	}
	uid := strconv.Itoa(int(info.Uid))
	if entry, err := user.LookupId(uid); err == nil {
		return fromEntry(entry), true
	}
	return User{Name: uid, UID: int(info.Uid), GID: int(info.Gid)}, true
}

// Do runs f with the user's rights to files, so that the kernel judges ACLs and
// the directories on the way too. Goroutines that f starts have this process's.
func (u User) Do(f func()) error {
	if u.UID == os.Geteuid() {
		f()
		return nil
	}
	done := make(chan error)
	go func() {
		// The thread is never unlocked, so it ends with the goroutine.
		runtime.LockOSThread()
		err := errors.Join(unix.Setgroups(u.Groups), setIDs(unix.SYS_SETRESGID, u.GID), setIDs(unix.SYS_SETRESUID, u.UID))
		if err == nil {
			f()
		}
		done <- err
	}()
	return <-done
}

// setIDs changes the calling thread alone, where Go's Setuid would change them all.
func setIDs(call uintptr, id int) error {
	if _, _, errno := unix.RawSyscall(call, uintptr(id), uintptr(id), uintptr(id)); errno != 0 {
		return errno
	}
	return nil
}

// Become makes root's process the user's for good. It keeps the capabilities of
// bootd.service, which the programs that it starts do not inherit.
func (u User) Become() error { return u.become(0) }

// BecomeReadingAll is [User.Become], but the calling thread can still read every
// file. In return it follows no link in dir, where the user could plant one. If
// dir holds links or cannot be shielded from them, it reads only what the user can.
func (u User) BecomeReadingAll(dir string) error {
	if holdsLinks(dir) || shieldFromLinks(dir) != nil {
		return u.Become()
	}
	return u.become(1 << unix.CAP_DAC_READ_SEARCH)
}

// become keeps the extra capabilities on the calling thread only.
func (u User) become(extra uint32) error {
	header := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held, kept [2]unix.CapUserData
	if err := unix.Capget(header, &held[0]); err != nil {
		return err
	}
	if err := onAllThreads(unix.SYS_PRCTL, unix.PR_SET_KEEPCAPS, 1); err != nil {
		return err
	}
	if err := errors.Join(syscall.Setgroups(u.Groups), syscall.Setgid(u.GID)); err != nil {
		return err
	}
	if err := syscall.Setuid(u.UID); err != nil {
		return err
	}
	kept[0].Permitted = held[0].Permitted & (BindCapability | RawCapability | extra)
	kept[0].Effective = held[0].Permitted & (BindCapability | RawCapability)
	if err := onAllThreads(unix.SYS_CAPSET, uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(&kept))); err != nil {
		return err
	}
	kept[0].Effective = kept[0].Permitted
	return unix.Capset(header, &kept[0])
}

// BecomeOnOtherThreads gives every thread but the calling one the user's rights.
func (u User) BecomeOnOtherThreads() error {
	if err := errors.Join(syscall.Setgroups(u.Groups), syscall.Setegid(u.GID), syscall.Seteuid(u.UID)); err != nil {
		return err
	}
	return errors.Join(setIDs(unix.SYS_SETRESUID, 0), setIDs(unix.SYS_SETRESGID, 0))
}

// onAllThreads makes a system call on every thread. Go cannot do that in a build
// with cgo, so there the other threads keep no capability.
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
