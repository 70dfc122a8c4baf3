package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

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
	info, err := statRuntimeDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		if err := checkInMemory(filepath.Dir(dir)); err != nil {
			return err
		}
		if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		info, err = statRuntimeDir(dir)
	}
	switch {
	case err != nil:
		return err
	case info.Mode&unix.S_IFMT != unix.S_IFDIR:
		return fmt.Errorf("%s is not a directory", dir)
	case int(info.Uid) != os.Geteuid():
		return fmt.Errorf("%s belongs to another user", dir)
	case info.Mode&0o022 != 0:
		return fmt.Errorf("other users may write %s", dir)
	}
	return checkInMemory(dir)
}

// statRuntimeDir follows no link, as anyone can make one in /dev/shm.
func statRuntimeDir(dir string) (info unix.Stat_t, err error) {
	if err := unix.Lstat(filepath.Clean(dir), &info); err != nil {
		return info, fmt.Errorf("%s: %w", dir, err)
	}
	return info, nil
}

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
