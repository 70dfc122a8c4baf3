package site

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/internal/site/config"
)

// fastTick is for tests of what only a tick finds.
const fastTick = 10 * time.Millisecond

// run starts the watcher and gives a wait for a snapshot. check sees
// every snapshot on the way.
func (f *fixture) run(tick time.Duration, check func(*Snapshot)) (await func(func(*Snapshot) bool)) {
	f.tick = tick
	ctx, stop := context.WithCancel(context.Background())
	snaps, done := make(chan *Snapshot, 1000), make(chan error)
	// Each build reads the clock first, so this sees every snapshot but the latest.
	// The wait looks for that one.
	last, now := f.Snapshot(), f.opts.Now
	var seeing sync.Mutex
	see := func() {
		seeing.Lock()
		defer seeing.Unlock()
		if snap := f.Snapshot(); snap != last {
			snaps <- snap
			last = snap
		}
	}
	f.opts.Now = func() time.Time {
		see()
		return now()
	}
	go func() { done <- f.Run(ctx) }()
	f.Cleanup(func() {
		stop()
		f.must(<-done)
	})
	return func(wanted func(*Snapshot) bool) {
		f.Helper()
		for timeout := time.After(30 * time.Second); ; {
			select {
			case <-time.After(time.Millisecond):
				see()
			case snap := <-snaps:
				if check(snap); wanted(snap) {
					return
				}
			case <-timeout:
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

// The tick is off for a save in a watched directory, so it must be noticed
// through inotify, and the next shows that the watches survived it.
func TestEveryWayToSave(t *testing.T) {
	ticks := map[string]time.Duration{"ConfigMap": fastTick, "target of a link": fastTick, "site link swapped": fastTick}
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
			f.loader.shortGrace = time.Second // A busy machine can stall between two steps of a save.
			await := f.run(cmp.Or(ticks[name], time.Hour), func(snap *Snapshot) {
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

func TestAllOfTheSiteIsFollowed(t *testing.T) {
	f := newSite(t, fileA, worker(1), "profiles/files/motd", "one", "profiles/tree/etc/a", "",
		"profiles/a.bu", strings.Replace(withMOTD, "{files", "{trees: [{local: tree}], files", 1))
	await := f.run(fastTick, func(*Snapshot) {})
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
	sets, err := assets.Fetcher{}.Import(context.Background(), f.at("assets"), assets.CentOS, f.at("../download"))
	f.must(err)
	await(func(s *Snapshot) bool { return len(s.Assets) == 1 })
	f.must(os.Remove(f.at("assets/" + sets[0].Rootfs)))
	await(func(s *Snapshot) bool { return len(s.Assets) == 0 })
	f.must(os.Remove(f.at(fileA)))
	await(func(s *Snapshot) bool { return len(s.Profiles) == 0 })
}

func TestEachWatchedDirectoryNeedsNoTick(t *testing.T) {
	f := newSite(t, fileA, worker(1))
	await := f.run(time.Hour, func(*Snapshot) {})
	for i, file := range []string{fileB, "profiles/groups/g.yaml", varManifest, metadataPath, kubeconfigPath} {
		f.write(file, "{")
		await(func(s *Snapshot) bool { return len(s.Problems) == i+1 })
	}
	f.must(os.Remove(f.at(fileA)))
	await(func(s *Snapshot) bool { return len(s.Profiles) == 0 })
}

// A write through a hard link elsewhere gives no event, like one over NFS.
func TestTickAndRefreshFindSilentWrites(t *testing.T) {
	for _, tick := range []time.Duration{time.Millisecond, time.Hour} {
		f := newSite(t, fileA, worker(1))
		f.must(os.Link(f.at(fileA), f.at("discovered/a")))
		await := f.run(tick, func(*Snapshot) {})
		for _, name := range []string{"one", "two", "three"} {
			if f.write("discovered/a", worker(1, "hostname: "+name)); tick == time.Hour && !named(name)(f.Refresh()) {
				t.Fatal("Refresh missed the write")
			}
			await(named(name))
		}
	}
}

// Nothing reads events until the kernel's queue is full of writes that are no
// hints, so the edit's own event is dropped.
func TestAnEditIsFoundAfterTheQueueOverflowed(t *testing.T) {
	f := newSite(t, fileA, worker(1))
	x, errX := os.Create(f.at("profiles/.x"))
	y, errY := os.Create(f.at("profiles/.y"))
	inotify, err := fsnotify.NewWatcher()
	f.must(errX, errY, err)
	n := &notifier{dir: f.dir, hints: make(chan struct{}, 1), names: map[string]bool{}, inotify: inotify}
	defer n.close()
	f.must(n.watch(&config.Config{}))
	text, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	f.must(err)
	queue, err := strconv.Atoi(strings.TrimSpace(string(text)))
	f.must(err)
	// The kernel merges an event with a like one before it, and fsnotify has a buffer too.
	for range queue/2 + 4096 {
		_, errX = x.WriteString("x")
		_, errY = y.WriteString("y")
		f.must(errX, errY)
	}
	f.must(x.Close(), y.Close())
	f.write(fileA, worker(1, "hostname: edited"))

	go n.forward()
	select {
	case <-n.hints:
	case <-time.After(30 * time.Second):
		t.Fatal("no hint")
	}
	if snap := f.update(); !named("edited")(snap) {
		t.Errorf("got %+v", snap.Profiles[0])
	}
}

// The hard link hides a write from inotify, so only a rescan would find it.
func TestASaveReadsNoOtherFileAndWaitsForNoCopy(t *testing.T) {
	f := newSite(t, fileA, worker(1), fileB, worker(2))
	f.must(os.Link(f.at(fileB), f.at("discovered/b")))
	f.saving.Lock()
	defer f.saving.Unlock()
	await := f.run(time.Hour, func(*Snapshot) {})
	// The second save cannot come before Run's first rescan.
	for _, name := range []string{"one", "two"} {
		f.write(fileA, worker(1, "hostname: "+name))
		await(named(name))
	}
	f.write("discovered/b", worker(2, "hostname: silent"))
	f.must(atomicfile.Write(f.at(fileA), []byte(worker(1, "hostname: three")), 0o644))
	await(named("three"))
	if f.ready(f.Snapshot(), 2).Hostname == "silent" {
		t.Error("the save led to a rescan")
	}
}

func TestWhichFileTimesAreTooRecentToTrust(t *testing.T) {
	fine, whole := time.Unix(1e9, 1), time.Unix(1e9, 0)
	for _, c := range []struct {
		ctime time.Time
		age   time.Duration
		want  bool
	}{
		{fine, 0, true}, {fine, time.Second, false}, {whole, time.Second, true}, {whole, time.Minute, false},
		{fine, -time.Hour, false}, // The clock was set back.
	} {
		if got := isRecent(c.ctime, c.ctime.Add(c.age)); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAFileThatIsWrittenDuringTheReadIsReadAgain(t *testing.T) {
	f := newSite(t, fileA, "half")
	var text []byte
	read := readAtRest([]string{f.at(fileA)}, func() {
		var err error
		text, err = os.ReadFile(f.at(fileA))
		f.must(err)
		if string(text) == "half" {
			f.write(fileA, "whole")
		}
	})
	if string(text) != "whole" || read.changed() {
		t.Errorf("got %q, changed %v", text, read.changed())
	}
	if !readAtRest([]string{f.at(fileA)}, func() { f.write(fileA, "again") }).changed() {
		t.Error("a file that never came to rest counts as read")
	}
}

func TestAnUnchangedSiteKeepsItsSnapshot(t *testing.T) {
	f := newSite(t, fileA, worker(1), fileB, "{", "profiles/a.bu", withMOTD)
	f.link("nowhere", "profiles/c.yaml")
	if first := f.Refresh(); len(first.Problems) != 3 || f.Refresh() != first {
		t.Errorf("built again, or got %v", first.Problems)
	}
}

func manyHosts(n int) []string {
	files := []string{"profiles/groups/all.bu", butane, "cluster/worker.ign", ignition}
	for i := 1; i <= n; i++ {
		files = append(files, fmt.Sprintf("profiles/%d.yaml", i), worker(i, fmt.Sprintf("disk: {serial: S%d}", i)))
	}
	return files
}

func TestLastGoodCopiesBeyondABatchAreWrittenBehind(t *testing.T) {
	const hosts = 3 * saveBatch
	f := newSite(t, manyHosts(hosts)...)
	f.run(time.Hour, func(*Snapshot) {})
	deadline := time.Now().Add(30 * time.Second)
	for ; ; time.Sleep(10 * time.Millisecond) {
		copies, err := filepath.Glob(f.at(lastGoodDir + "/profiles/[0-9]*.yaml"))
		if len(copies) == hosts {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%d of %d copies: %v", len(copies), hosts, err)
		}
	}
}

// BenchmarkEdit times a save until its snapshot is delivered.
func BenchmarkEdit(b *testing.B) {
	for _, n := range []int{1000, 10000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			f := newSite(b, manyHosts(n)...)
			for f.saveLastGood() {
				continue
			}
			await := f.run(tick, func(*Snapshot) {})
			before := cpuTime(b)
			for i := 0; b.Loop(); i++ {
				name := fmt.Sprint("edit", i)
				f.must(atomicfile.Write(f.at("profiles/1.yaml"), []byte(worker(1, "hostname: "+name)), 0o644))
				await(named(name))
			}
			b.ReportMetric(float64(cpuTime(b)-before)/float64(b.N), "cpu-ns/op")
		})
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkRescan times what every event and tick costs when nothing has changed.
func BenchmarkRescan(b *testing.B) {
	f := newSite(b, manyHosts(10000)...)
	for b.Loop() {
		f.update()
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
