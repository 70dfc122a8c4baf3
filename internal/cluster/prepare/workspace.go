package prepare

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

const (
	workPrefix = ".prepare-"
	configName = "install-config.yaml"
	// copyName is one that the installer does not read, should the operator
	// run it on the finished directory.
	copyName = configName + ".bak"
)

// installerFiles show that the installer has worked in a directory.
var installerFiles = []string{
	"auth", "bootstrap.ign", "master.ign", "worker.ign", site.InPlaceName, "metadata.json",
	".openshift_install_state.json", "manifests", "openshift",
}

// workspace is a private directory that becomes the cluster directory.
type workspace struct {
	dir, cluster string
	lock         *os.File
	settings     *config.Config
}

func openWorkspace(siteDir string, cfg *config.Config) (*workspace, error) {
	// The site directory's own lock is that of `bootd serve`, which may be running.
	state := filepath.Join(siteDir, "state")
	if err := os.MkdirAll(state, 0o700); err != nil {
		return nil, unwritable(err)
	}
	lock, err := os.Open(state)
	if err != nil {
		return nil, unwritable(err)
	}
	w := &workspace{cluster: filepath.Join(siteDir, cfg.Cluster.Dir()), lock: lock, settings: cfg}
	if err := w.create(siteDir); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

// create takes the lock, and makes the directory.
func (w *workspace) create(siteDir string) error {
	if err := unix.Flock(int(w.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return errors.New("another `bootd cluster prepare` is running on this site: wait for it to end")
	} else if err != nil {
		return unwritable(err)
	}
	if _, err := w.filesToKeep(); err != nil {
		return err
	}
	// A run that was killed leaves secrets behind.
	names, err := fs.Glob(os.DirFS(siteDir), workPrefix+"*")
	for _, name := range names {
		err = errors.Join(err, os.RemoveAll(filepath.Join(siteDir, name)))
	}
	if err == nil {
		w.dir, err = os.MkdirTemp(siteDir, workPrefix)
	}
	return unwritable(err)
}

func (w *workspace) close() {
	_ = os.RemoveAll(w.dir)
	// Closing is not enough: a process that is being started shares the lock until its exec.
	_ = unix.Flock(int(w.lock.Fd()), unix.LOCK_UN)
	_ = w.lock.Close()
}

func (w *workspace) write(name string, data []byte) error {
	return unwritable(atomicfile.Write(filepath.Join(w.dir, name), data, 0o600))
}

// show gives the path of a file in the cluster directory, from the site directory.
func (w *workspace) show(name string) string { return w.settings.Cluster.Dir() + "/" + name }

// filesToKeep names the files in the cluster directory, or says why that
// directory may not be replaced.
func (w *workspace) filesToKeep() (names []string, err error) {
	if info, err := os.Lstat(w.cluster); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a link or a file, and the new directory must take its place: move it away", w.cluster)
	}
	entries, err := os.ReadDir(w.cluster)
	if err != nil {
		return nil, unwritable(err)
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	for _, name := range installerFiles {
		if slices.Contains(names, name) {
			return nil, fmt.Errorf("%s is from an earlier install, which may be running: to start over, run %s, which archives it", w.show(name), w.settings.Command("reset"))
		}
	}
	if i := slices.IndexFunc(entries, fs.DirEntry.IsDir); i >= 0 {
		return nil, fmt.Errorf("%s is in the way: move it out of that directory", w.show(names[i]))
	}
	return names, nil
}

// publish puts the workspace in the cluster directory's place, in one step.
func (w *workspace) publish() error {
	if err := filepath.WalkDir(w.dir, makePrivate); err != nil {
		return unwritable(err)
	}
	// The downloads took a while, so the directory is looked at again.
	names, err := w.filesToKeep()
	if err != nil {
		return err
	}
	for _, name := range names {
		if name == configName {
			continue
		}
		if err := os.Link(filepath.Join(w.cluster, name), filepath.Join(w.dir, name)); err != nil {
			return fmt.Errorf("%s is in the way (%w): move it out of that directory", w.show(name), errors.Unwrap(err))
		}
	}
	if err := errors.Join(atomicfile.SyncDir(w.dir), os.MkdirAll(filepath.Dir(w.cluster), 0o755)); err != nil {
		return unwritable(err)
	}
	if len(names) == 0 {
		// Unlike os.Rename, this replaces an empty directory.
		err = unix.Rename(w.dir, w.cluster)
	} else {
		err = unix.Renameat2(unix.AT_FDCWD, w.dir, unix.AT_FDCWD, w.cluster, unix.RENAME_EXCHANGE)
	}
	if err != nil {
		return fmt.Errorf("cannot replace %s (%w): make it an empty directory that is no mount point, with any %s beside it", w.cluster, err, configName)
	}
	return unwritable(errors.Join(atomicfile.SyncDir(filepath.Dir(w.cluster)), atomicfile.SyncDir(filepath.Dir(w.dir))))
}

// makePrivate makes a file private and durable.
func makePrivate(path string, entry fs.DirEntry, err error) error {
	if err != nil {
		return err
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	perm := fs.FileMode(0o600)
	if entry.IsDir() {
		perm = 0o700
	}
	return errors.Join(f.Chmod(perm), f.Sync(), f.Close())
}

func unwritable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: run this as the user who owns the site, and check that its disk has room", err)
}
