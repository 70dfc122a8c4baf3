package store

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/internal/host"
)

func runtimeDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "bootd-test-")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// box has a state directory with an open order, and a copy of that directory.
type box struct {
	*testing.T
	state, copy, runtime string
}

func ordered() Records { return withOrder(&host.Order{ID: "o"}) }

// failing adds what bbolt refuses, which is an empty key.
func failing(change Records) Records {
	change.Milestones = map[string]*time.Time{"": &when}
	return change
}

func newBox(t *testing.T) box {
	dir := t.TempDir()
	b := box{t, filepath.Join(dir, "state"), filepath.Join(dir, "copy"), runtimeDir(t)}
	reopenWith(t, b.store(), ordered())
	b.sh(`cp -a "$state" "$copy"`)
	return b
}

func (b box) store() *Bolt { return New(b.state, b.runtime) }

func (b box) open() *Bolt {
	s := b.store()
	_, err := s.Load()
	must(b.T, err)
	b.Cleanup(func() { _ = s.Close() })
	return s
}

func (b box) sh(script string) {
	b.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Env = append(os.Environ(), "state="+b.state, "copy="+b.copy, "runtime="+b.runtime)
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v: %s", script, err, out)
	}
}

func (b box) stands(s *Bolt) {
	b.Helper()
	got := reopenWith(b.T, s)
	if order := got.Hosts[mac.Dashes()].Order; order == nil || order.ID != "o" || order.Unconfirmed || got.Doubted != nil {
		b.Errorf("the order should stand, and is %+v; restored: %v", order, got.Doubted)
	}
}

// waits also finds that the doubt is stored, and reported only once.
func (b box) waits(s *Bolt) {
	b.Helper()
	for _, restored := range [][]string{{mac.Dashes()}, nil} {
		got := reopenWith(b.T, s)
		if order := got.Hosts[mac.Dashes()].Order; order == nil || !order.Unconfirmed || !slices.Equal(got.Doubted, restored) {
			b.Errorf("the order should wait, and is %+v; restored: %v", order, got.Doubted)
		}
	}
}

func (b box) hasWitnesses(want int) {
	b.Helper()
	if files, err := os.ReadDir(b.runtime); err != nil || len(files) != want {
		b.Errorf("the witnesses are %v, want %d: %v", files, want, err)
	}
}

var rollbacks = map[string]string{
	"the directory is swapped": `rm -r "$state" && mv "$copy" "$state"`,
	"copied over it":           `cp -a "$copy/." "$state"`,
	"in the same inode":        `cat "$copy/bootd.db" >"$state/bootd.db" && touch -r "$copy/bootd.db" "$state/bootd.db"`,
}

func TestAnOpenOrderOutlastsWhatIsDoneToItsFiles(t *testing.T) {
	scripts := []string{`chown -R "$(id -u):$(id -g)" "$state"`, `chmod -R u+rwX "$state"`, `find "$state" -exec touch {} +`}
	for _, rollback := range rollbacks {
		scripts = append(scripts, rollback)
	}
	for _, script := range scripts {
		b := newBox(t)
		b.sh(script)
		b.stands(b.store())
	}
}

func TestNoRollbackBringsBackAnOrderThatHasEnded(t *testing.T) {
	for end, change := range map[string]Records{
		"cancelled": withOrder(nil),
		"replaced":  withOrder(&host.Order{ID: "p"}),
		"forgotten": {Hosts: map[string]*host.Host{mac.Dashes(): nil}},
	} {
		for name, rollback := range rollbacks {
			t.Run(end+" and "+name, func(t *testing.T) {
				b := newBox(t)
				reopenWith(t, b.store(), change)
				b.sh(rollback)
				b.waits(b.store())
				b.hasWitnesses(0)
			})
		}
	}
}

func TestAnOrderWaitsAfterTheBoxRestarts(t *testing.T) {
	b := newBox(t)
	b.sh(`rm -r "$runtime"`)
	b.waits(b.store())
	reopenWith(t, b.store(), ordered())
	b.stands(b.store())
}

func TestAnOrderWaitsInACopyAndDoesNotComeBackInTheOriginal(t *testing.T) {
	b := newBox(t)
	b.waits(New(b.copy, b.runtime))
	reopenWith(t, New(b.copy, b.runtime), withOrder(nil))
	b.waits(b.store())
}

func TestSitesShareARuntimeDirectory(t *testing.T) {
	b := newBox(t)
	other := t.TempDir()
	reopenWith(t, New(other, b.runtime), ordered(), withOrder(nil))
	reopenWith(t, New(other, b.runtime))
	b.stands(b.store())

	link := filepath.Join(other, "link")
	must(t, os.Symlink(b.state, link))
	b.stands(New(link, b.runtime))
}

func TestAWitnessCountsAndEndsInEveryRuntimeDirectory(t *testing.T) {
	b := newBox(t)
	better := runtimeDir(t)
	b.stands(New(b.state, better, b.runtime))
	reopenWith(t, New(b.state, better, b.runtime), withOrder(nil))
	b.sh(rollbacks["copied over it"])
	b.waits(b.store())
}

func TestABootstrapsRightToAnOrderEndsWithThatOrder(t *testing.T) {
	b := newBox(t)
	installed := withOrder(nil)
	installed.Hosts[mac.Dashes()].Reusable = "install"
	id := installed.Hosts[mac.Dashes()].Consents()[0]
	reopenWith(t, b.store(), installed)
	b.sh(`cp -a "$state/." "$copy"`)
	if h := reopenWith(t, b.store(), withOrder(&host.Order{ID: id, Reuse: true}), withOrder(nil)).Hosts[mac.Dashes()]; h.Reusable == "" {
		t.Error("a restart ended the right")
	}
	b.sh(rollbacks["in the same inode"])
	if got := reopenWith(t, b.store()); len(got.Hosts[mac.Dashes()].Consents()) != 0 || got.Doubted != nil {
		t.Errorf("got %+v; restored: %v", got.Hosts[mac.Dashes()], got.Doubted)
	}
}

func TestAFailedCommit(t *testing.T) {
	fail := func(b box, changes ...Records) {
		b.Helper()
		s := b.open()
		for _, change := range changes {
			if s.Commit(failing(change)) == nil {
				b.Fatal("the commit succeeded")
			}
		}
		must(b.T, s.Close())
	}
	t.Run("still ends an order", func(t *testing.T) {
		b := newBox(t)
		fail(b, withOrder(nil))
		b.waits(b.store())
	})
	t.Run("leaves no witness of a new order", func(t *testing.T) {
		b := newBox(t)
		fail(b, withOrder(&host.Order{ID: "p"}))
		b.hasWitnesses(0)
	})
	t.Run("that is taken back leaves the order standing", func(t *testing.T) {
		b := newBox(t)
		fail(b, withOrder(nil), ordered())
		b.stands(b.store())
	})
	t.Run("into a file that was replaced still ends an order", func(t *testing.T) {
		b := newBox(t)
		s := b.open()
		b.sh(rollbacks["the directory is swapped"])
		if s.Commit(withOrder(nil)) == nil {
			t.Fatal("the commit succeeded")
		}
		b.waits(b.store())
	})
}

func TestACrashInTheMiddleOfACommitKeepsTheStoredOrder(t *testing.T) {
	b := newBox(t)
	s := b.open()
	atTheCrash := runtimeDir(t)
	crash := errors.New("killed")
	err := s.witnesses.around(withOrder(&host.Order{ID: "p"}).Hosts, func() error {
		must(t, os.CopyFS(atTheCrash, os.DirFS(b.runtime)))
		return crash
	})
	if !errors.Is(err, crash) {
		t.Fatal(err)
	}
	must(t, s.Close())
	b.runtime = atTheCrash
	b.hasWitnesses(2)
	b.stands(b.store())
	b.hasWitnesses(1)
}

func TestWithoutARuntimeDirectoryAnOrderLastsAsLongAsTheProcess(t *testing.T) {
	for why, spoil := range map[string]string{
		"other users may write": `chmod g+w "$runtime"`,
		"is not a directory":    `mv "$runtime" "$copy.real" && ln -s "$copy.real" "$runtime"`,
	} {
		t.Run(why, func(t *testing.T) {
			b := newBox(t)
			b.sh(spoil)
			s := b.store()
			if err := s.CheckRuntimeDirs(); !strings.Contains(fmt.Sprint(err), why) {
				t.Errorf("got %v", err)
			}
			b.waits(s)
			reopenWith(t, s, ordered())
			b.stands(s)
			b.waits(b.store())
		})
	}
}

func TestARuntimeDirectoryIsInMemory(t *testing.T) {
	// /proc stands for a disk, as the temporary directory may be a tmpfs.
	if err := claimRuntimeDir("/proc/bootd"); !strings.Contains(fmt.Sprint(err), "/proc is not a tmpfs") {
		t.Errorf("got %v", err)
	}
	dir := filepath.Join(runtimeDir(t), "new")
	must(t, claimRuntimeDir(dir))
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("got %v, %v", info, err)
	}
}
