package site

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/site/assets"
)

// run starts the watcher and gives a wait for a delivered snapshot. check sees
// every snapshot on the way.
func (f *fixture) run(rescan time.Duration, check func(*Snapshot)) (await func(func(*Snapshot) bool)) {
	f.rescan = rescan
	ctx, stop := context.WithCancel(context.Background())
	snaps, done := make(chan *Snapshot, 1000), make(chan error)
	go func() { done <- f.Run(ctx, func(s *Snapshot) { snaps <- s }) }()
	f.Cleanup(func() {
		stop()
		f.must(<-done)
	})
	return func(wanted func(*Snapshot) bool) {
		f.Helper()
		for {
			select {
			case snap := <-snaps:
				if check(snap); wanted(snap) {
					return
				}
			case <-time.After(30 * time.Second):
				f.Fatalf("no such snapshot; the last has problems %v", f.Snapshot().Problems)
			}
		}
	}
}

func (f *fixture) link(target, name string) {
	f.must(os.Symlink(target, f.at(name+".new")), os.Rename(f.at(name+".new"), f.at(name)))
}

func named(name string) func(*Snapshot) bool {
	return func(s *Snapshot) bool { return s.ByMAC[mac(1)].Hostname == name }
}

// The rescan is off, so each save must be noticed through inotify, and the
// next shows that the watches survived it.
func TestEveryWayToSave(t *testing.T) {
	for name, save := range map[string]func(f *fixture, round, text string){
		"in place": func(f *fixture, _, text string) { f.write(fileA, text) },
		"vim": func(f *fixture, _, text string) {
			f.write("profiles/4913", "")
			f.must(os.Remove(f.at("profiles/4913")), os.Rename(f.at(fileA), f.at(fileA+"~")))
			f.Refresh()
			f.write(fileA, text)
			f.must(os.Remove(f.at(fileA + "~")))
		},
		"truncate, pause, write": func(f *fixture, _, text string) {
			f.edit(fileA, "")
			f.write(fileA, text)
		},
		"rsync, same size and time": func(f *fixture, _, text string) {
			f.write("profiles/.a.yaml.Xy12Zq", text)
			temp := f.at("profiles/.a.yaml.Xy12Zq")
			f.must(os.Chtimes(temp, time.Unix(1, 0), time.Unix(1, 0)), os.Rename(temp, f.at(fileA)))
		},
		"git checkout": func(f *fixture, _, text string) {
			f.must(os.Remove(f.at(fileA)))
			f.write(fileA, text)
		},
		"under a new name": func(f *fixture, round, text string) {
			f.write("next", text)
			f.must(os.Remove(f.at(f.Snapshot().Profiles[0].File)), os.Rename(f.at("next"), f.at("profiles/"+round+".yml")))
		},
		"ConfigMap": func(f *fixture, round, text string) {
			f.write("profiles/.."+round+"/a.yaml", text)
			if f.link(".."+round, "profiles/..data"); round == "v0" {
				f.link("..data/a.yaml", fileA)
			}
		},
		"target of a link": func(f *fixture, round, text string) {
			if f.write("../dotfiles/a", text); round == "v0" {
				f.link(f.at("../dotfiles/a"), fileA)
			}
		},
		"directory replaced": func(f *fixture, round, text string) {
			f.write("next/a.yaml", text)
			f.must(os.Rename(f.at("profiles"), f.at(round)))
			f.Refresh()
			f.must(os.Rename(f.at("next"), f.at("profiles")))
		},
		"directory removed": func(f *fixture, _, text string) {
			f.must(os.RemoveAll(f.at("profiles")))
			f.write(fileA, text)
		},
		"site link swapped": func(f *fixture, round, text string) {
			f.must(os.MkdirAll(f.at("../"+round+"/profiles"), 0o755), os.WriteFile(f.at("../"+round+"/"+fileA), []byte(text), 0o644))
			f.link(round, "../site")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newSite(t, fileA, worker(1))
			f.must(os.Rename(f.dir, f.at("../first")), os.Symlink("first", f.dir))
			f.loader.blink = time.Second // A busy machine can stall between two steps of a save.
			await := f.run(time.Hour, func(snap *Snapshot) {
				if f.ready(snap, 1).Role != "worker" || len(snap.Problems) > 0 {
					t.Fatalf("published %+v with %v", snap.Profiles[0], snap.Problems)
				}
			})
			for i := range 3 {
				round := fmt.Sprint("v", i)
				save(f, round, worker(1, "hostname: "+round))
				await(named(round))
			}
			f.write(f.Snapshot().Profiles[0].File, worker(1, "hostname: last"))
			await(named("last"))
		})
	}
}

func TestAllOfTheSiteIsWatched(t *testing.T) {
	f := newSite(t, fileA, worker(1), "profiles/files/motd", "one", "profiles/tree/etc/a", "",
		"profiles/a.bu", strings.Replace(withMOTD, "{files", "{trees: [{local: tree}], files", 1))
	await := f.run(time.Hour, func(*Snapshot) {})
	for _, file := range []string{"files/motd", "tree/etc/b", "tree/new/c"} {
		text := strings.ReplaceAll(file, "/", "-")
		f.write("profiles/"+file, text)
		await(func(s *Snapshot) bool { return strings.Contains(string(s.Profiles[0].Ignition[0].JSON), text) })
	}
	f.write("profiles/groups/all.yaml", "adopt: true")
	await(func(s *Snapshot) bool { return s.Profiles[0].Adopt })
	f.write(kubeconfigPath, "{")
	await(func(s *Snapshot) bool { return len(s.Problems) == 1 })
	for _, name := range []string{"vmlinuz", "initrd.img", "install.img"} {
		f.write("../download/"+name, name)
	}
	sets, err := assets.Import(f.at("assets"), assets.CentOS, f.at("../download"))
	f.must(err)
	await(func(s *Snapshot) bool { return len(s.Assets) == 1 })
	f.must(os.Remove(f.at("assets/" + sets[0].Rootfs)))
	await(func(s *Snapshot) bool { return len(s.Assets) == 0 })
	f.must(os.Remove(f.at(fileA)))
	await(func(s *Snapshot) bool { return len(s.Profiles) == 0 })
}

// A write through a hard link elsewhere gives no event, like one over NFS.
func TestRescanAndRefreshFindSilentWrites(t *testing.T) {
	for _, rescan := range []time.Duration{time.Millisecond, time.Hour} {
		f := newSite(t, fileA, worker(1))
		f.must(os.Link(f.at(fileA), f.at("discovered/a")))
		await := f.run(rescan, func(*Snapshot) {})
		for _, name := range []string{"one", "two", "three"} {
			if f.write("discovered/a", worker(1, "hostname: "+name)); rescan == time.Hour && !named(name)(f.Refresh()) {
				t.Fatal("Refresh missed the write")
			}
			await(named(name))
		}
	}
}

// The notifier is held up until the kernel's queue is full, so the edit's own
// event is dropped, and the rescan is off.
func TestAnEditIsFoundAfterTheQueueOverflowed(t *testing.T) {
	f := newSite(t, fileA, worker(1), "profiles/.x", "", "profiles/.y", "")
	n, err := newNotifier()
	f.must(err)
	defer n.inotify.Close()
	_, err = n.watch(f.loader.filter())
	f.must(err)
	text, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	f.must(err)
	queue, err := strconv.Atoi(strings.TrimSpace(string(text)))
	f.must(err)
	// The kernel merges an event with a like one before it, and fsnotify has a buffer too.
	for range queue/2 + 4096 {
		f.must(os.Chmod(f.at("profiles/.x"), 0o644), os.Chmod(f.at("profiles/.y"), 0o644))
	}
	f.write(fileA, worker(1, "hostname: edited"))

	changed := make(chan struct{}, 1)
	go n.run(changed)
	select {
	case <-changed:
	case <-time.After(30 * time.Second):
		t.Fatal("no look")
	}
	in := n.take()
	if snap := f.updateLocked(func() scope { return in }); !in.all || !named("edited")(snap) {
		t.Errorf("a look at %+v gave %+v", in, snap.Profiles[0])
	}
}

func TestAFileSettlesThoughTheClockIsSetBack(t *testing.T) {
	stamp := stampOf(t.TempDir())
	if written := time.Unix(stamp.ctime.Unix()); stamp.settled(written) || !stamp.settled(written.Add(-time.Hour)) {
		t.Error("the file would be read at every look, or too seldom")
	}
}

func manyHosts(n int) []string {
	files := []string{"profiles/groups/all.bu", butane, "cluster/worker.ign", ignition}
	for i := 1; i <= n; i++ {
		files = append(files, fmt.Sprintf("profiles/%d.yaml", i), worker(i, fmt.Sprintf("disk: {serial: S%d}", i)))
	}
	return files
}

// BenchmarkEdit times a save until its snapshot is delivered.
func BenchmarkEdit(b *testing.B) {
	for _, n := range []int{1000, 10000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			f := newSite(b, manyHosts(n)...)
			for f.lastGood.flush() {
				continue
			}
			await := f.run(rescan, func(*Snapshot) {})
			for i := 0; b.Loop(); i++ {
				name := fmt.Sprint("edit", i)
				f.must(atomicfile.Write(f.at("profiles/1.yaml"), []byte(worker(1, "hostname: "+name)), 0o644))
				await(named(name))
			}
		})
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, n := range []int{1000, 10000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			f := newSite(b, manyHosts(n)...)
			for b.Loop() {
				f.ready(Load(f.dir, f.cfg), n)
			}
		})
	}
}
