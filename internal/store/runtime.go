package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// RuntimeDirs gives the places where this user's bootd may keep markers, the
// best first. A marker counts in any of them, so it does not matter whether
// systemd or a person starts bootd next.
func RuntimeDirs() []string {
	uid := os.Geteuid()
	dirs := filepath.SplitList(os.Getenv("RUNTIME_DIRECTORY"))
	if !slices.Contains(dirs, "/run/bootd") {
		dirs = append(dirs, "/run/bootd")
	}
	return append(dirs, fmt.Sprintf("/run/user/%d/bootd", uid), fmt.Sprintf("/dev/shm/bootd-%d", uid))
}

// claimRuntimeDir makes dir if it is missing. It returns an error unless dir is
// in memory, where no rollback of a disk reaches, and only this user can write it.
func claimRuntimeDir(dir string) error {
	// No link is followed, as anyone can make one in /dev/shm. A trailing slash would do that.
	dir = filepath.Clean(dir)
	info, err := os.Lstat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		if err := checkInMemory(filepath.Dir(dir)); err != nil {
			return err
		}
		if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		info, err = os.Lstat(dir)
	}
	switch {
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is not a directory", dir)
	case !isOwn(info):
		return fmt.Errorf("%s belongs to another user", dir)
	case info.Mode()&0o022 != 0:
		return fmt.Errorf("other users may write %s", dir)
	}
	return checkInMemory(dir)
}

// isOwn reports whether a file belongs to this process's user.
func isOwn(info fs.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }

func checkInMemory(dir string) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	if disk.Type != unix.TMPFS_MAGIC && disk.Type != unix.RAMFS_MAGIC {
		return fmt.Errorf("%s is not a tmpfs", dir)
	}
	return nil
}
