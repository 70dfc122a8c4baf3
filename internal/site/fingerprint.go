package site

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// timeStep is longer than the steps in which Linux advances file times.
const timeStep = 20 * time.Millisecond

// fingerprint tells, without reading a file, whether it may have changed. It has
// the inode and ctime because rsync and cp -p keep the mtime. That of a missing
// file has only the path.
type fingerprint struct {
	path          string
	device, inode uint64
	size          int64
	mtime, ctime  syscall.Timespec
	// recent is true if the file was so new that another write could leave its
	// times the same. Such a file always counts as changed.
	recent bool
}

func fingerprintOf(path string) fingerprint {
	now := time.Now()
	var st syscall.Stat_t
	if syscall.Stat(path, &st) != nil {
		return fingerprint{path: path}
	}
	return fingerprint{path, st.Dev, st.Ino, st.Size, st.Mtim, st.Ctim, isRecent(time.Unix(st.Ctim.Unix()), now)}
}

// isRecent allows for file systems that keep whole seconds, and for file times
// that lie ahead because the clock was set back.
func isRecent(ctime, now time.Time) bool {
	step := timeStep
	if ctime.Nanosecond() == 0 {
		step = 2 * time.Second
	}
	return now.Sub(ctime).Abs() <= step
}

func (f fingerprint) changed() bool { return f.recent || fingerprintOf(f.path) != f }

// isAt reports whether path leads to the same file.
func (f fingerprint) isAt(path string) bool {
	other := fingerprintOf(path)
	return f.inode != 0 && f.inode == other.inode && f.device == other.device
}

// inputs are the fingerprints of the files that something was read from.
type inputs []fingerprint

// inputsOf fingerprints each path and all that is below it. A file that is added
// later changes the fingerprint of its directory.
func inputsOf(paths []string) (in inputs) {
	// A link to / must not send every rescan through the whole machine.
	const enough = 10000
	for _, root := range paths {
		in = append(in, fingerprintOf(root))
		// What cannot be walked cannot be read either, and the reader reports that.
		_ = fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, err error) error {
			if len(in) > enough {
				return fs.SkipAll
			}
			if err == nil && name != "." {
				in = append(in, fingerprintOf(filepath.Join(root, name)))
			}
			return nil
		})
	}
	return in
}

func (in inputs) changed() bool { return slices.ContainsFunc(in, fingerprint.changed) }

func (in inputs) size() (total int64) {
	for _, f := range in {
		total += f.size
	}
	return total
}

// readAtRest calls read, and calls it again a few times while the files at paths
// are still being written. It returns their fingerprints from just before the
// last call, so a write that read has missed shows as a change.
func readAtRest(paths []string, read func()) inputs {
	const maxTries = 5
	for try := 1; ; try++ {
		in := inputsOf(paths)
		read()
		if try == maxTries || !in.changed() {
			return in
		}
		time.Sleep(timeStep)
	}
}
