package site

import (
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	butaneA    = "profiles/a.bu"
	largeLocal = "profiles/files/motd"
)

// largeFiles are the ways for host 1 to have a large local file.
var largeFiles = map[string]string{
	"plain":    withMOTD,
	"template": strings.Replace(withMOTD, "[{", "[{path: /name, contents: {inline: '{{ .hostname }}'}}, {", 1),
}

// stallLoads keeps every load in the background from starting, until resume is called.
func (f *fixture) stallLoads() (resume func()) {
	for range cap(loadSlots) {
		loadSlots <- struct{}{}
	}
	resume = sync.OnceFunc(func() {
		for range cap(loadSlots) {
			<-loadSlots
		}
	})
	f.Cleanup(resume)
	return resume
}

// isCurrent reports whether host n could start to install.
func isCurrent(snap *Snapshot, n int) bool {
	p := snap.ByMAC[mac(n)]
	return len(p.Holds) == 0 && !snap.Outdated(p)
}

func TestANewLargeFileHoldsOnlyItsHost(t *testing.T) {
	for name, text := range largeFiles {
		t.Run(name, func(t *testing.T) {
			f := newSite(t, fileA, worker(1), fileB, worker(2))
			f.write(largeLocal, strings.Repeat("x", largeSize))
			resume := f.stallLoads()
			f.write(butaneA, text)
			snap := f.update()
			f.blocked(snap, butaneA+": "+stillLoading)
			if f.problem(snap, butaneA, 1); !snap.Problems[0].Warning || !snap.Outdated(snap.ByMAC[mac(1)]) {
				t.Errorf("got %+v, or the host is not outdated", snap.Problems)
			}

			await := f.run(time.Hour, func(*Snapshot) {})
			f.write(fileB, worker(2, "hostname: edited"))
			await(func(s *Snapshot) bool { return s.ByMAC[mac(2)].Hostname == "edited" && isCurrent(s, 2) })
			// No tick comes, so the load's end must wake the watcher.
			resume()
			await(func(s *Snapshot) bool { return isCurrent(s, 1) && len(s.Problems) == 0 })
			if f.Snapshot().ByMAC[mac(1)].Hash != Load(f.dir, f.cfg).ByMAC[mac(1)].Hash {
				t.Error("the load gave another config than a fresh read")
			}
		})
	}
}

func TestAHostKeepsItsProfileAndWaitsWhileALargeEditLoads(t *testing.T) {
	for name, text := range largeFiles {
		for edit, change := range map[string]func(*fixture){
			"local file": func(f *fixture) { f.write(largeLocal, strings.Repeat("y", largeSize)) },
			"Butane": func(f *fixture) {
				f.write(butaneA, strings.Replace(text, "{files", "{disks: [{device: /dev/sdb}], files", 1))
			},
		} {
			t.Run(name+"/"+edit, func(t *testing.T) {
				f := newSite(t, fileA, worker(1), fileB, worker(2), largeLocal, strings.Repeat("x", largeSize), butaneA, text)
				before := f.ready(f.Snapshot(), 1)
				resume := f.stallLoads()
				change(f)
				for i := range 2 {
					f.write(fileB, worker(2, "vars: {a: "+strings.Repeat("b", i+1)+"}"))
					snap := f.update()
					if f.ready(snap, 1).Hash != before.Hash || isCurrent(snap, 1) || !isCurrent(snap, 2) {
						t.Fatalf("got %+v", snap.Profiles)
					}
				}
				go resume()
				snap := f.Refresh()
				merged, err := f.ready(snap, 1).Merged()
				if !isCurrent(snap, 1) || f.ready(snap, 1).Hash == before.Hash || (len(merged.Storage.Disks) == 1) != (edit == "Butane") {
					t.Errorf("Refresh missed the edit: %+v, %v", merged, err)
				}
			})
		}
	}
}

func TestABrokenLargeEditKeepsTheLastGood(t *testing.T) {
	for name, text := range largeFiles {
		t.Run(name, func(t *testing.T) {
			f := newSite(t, fileA, worker(1), largeLocal, strings.Repeat("x", largeSize), butaneA, text)
			before := f.ready(f.Snapshot(), 1)
			resume := f.stallLoads()
			f.write(butaneA, text+"storag: {}\n")
			f.update()
			resume()
			snap := f.Refresh()
			f.problem(snap, butaneA+":4: storag", 1)
			if f.ready(snap, 1).Hash != before.Hash {
				t.Error("the last good version is gone")
			}
		})
	}
}

func TestAnEditDuringALoadIsNotMissed(t *testing.T) {
	for name, text := range largeFiles {
		t.Run(name, func(t *testing.T) {
			f := newSite(t, fileA, worker(1), largeLocal, strings.Repeat("x", largeSize))
			resume := f.stallLoads()
			f.write(butaneA, text)
			f.update()
			f.write(butaneA, strings.Replace(text, "/etc/motd", "/etc/later", 1))
			resume()
			if snap := f.Refresh(); !isCurrent(snap, 1) || !strings.Contains(configs(snap.Profiles[0]), "/etc/later") {
				t.Errorf("got %v", snap.Problems)
			}
		})
	}
}

func TestASecondInstallWaitsForAnEditedTemplateOfItsRole(t *testing.T) {
	const workers = "profiles/groups/worker.bu"
	text := largeFiles["template"]
	f := newSite(t, fileA, fmt.Sprintf("mac: %q\nrole: bootstrap\nthen: worker\n", mac(1)), fileB, worker(2),
		"profiles/groups/files/motd", strings.Repeat("x", largeSize), workers, text)
	resume := f.stallLoads()
	f.write(workers, strings.Replace(text, "/etc/motd", "/etc/later", 1))
	snap := f.update()
	if !isCurrent(snap, 1) || !snap.Outdated(snap.Successors[f.ready(snap, 1)]) {
		t.Error("the first install waits, or the second does not")
	}
	resume()
	snap = f.Refresh()
	if second := snap.Successors[f.ready(snap, 1)]; snap.Outdated(second) || !strings.Contains(configs(second), "/etc/later") {
		t.Errorf("got %v", snap.Problems)
	}
}

func TestASiteHasTheDigestsOfALargeFileOnlyOnceItIsLoaded(t *testing.T) {
	for name, text := range largeFiles {
		for edit, c := range map[string]struct{ file, text, differing string }{
			"local file": {largeLocal, strings.Repeat("y", largeSize), Results},
			"Butane":     {butaneA, strings.Replace(text, "/etc/motd", "/etc/later", 1), butaneA},
			"new file":   {"profiles/b.bu", text, "profiles/b.bu"},
		} {
			t.Run(name+"/"+edit, func(t *testing.T) {
				files := []string{fileA, worker(1), fileB, worker(2), largeLocal, strings.Repeat("x", largeSize), butaneA, text}
				f, afresh := newSite(t, files...), newSite(t, append(files, c.file, c.text)...).Snapshot().Digests()
				resume := f.stallLoads()
				f.write(c.file, c.text)
				if f.update().Digests()[c.differing] == afresh[c.differing] {
					t.Errorf("%s passes for loaded", c.differing)
				}
				await := f.run(time.Hour, func(*Snapshot) {})
				resume()
				await(func(s *Snapshot) bool { return maps.Equal(s.Digests(), afresh) })
			})
		}
	}
}
