package site

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// stamp tells, without reading a file, whether it may have changed. It has the
// inode and ctime because rsync and cp -p keep the mtime. A missing file's is zero.
type stamp struct {
	device, inode uint64
	size          int64
	mtime, ctime  syscall.Timespec
}

func stampOf(path string) stamp {
	var st syscall.Stat_t
	if syscall.Stat(path, &st) != nil {
		return stamp{}
	}
	return stamp{device: st.Dev, inode: st.Ino, size: st.Size, mtime: st.Mtim, ctime: st.Ctim}
}

func (s stamp) sameFile(other stamp) bool {
	return s.inode != 0 && s.inode == other.inode && s.device == other.device
}

// tick is longer than the steps in which Linux advances file times.
const tick = 20 * time.Millisecond

// settled reports whether any write after now will give another stamp. File
// times advance in ticks, which are whole seconds on some file systems, and lie
// ahead once the clock is set back.
func (s stamp) settled(now time.Time) bool {
	step := tick
	if s.ctime.Nsec == 0 {
		step = 2 * time.Second
	}
	return now.Sub(time.Unix(s.ctime.Unix())).Abs() > step
}

// stampAll stamps each path and all that is below it, and lists the directories.
func stampAll(paths []string) (stamps []stamp, dirs []string) {
	// A link to / must not send every look through the whole machine.
	const enough = 10000
	for _, root := range paths {
		// The way to a missing file can appear one directory at a time, and each
		// needs its own watch.
		nearest := root
		for stampOf(nearest) == (stamp{}) && nearest != filepath.Dir(nearest) {
			nearest = filepath.Dir(nearest)
		}
		stamps = append(stamps, stampOf(nearest))
		// What cannot be read here fails the translation, which reports it.
		_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
			if len(stamps) > enough {
				return fs.SkipAll
			}
			if err == nil {
				stamps = append(stamps, stampOf(filepath.Join(root, name)))
				if entry.IsDir() {
					dirs = append(dirs, filepath.Join(root, name))
				}
			}
			return nil
		})
	}
	return stamps, dirs
}
