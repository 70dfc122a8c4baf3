package store

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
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

// holder is a record with at most one consent.
type holder struct {
	Order   string
	Doubted bool
}

// running is an open store with one table of holders.
type running struct {
	*Store
	t       *testing.T
	bolt    *Bolt
	table   *Table[holder]
	loaded  holder
	doubted bool
}

func open(t *testing.T, dir string, runtimeDirs ...string) *running {
	t.Helper()
	r := &running{t: t, bolt: NewBolt(dir)}
	r.Store = New(Options{Dir: dir, Backend: r.bolt, RuntimeDirs: runtimeDirs, Now: time.Now})
	r.table = Declare(r.Store, Table[holder]{
		Bucket: Hosts,
		Load:   func(_ *Tx, records map[string]holder) { r.loaded = records["h"] },
		Consents: func(h holder) []string {
			if h.Order == "" || h.Doubted {
				return nil
			}
			return []string{h.Order}
		},
		Doubt: func(h holder, _ string) holder {
			h.Doubted, r.doubted = true, true
			return h
		},
	})
	must(t, errors.Join(r.Open(), r.Down()))
	return r
}

// order stores an order, or with "" none, or with "forget" no record at all.
func (r *running) order(id string) error {
	return r.Queue(func(tx *Tx) {
		if id == "forget" {
			r.table.Delete(tx, "h")
		} else {
			r.table.Put(tx, "h", holder{Order: id})
		}
	}).Wait(r.t.Context())
}

// store makes each order in turn, and closes the store.
func (r *running) store(orders ...string) {
	r.t.Helper()
	for _, id := range orders {
		must(r.t, r.order(id))
	}
	r.Close()
	must(r.t, r.bolt.Close())
}

func newBox(t *testing.T) box {
	dir := t.TempDir()
	b := box{t, filepath.Join(dir, "state"), filepath.Join(dir, "copy"), runtimeDir(t)}
	b.open().store("o")
	b.sh(`cp -a "$state" "$copy"`)
	return b
}

func (b box) open() *running { return open(b.T, b.state, b.runtime) }

func (b box) sh(script string) {
	b.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Env = append(os.Environ(), "state="+b.state, "copy="+b.copy, "runtime="+b.runtime)
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v: %s", script, err, out)
	}
}

func (b box) stands(dir string, runtimeDirs ...string) {
	b.Helper()
	r := open(b.T, dir, runtimeDirs...)
	r.store()
	if r.loaded != (holder{Order: "o"}) {
		b.Errorf("the order should stand, and is %+v", r.loaded)
	}
}

// waits also finds that the doubt is stored, and so is raised only once.
func (b box) waits(dir string) {
	b.Helper()
	for _, first := range []bool{true, false} {
		r := open(b.T, dir, b.runtime)
		r.store()
		if !r.loaded.Doubted || r.doubted != first {
			b.Errorf("the order should wait, and is %+v; doubted just now: %v", r.loaded, r.doubted)
		}
	}
}

func (b box) hasMarkers(want int) {
	b.Helper()
	if files, err := os.ReadDir(b.runtime); err != nil || len(files) != want {
		b.Errorf("the markers are %v, want %d: %v", files, want, err)
	}
}

var rollbacks = map[string]string{
	"the directory is swapped": `mv "$state" "$state.gone" && mv "$copy" "$state"`,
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
		b.stands(b.state, b.runtime)
	}
}

func TestNoRollbackBringsBackAnOrderThatHasEnded(t *testing.T) {
	for end, change := range map[string]string{
		"cancelled": "",
		"replaced":  "p",
		"forgotten": "forget",
	} {
		for name, rollback := range rollbacks {
			t.Run(end+" and "+name, func(t *testing.T) {
				b := newBox(t)
				b.open().store(change)
				b.sh(rollback)
				b.waits(b.state)
				b.hasMarkers(0)
			})
		}
	}
}

func TestAnOrderWaitsAfterTheBoxRestarts(t *testing.T) {
	b := newBox(t)
	b.sh(`rm -r "$runtime"`)
	b.waits(b.state)
	b.open().store("o")
	b.stands(b.state, b.runtime)
}

func TestAnOrderWaitsInACopyAndDoesNotComeBackInTheOriginal(t *testing.T) {
	b := newBox(t)
	b.waits(b.copy)
	open(t, b.copy, b.runtime).store("")
	b.waits(b.state)
}

func TestSitesShareARuntimeDirectory(t *testing.T) {
	b := newBox(t)
	other := t.TempDir()
	open(t, other, b.runtime).store("o", "")
	open(t, other, b.runtime).store()
	b.stands(b.state, b.runtime)

	link := filepath.Join(other, "link")
	must(t, os.Symlink(b.state, link))
	b.stands(link, b.runtime)
}

func TestAMarkerCountsAndEndsInEveryRuntimeDirectory(t *testing.T) {
	b := newBox(t)
	better := runtimeDir(t)
	b.stands(b.state, better, b.runtime)
	open(t, b.state, better, b.runtime).store("")
	b.sh(rollbacks["copied over it"])
	b.waits(b.state)
}

func TestAFailedCommit(t *testing.T) {
	fail := func(b box, orders ...string) {
		b.Helper()
		r := b.open()
		r.Queue(func(tx *Tx) { r.table.Put(tx, "", holder{}) }) // bbolt refuses an empty key.
		for _, id := range orders {
			if r.order(id) == nil {
				b.Fatal("the commit succeeded")
			}
		}
		r.store()
	}
	t.Run("still ends an order", func(t *testing.T) {
		b := newBox(t)
		fail(b, "")
		b.waits(b.state)
	})
	t.Run("leaves no marker of a new order", func(t *testing.T) {
		b := newBox(t)
		fail(b, "p")
		b.hasMarkers(0)
	})
	t.Run("that is taken back leaves the order standing", func(t *testing.T) {
		b := newBox(t)
		fail(b, "", "o")
		b.stands(b.state, b.runtime)
	})
	t.Run("into a file that was replaced still ends an order", func(t *testing.T) {
		b := newBox(t)
		r := b.open()
		b.sh(rollbacks["the directory is swapped"])
		if r.order("") == nil {
			t.Fatal("the commit succeeded")
		}
		r.store()
		b.waits(b.state)
	})
}

func TestACrashInTheMiddleOfACommitKeepsTheStoredOrder(t *testing.T) {
	b := newBox(t)
	r := b.open()
	r.store()
	atTheCrash, crash, id := runtimeDir(t), errors.New("killed"), recordID{Hosts, "h"}
	err := r.markers.around(consentSet{id: {consentOf(id, "p")}}, func() error {
		must(t, os.CopyFS(atTheCrash, os.DirFS(b.runtime)))
		return crash
	})
	if !errors.Is(err, crash) {
		t.Fatal(err)
	}
	b.runtime = atTheCrash
	b.hasMarkers(2)
	b.stands(b.state, b.runtime)
	b.hasMarkers(1)
}

func TestWithoutARuntimeDirectoryAnOrderLastsAsLongAsTheProcess(t *testing.T) {
	for why, spoil := range map[string]string{
		"other users may write": `chmod g+w "$runtime"`,
		"is not a directory":    `mv "$runtime" "$copy.real" && ln -s "$copy.real" "$runtime"`,
	} {
		t.Run(why, func(t *testing.T) {
			b := newBox(t)
			b.sh(spoil)
			b.waits(b.state)
			r := b.open()
			if err := r.CheckRuntimeDirs(); !strings.Contains(fmt.Sprint(err), why) {
				t.Errorf("got %v", err)
			}
			r.store("o")
			b.waits(b.state)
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
